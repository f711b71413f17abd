package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/internal/debezium"
	"github.com/outbox-relay/relay/migrations"
)

type migrateOptions struct {
	print, goose, inbox bool
	after               uint
	debeziumTable       string
}

func migrateCommand() *cobra.Command {
	var o migrateOptions
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade the outbox schema, or a consumer's inbox",
		Long: `Create or upgrade the outbox schema, or a consumer's inbox, in the database of RELAY_DATABASE_URL.
It is safe to repeat, and to run from several places at once.`,
		Example: `  relay migrate
  relay migrate --inbox
  relay migrate --debezium public.outboxevent
  relay migrate --print | psql --single-transaction -v ON_ERROR_STOP=1 "$RELAY_DATABASE_URL"`,
		Args: cobra.NoArgs,
		RunE: withApp(func(a *app, cmd *cobra.Command, _ []string) error {
			switch {
			case cmd.Flags().Changed("debezium") && o.debeziumTable == "":
				return errors.New("--debezium needs a table, such as public.outboxevent")
			case o.print:
				return o.printSQL(cmd.OutOrStdout(), a.config.Schema)
			case o.goose || cmd.Flags().Changed("after"):
				return errors.New("--goose and --after shape the printed SQL; add --print")
			}
			return a.migrate(cmd.Context(), cmd.OutOrStdout(), o)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.inbox, "inbox", false, "install a consumer's inbox instead of the outbox")
	flags.StringVar(&o.debeziumTable, "debezium", "", "also relay the inserts into this `table`, which has Debezium's outbox columns")
	flags.BoolVar(&o.print, "print", false, "write the SQL to stdout instead of applying it")
	flags.BoolVar(&o.goose, "goose", false, "with --print, add the annotations that goose needs")
	flags.UintVar(&o.after, "after", 0, "with --print, leave out the migrations up to this `version`")
	cmd.MarkFlagsMutuallyExclusive("inbox", "debezium")
	cmd.MarkFlagsMutuallyExclusive("inbox", "after")
	return cmd
}

func (o migrateOptions) printSQL(w io.Writer, schema string) error {
	script, err := o.script(schema)
	if err != nil {
		return err
	}
	if o.goose {
		script = "-- +goose Up\n-- +goose StatementBegin\n" + script + "-- +goose StatementEnd\n"
	}
	_, err = io.WriteString(w, script)
	return err
}

func (o migrateOptions) script(schema string) (string, error) {
	if o.inbox {
		return inbox.Schema(), nil
	}
	all, err := migrations.All(schema)
	if err != nil {
		return "", err
	}
	if o.after > uint(len(all)) {
		return "", fmt.Errorf("--after %d: this relay's migrations stop at %d", o.after, len(all))
	}
	var parts []string
	for _, m := range all[o.after:] {
		parts = append(parts, m.SQL)
	}
	if o.debeziumTable != "" {
		parts = append(parts, debezium.Script(schema, o.debeziumTable))
	}
	return strings.Join(parts, "\n"), nil
}

func (a *app) migrate(ctx context.Context, w io.Writer, o migrateOptions) error {
	database, err := a.database()
	if err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, database.ConnConfig)
	if err != nil {
		return fmt.Errorf("%w\nCheck RELAY_DATABASE_URL, and that PostgreSQL is running", err)
	}
	defer conn.Close(ctx)
	if o.inbox {
		return installInbox(ctx, w, conn)
	}
	if err := migrateOutbox(ctx, w, conn, a.config.Schema); err != nil || o.debeziumTable == "" {
		return err
	}
	if err := debezium.Install(ctx, conn, a.config.Schema, o.debeziumTable); err != nil {
		return fmt.Errorf("%w\nThe table is unchanged. Name it as you would in SQL, and use a role that may add a trigger to it", err)
	}
	fmt.Fprintf(w, "inserts into %q are relayed from now on\n", o.debeziumTable)
	return nil
}

func migrateOutbox(ctx context.Context, w io.Writer, conn *pgx.Conn, schema string) error {
	applied, err := migrations.Apply(ctx, conn, schema)
	if err != nil {
		return nothingMigrated(err, schema)
	}
	for _, m := range applied {
		fmt.Fprintln(w, "applied", m.Name)
	}
	fmt.Fprintf(w, "schema %s is up to date\n", schema)
	return nil
}

func installInbox(ctx context.Context, w io.Writer, conn *pgx.Conn) error {
	if err := inbox.Install(ctx, conn); err != nil {
		return nothingMigrated(err, "inbox")
	}
	fmt.Fprintln(w, "schema inbox is up to date")
	return nil
}

func nothingMigrated(err error, schema string) error {
	return fmt.Errorf("%w\nNothing was changed. Check RELAY_DATABASE_URL, and that its role may create schema %s", err, schema)
}

package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/migrations"
)

func migrateCommand() *cobra.Command {
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade the outbox schema",
		Long:  "Create or upgrade the outbox schema. It is safe to repeat, and to run from several places at once.",
		Example: `  relay migrate
  relay migrate --print | psql --single-transaction "$DATABASE_URL"`,
		Args: cobra.NoArgs,
		RunE: withApp(func(a *app, cmd *cobra.Command, _ []string) error {
			if printOnly {
				return printMigrations(cmd.OutOrStdout(), a.config.Schema)
			}
			return a.migrate(cmd.Context(), cmd.OutOrStdout())
		}),
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "write the SQL to stdout instead of applying it")
	return cmd
}

func printMigrations(w io.Writer, schema string) error {
	all, err := migrations.All(schema)
	if err != nil {
		return err
	}
	for _, m := range all {
		if _, err := io.WriteString(w, m.SQL); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) migrate(ctx context.Context, w io.Writer) error {
	outbox, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer outbox.Close()
	applied, err := outbox.Migrate(ctx)
	if err != nil {
		return fmt.Errorf("%w\nNothing was changed. Check RELAY_DATABASE_URL, and that its role may create schema %s", err, a.config.Schema)
	}
	for _, m := range applied {
		fmt.Fprintln(w, "applied", m.Name)
	}
	fmt.Fprintf(w, "schema %s is up to date\n", a.config.Schema)
	return nil
}

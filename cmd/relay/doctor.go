package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/ops"
)

func doctorCommand() *cobra.Command {
	var asJSON, noOutbox bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and say how to mend each finding",
		Long: `Check the settings, both servers, the schema, grants, LISTEN, the exchange, stuck events and vacuum, and say
how to mend each finding. It changes nothing. It exits with 1 if a check fails, and with 0 on warnings alone.`,
		Example: "  relay doctor\n  relay doctor --json | jq '.findings[] | select(.level != \"ok\")'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			doctor := examine(cmd.Context(), noOutbox)
			if err := printFindings(cmd.OutOrStdout(), doctor, asJSON); err != nil || doctor.Healthy() {
				return err
			}
			return errors.New("a check failed; apply its remedy and run `relay doctor` again")
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&noOutbox, "no-outbox", false, "leave out the database, as for relay run --no-outbox")
	return cmd
}

// examine does without withApp, because a bad setting is one of its findings.
func examine(ctx context.Context, noOutbox bool) *ops.Doctor {
	doctor := new(ops.Doctor)
	if !doctor.CheckSettings() {
		return doctor
	}
	a := &app{config: doctor.Config}
	if !noOutbox {
		if outbox, err := a.openStore(ctx); doctor.Passed("database", err, "set RELAY_DATABASE_URL to a libpq URL or DSN") {
			defer outbox.Close()
			doctor.CheckDatabase(ctx, outbox)
		}
	}
	if broker, err := a.broker(); doctor.Passed("broker", err, "set RELAY_AMQP_URL to an amqp:// or amqps:// URL") {
		doctor.CheckBroker(ctx, broker)
	}
	return doctor
}

func printFindings(w io.Writer, doctor *ops.Doctor, asJSON bool) error {
	if asJSON {
		return printJSON(w, struct {
			Healthy  bool          `json:"healthy"`
			Findings []ops.Finding `json:"findings"`
		}{doctor.Healthy(), doctor.Findings})
	}
	var report strings.Builder
	for _, f := range doctor.Findings {
		label := fmt.Sprintf("%-5s %s", strings.ToUpper(string(f.Level)), f.Check)
		for line := range strings.Lines(f.Detail) {
			fmt.Fprintf(&report, "%-15s %s\n", label, printable(strings.TrimSpace(line)))
			label = ""
		}
		if f.Remedy != "" {
			fmt.Fprintf(&report, "%-15s remedy: %s\n", "", printable(f.Remedy))
		}
	}
	_, err := io.WriteString(w, report.String())
	return err
}

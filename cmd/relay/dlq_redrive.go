package main

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/publisher"
)

func dlqRedriveCommand() *cobra.Command {
	var asJSON, dryRun bool
	cmd := &cobra.Command{
		Use:   "redrive QUEUE",
		Short: "Send dead letters back to their queue",
		Long: `Send dead letters back to their queue, and to no other, with a fresh set of retries: all of them, unless a flag picks some.
Each leaves the DLQ only when the queue has confirmed it, so stopping halfway loses nothing.`,
		Example: "  relay dlq redrive billing --limit 10\n  relay dlq redrive billing --id \"$id\"\n  relay dlq redrive billing",
		Args:    cobra.ExactArgs(1),
	}
	selection := selectionFlags(cmd, 0)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only count them")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = withBroker(func(_ *app, broker *publisher.Broker, cmd *cobra.Command, args []string) error {
		s, err := selection()
		if err != nil {
			return err
		}
		progress := eachSecond(cmd.ErrOrStderr())
		options := dlq.RedriveOptions{Selection: s, DryRun: dryRun, Progress: func(r dlq.Result) {
			progress("read %d of %d, redriven %d\n", r.Read, r.Total, r.Moved)
		}}
		result, err := dlq.Redrive(cmd.Context(), broker, args[0], options)
		switch {
		case err != nil && (dryRun || result.Read == 0):
			return err
		case err != nil:
			return fmt.Errorf("%s\n%d went back and the rest are still in the DLQ; redrive again to go on", printable(err.Error()), result.Moved)
		}
		return redriveReport{Queue: args[0], DryRun: dryRun, Result: result}.print(cmd.OutOrStdout(), asJSON)
	})
	return cmd
}

type redriveReport struct {
	Queue  string `json:"queue"`
	DryRun bool   `json:"dry_run"`
	dlq.Result
}

// print fails if an id was not found.
func (r redriveReport) print(w io.Writer, asJSON bool) (err error) {
	verb := "Redrove"
	if r.DryRun {
		verb = "Would redrive"
	}
	if asJSON {
		err = printJSON(w, r)
	} else {
		_, err = fmt.Fprintf(w, "%s %s of %s to %s.\n", verb, humanize.Comma(int64(r.Moved)),
			english.Plural(r.Total, "dead letter", ""), printable(r.Queue))
	}
	if err == nil && len(r.Missing) > 0 {
		return fmt.Errorf("not in the DLQ: %q; `relay dlq peek` shows the ids", r.Missing)
	}
	return err
}

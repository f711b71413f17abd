package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/store"
)

func eventsListCommand() *cobra.Command {
	var asJSON, reverse bool
	var limit int
	cmd := &cobra.Command{
		Use:   "list [ID...]",
		Short: "List events by status, type, key and time",
		Long: `List events by status, type, key and time.

The list starts at the newest event, or at the oldest when it has only unsent statuses or --since.`,
		Example: "  relay events list --status stuck\n  relay events list --key order-1042",
	}
	filter := filterFlags(cmd)
	cmd.Flags().IntVar(&limit, "limit", 50, "list at most this many events")
	cmd.Flags().BoolVar(&reverse, "reverse", false, "start at the other end")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = withOutbox(func(_ *app, outbox *store.Store, cmd *cobra.Command, ids []string) error {
		f, err := filter(ids)
		if err != nil {
			return err
		}
		events, more, err := ops.List(cmd.Context(), outbox, f, limit, reverse)
		if err != nil {
			return err
		}
		if more {
			defer fmt.Fprintf(cmd.ErrOrStderr(), "More than %d events match; narrow the filter or raise --limit.\n", limit)
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), events)
		}
		return printEvents(cmd.OutOrStdout(), events)
	})
	return cmd
}

func printEvents(out io.Writer, events []store.Summary) error {
	if len(events) == 0 {
		_, err := fmt.Fprintln(out, "No events match.")
		return err
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "ID\tWRITTEN\tSTATUS\tTYPE\tKEY\tATTEMPTS\tREASON")
	for _, e := range events {
		written := "-"
		if e.CreatedAt != nil {
			written = e.CreatedAt.Local().Format(listedTime)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%d\t%s\n", e.ID, written, printable(ops.State(e)), printable(e.Type),
			printable(cmp.Or(e.Key, "-")), e.Attempts, printable(e.LastError))
	}
	return w.Flush()
}

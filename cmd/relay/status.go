package main

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/store"
)

func statusCommand() *cobra.Command {
	var asJSON, exact bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether events are flowing, and what is stuck and why",
		Long: `Show whether events are flowing, and what is stuck and why. It reads the database, so it needs no running relay.

A backlog above 2,000 and other counts above 10,000 are estimates, marked with ~ or listed in "estimated".`,
		Example: "  relay status\n  relay status --json | jq .failed",
		Args:    cobra.NoArgs,
		RunE: withOutbox(func(_ *app, outbox *store.Store, cmd *cobra.Command, _ []string) error {
			limit := int64(ops.QuickCount)
			if exact {
				limit = ops.ExactCount
			}
			report, err := ops.ReadReport(cmd.Context(), outbox, limit)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), report)
			}
			return printStatus(cmd.OutOrStdout(), report)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&exact, "exact", false, "count every row, however long that takes")
	return cmd
}

func printStatus(out io.Writer, r ops.Report) error {
	count := func(name string, n int64) string { return ops.FormatCount(n, r.IsEstimate(name)) }
	heldKeys := humanize.Comma(r.HeldKeys)
	if r.IsEstimate("held_keys") {
		heldKeys += " or more"
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Delivery\t%s\n", describeFlow(r.Status))
	fmt.Fprintf(w, "Relay\t%s\n", describeRelay(r.Relay))
	fmt.Fprintf(w, "Backlog\t%s%s\n", count("backlog", r.Backlog), oldest(r.Backlog, r.OldestPendingSeconds))
	fmt.Fprintf(w, "Held keys\t%s\n\n", heldKeys)
	fmt.Fprintf(w, "pending\t%s (%s refused, %s held behind another event, %s scheduled)\n", count("pending", r.Pending),
		count("refused", r.Refused), count("held", r.Held), count("scheduled", r.Scheduled))
	fmt.Fprintf(w, "unrouted\t%s%s\n", count("unrouted", r.Unrouted), oldest(r.Unrouted, r.OldestUnroutedSeconds))
	fmt.Fprintf(w, "failed\t%s\n", count("failed", r.Failed))
	fmt.Fprintf(w, "sent\t%s\n", count("sent", r.Sent))
	fmt.Fprintf(w, "discarded\t%s\n", count("discarded", r.Discarded))
	if len(r.Reasons) > 0 {
		fmt.Fprint(w, "\nEVENTS\tSTATUS\tREASON\n")
	}
	for _, reason := range r.Reasons {
		fmt.Fprintf(w, "%s\t%s\t%s\n", ops.FormatCount(reason.Events, reason.Estimated), reason.Status, printable(reason.Reason))
	}
	if r.Failed+r.Unrouted+r.Refused > 0 {
		fmt.Fprint(w, "\nNext: relay events list --status stuck\n")
	}
	if len(r.Estimated) > 0 {
		fmt.Fprint(w, "\n~ marks an estimate; --exact counts every row.\n")
	}
	return w.Flush()
}

func describeFlow(s ops.Status) string {
	return map[ops.Flow]string{
		ops.Stopped: "STOPPED: no relay is active; start `relay run`, or see why it waits with `relay doctor`",
		ops.Stalled: "STALLED: events are waiting and none is being sent; see the relay's /readyz, or `relay doctor`",
		ops.Flowing: "flowing, " + humanize.CommafWithDigits(s.SentPerSecond, 1) + " events/s",
		ops.Idle:    "idle: nothing was sent in the last 10s",
	}[s.Flow]
}

func describeRelay(r *ops.Relay) string {
	switch {
	case r == nil:
		return "none has run yet"
	case r.Active:
		return fmt.Sprintf("%s, active for %s", printable(r.Name), age(r.Seconds))
	}
	return fmt.Sprintf("none; %s was active until %s ago", printable(r.Name), age(r.Seconds))
}

func oldest(events int64, seconds float64) string {
	if events == 0 {
		return ""
	}
	return ", oldest " + age(seconds).String()
}

func age(seconds float64) time.Duration {
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second
}

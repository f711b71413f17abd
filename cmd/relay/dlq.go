package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

func dlqCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dlq",
		Short:   "Count, inspect, redrive and purge dead letters",
		Long:    "Count, inspect, redrive and purge dead letters. QUEUE is always the work queue's name: billing, not billing.dlq.",
		Example: "  relay dlq list\n  relay dlq peek billing\n  relay dlq redrive billing",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(dlqListCommand(), dlqPeekCommand(), dlqRedriveCommand(), dlqPurgeCommand())
	return cmd
}

// withBroker is withApp for a command that needs RELAY_AMQP_URL.
func withBroker(run func(a *app, broker *publisher.Broker, cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return withApp(func(a *app, cmd *cobra.Command, args []string) error {
		broker, err := a.broker()
		if err != nil {
			return err
		}
		return run(a, broker, cmd, args)
	})
}

// selectionFlags adds the flags that pick dead letters, and returns the function that reads them.
func selectionFlags(cmd *cobra.Command, limit int) func() (dlq.Selection, error) {
	var s dlq.Selection
	cmd.Flags().StringSliceVar(&s.IDs, "id", nil, "only the messages with these `ids`; this reads the whole DLQ")
	cmd.Flags().IntVar(&s.Limit, "limit", limit, "at most this many messages")
	return func() (dlq.Selection, error) {
		// An unset shell variable, or a count that came to 0, must not widen a change to every message.
		if cmd.Flags().Changed("id") && (len(s.IDs) == 0 || slices.Contains(s.IDs, "")) {
			return s, errors.New("--id is empty; give it a value or leave it out")
		}
		if cmd.Flags().Changed("limit") && s.Limit < 1 {
			return s, errors.New("--limit must be at least 1")
		}
		return s, nil
	}
}

// eachSecond returns a Printf that prints at most once a second, and so nothing on a short run.
func eachSecond(w io.Writer) func(format string, args ...any) {
	last := time.Now()
	return func(format string, args ...any) {
		if time.Since(last) >= time.Second {
			last = time.Now()
			fmt.Fprintf(w, format, args...)
		}
	}
}

func dlqListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list [QUEUE...]",
		Short:   "Count the dead letters of each queue",
		Long:    "Count the dead letters of each queue in the topology file, or of the queues named. Without a file, retries are not counted.",
		Example: "  relay dlq list\n  relay dlq list billing shipping --json",
	}
	cmd.Flags().StringP("file", "f", "", "the topology `file` (default RELAY_TOPOLOGY)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = withBroker(func(a *app, broker *publisher.Broker, cmd *cobra.Command, names []string) error {
		queues, err := a.listedQueues(cmd, names)
		if err != nil {
			return err
		}
		summaries, err := dlq.List(cmd.Context(), broker, queues)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), summaries)
		}
		return printSummaries(cmd.OutOrStdout(), summaries)
	})
	return cmd
}

func (a *app) listedQueues(cmd *cobra.Command, names []string) ([]topology.Queue, error) {
	path, err := a.topologyPath(cmd, nil)
	if err != nil && len(names) == 0 {
		return nil, fmt.Errorf("%w, or name the queues: AMQP cannot list them", err)
	}
	plan, err := topology.Load(path, a.config.Exchange)
	if err != nil {
		return nil, err
	}
	inFile := plan.WithDLQ()
	if len(names) == 0 {
		return inFile, nil
	}
	queues := make([]topology.Queue, len(names))
	for i, name := range names {
		queues[i].Name = name
		if at := slices.IndexFunc(inFile, func(q topology.Queue) bool { return q.Name == name }); at >= 0 {
			queues[i] = inFile[at]
		}
	}
	return queues, nil
}

func printSummaries(out io.Writer, summaries []dlq.Summary) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "QUEUE\tDEAD\tRETRYING\tREADY\tCONSUMERS")
	for _, s := range summaries {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d", printable(s.Queue), s.Dead, s.Retrying, s.Ready, s.Consumers)
		if !s.Exists {
			fmt.Fprint(w, "\tit has no DLQ; run `relay topology apply`")
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}

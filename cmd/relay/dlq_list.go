package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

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

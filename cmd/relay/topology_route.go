package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/topology"
)

func topologyRouteCommand() *cobra.Command {
	var asJSON bool
	var exchange string
	var pairs []string
	cmd := &cobra.Command{
		Use:     "route KEY",
		Short:   "Show which queues would get an event with this routing key",
		Long:    "Show which of the file's queues would get an event with this routing key. It does not connect, so it knows no other bindings.",
		Example: "  relay topology route order.created\n  relay topology route order.created --exchange by-region --header region=eu",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&exchange, "exchange", "", "the `exchange` that it is published to (default RELAY_EXCHANGE)")
	cmd.Flags().StringArrayVarP(&pairs, "header", "H", nil, "a header of the event, as `NAME=VALUE`; 2 is a number and '\"2\"' is text")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = withApp(func(a *app, cmd *cobra.Command, args []string) error {
		plan, err := a.loadTopology(cmd, nil)
		if err != nil {
			return err
		}
		headers, err := topology.ParseHeaders(pairs)
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("exchange") {
			exchange = a.config.Exchange
		}
		report := routeReport{Exchange: exchange, RoutingKey: args[0]}
		if report.Queues, err = plan.Route(exchange, args[0], headers); err != nil {
			return err
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), report)
		}
		return report.print(cmd.OutOrStdout())
	})
	return cmd
}

type routeReport struct {
	Exchange   string                 `json:"exchange"`
	RoutingKey string                 `json:"routing_key"`
	Queues     []topology.Destination `json:"queues"`
}

func (r routeReport) print(out io.Writer) error {
	if len(r.Queues) == 0 {
		_, err := fmt.Fprintf(out, "No queue in this file gets %q from exchange %q. Unless another is bound, the event waits as unrouted.\n",
			r.RoutingKey, r.Exchange)
		return err
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "QUEUE\tVIA")
	for _, d := range r.Queues {
		fmt.Fprintf(w, "%s\t%s\n", d.Queue, printable(cmp.Or(strings.Join(d.Via, " > "), "(the default exchange)")))
	}
	return w.Flush()
}

package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

func topologyExportCommand() *cobra.Command {
	var vhost string
	cmd := &cobra.Command{
		Use:     "export [FILE]",
		Short:   "Print the topology as RabbitMQ's definitions JSON",
		Long:    "Print the topology, helpers included, as RabbitMQ's definitions JSON. It does not connect. The vhost must exist before the import.",
		Example: "  relay topology export > definitions.json\n  rabbitmqctl import_definitions definitions.json",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&vhost, "vhost", "", "the `vhost` to define it in (default that of RELAY_AMQP_URL, or /)")
	cmd.Flags().Bool("json", true, "print JSON, as it always does")
	cmd.RunE = withApp(func(a *app, cmd *cobra.Command, args []string) error {
		plan, err := a.loadTopology(cmd, args)
		if err != nil {
			return err
		}
		if vhost == "" && a.config.AMQPURL != "" {
			// A URL that is not valid can have part of its password where the vhost would be.
			if _, err := a.broker(); err != nil {
				return err
			}
			vhost = topology.Vhost(publisher.SplitURLs(string(a.config.AMQPURL))[0])
		}
		return printJSON(cmd.OutOrStdout(), plan.Export(cmp.Or(vhost, "/")))
	})
	return cmd
}

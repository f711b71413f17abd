package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

func topologyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "topology",
		Short:   "Check, apply, try out and export the topology file",
		Long:    "Check, apply, try out and export the topology file, which RELAY_TOPOLOGY or --file names. See docs/topology.md.",
		Example: "  relay topology check topology.yaml\n  relay topology route order.created",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringP("file", "f", "", "the topology `file` (default RELAY_TOPOLOGY)")
	cmd.AddCommand(topologyCheckCommand(), topologyApplyCommand(), topologyRouteCommand(), topologyExportCommand())
	return cmd
}

// topologyPath returns the file that an argument, --file or RELAY_TOPOLOGY names, in that order.
func (a *app) topologyPath(cmd *cobra.Command, args []string) (string, error) {
	path := cmp.Or(cmd.Flag("file").Value.String(), a.config.Topology)
	if len(args) > 0 {
		path = args[0]
	}
	if path == "" {
		return "", errors.New("no topology file; set RELAY_TOPOLOGY or pass --file")
	}
	return path, nil
}

// loadTopology prints the file's warnings to stderr.
func (a *app) loadTopology(cmd *cobra.Command, args []string) (*topology.Plan, error) {
	path, err := a.topologyPath(cmd, args)
	if err != nil {
		return nil, err
	}
	plan, err := topology.Load(path, a.config.Exchange)
	if err != nil {
		return nil, err
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning.In(path))
	}
	return plan, nil
}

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

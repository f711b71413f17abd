package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/topology"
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

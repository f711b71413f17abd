package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/topology"
)

func topologyApplyCommand() *cobra.Command {
	var asJSON, dryRun bool
	cmd := &cobra.Command{
		Use:   "apply [FILE]",
		Short: "Declare the topology on the broker",
		Long: `Declare the topology on the broker, as ` + "`relay run`" + ` does whenever it connects. It deletes no queue, exchange or message.
What clashes with the broker is reported and left as it is, and the rest is still declared.`,
		Example: "  relay topology apply topology.yaml --dry-run\n  relay topology apply topology.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be declared, without connecting")
	cmd.RunE = withApp(func(a *app, cmd *cobra.Command, args []string) error {
		plan, err := a.loadTopology(cmd, args)
		if err != nil {
			return err
		}
		report := applyReport{DryRun: dryRun, Objects: plan.Objects(), Problems: []topology.Problem{}}
		if !dryRun {
			broker, err := a.broker()
			if err != nil {
				return err
			}
			problems, err := plan.Apply(cmd.Context(), broker)
			if err != nil {
				return fmt.Errorf("%w\nCheck RELAY_AMQP_URL and the broker; it is safe to apply again", err)
			}
			report.Problems = append(report.Problems, problems...)
		}
		if err := report.print(cmd.OutOrStdout(), plan, asJSON); err != nil {
			return err
		}
		return report.failure()
	})
	return cmd
}

type applyReport struct {
	DryRun   bool               `json:"dry_run"`
	Objects  []string           `json:"objects"`
	Problems []topology.Problem `json:"problems"`
}

func (r applyReport) print(w io.Writer, plan *topology.Plan, asJSON bool) (err error) {
	switch {
	case asJSON:
		err = printJSON(w, r)
	case r.DryRun:
		_, err = fmt.Fprintf(w, "%s\nWould apply %s.\n", strings.Join(r.Objects, "\n"), countObjects(plan))
	case len(r.Problems) == 0:
		_, err = fmt.Fprintf(w, "Applied %s.\n", countObjects(plan))
	}
	return err
}

func (r applyReport) failure() error {
	if len(r.Problems) == 0 {
		return nil
	}
	var list strings.Builder
	for _, p := range r.Problems {
		fmt.Fprintf(&list, "\n%s: %s\n  %s", p.Object, printable(p.Reason), p.Remedy)
	}
	return fmt.Errorf("the broker refused part of the topology; the rest was applied, and nothing was deleted:%s", &list)
}

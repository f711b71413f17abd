package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/topology"
)

func topologyCheckCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check [FILE]",
		Short:   "Find the mistakes in a topology file, without connecting",
		Example: "  relay topology check topology.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = withApp(func(a *app, cmd *cobra.Command, args []string) error {
		plan, err := a.loadTopology(cmd, args)
		if asJSON {
			return errors.Join(err, printJSON(cmd.OutOrStdout(), checkReportOf(plan, err)))
		}
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The topology is valid: %s.\n", countObjects(plan))
		return err
	})
	return cmd
}

type checkReport struct {
	Valid    bool               `json:"valid"`
	Errors   []topology.Finding `json:"errors"`
	Warnings []topology.Finding `json:"warnings"`
}

func checkReportOf(plan *topology.Plan, err error) checkReport {
	report := checkReport{Valid: err == nil, Errors: []topology.Finding{}, Warnings: []topology.Finding{}}
	invalid, inFile := errors.AsType[*topology.FileError](err)
	switch {
	case inFile:
		report.Errors = invalid.Findings
	case err != nil:
		report.Errors = append(report.Errors, topology.Finding{Message: err.Error()})
	default:
		report.Warnings = append(report.Warnings, plan.Warnings...)
	}
	return report
}

func countObjects(plan *topology.Plan) string {
	return fmt.Sprintf("%s, %s and %s, helpers included", english.Plural(len(plan.Exchanges), "exchange", ""),
		english.Plural(len(plan.Queues), "queue", ""), english.Plural(len(plan.Bindings), "binding", ""))
}

package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/migrations"
)

// version is stamped by release builds, with -ldflags "-X main.version=...".
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of the relay and of its schema",
		Example: "  relay version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := struct {
				Version string `json:"version"`
				Schema  int    `json:"schema"`
				Go      string `json:"go"`
			}{buildVersion(), migrations.Latest(), runtime.Version()}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), report)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "relay %s (schema %d, %s)\n", report.Version, report.Schema, report.Go)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

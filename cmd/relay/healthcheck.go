package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/web"
)

func healthcheckCommand() *cobra.Command {
	var ready bool
	cmd := &cobra.Command{
		Use:   "healthcheck",
		Short: "Ask the relay on RELAY_HTTP_ADDR whether it is healthy",
		Long: `Ask the relay on RELAY_HTTP_ADDR whether it is healthy, and exit with 0 if so and 1 if not.
It serves as the health check of an image that has no shell or curl.`,
		Example: "  relay healthcheck\n  relay healthcheck --ready",
		Args:    cobra.NoArgs,
		RunE: withApp(func(a *app, cmd *cobra.Command, _ []string) error {
			path := "/healthz"
			if ready {
				path = "/readyz"
			}
			answer, err := web.Probe(cmd.Context(), a.config.HTTPAddr, path)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), printableLines(answer))
			return err
		}),
	}
	cmd.Flags().BoolVar(&ready, "ready", false, "ask /readyz, which also needs both servers, instead of /healthz")
	return cmd
}

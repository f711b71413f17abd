// Command relay delivers events from a PostgreSQL outbox table to RabbitMQ.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "relay:", printableLines(err.Error()))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "relay",
		Short: "Deliver events from a PostgreSQL outbox table to RabbitMQ",
		Long: `Deliver events from a PostgreSQL outbox table to RabbitMQ: none lost, each key in order.

Settings come from RELAY_ environment variables; see docs/settings.md.`,
		Example: `  export RELAY_DATABASE_URL=postgres://localhost/shop RELAY_AMQP_URL=amqp://localhost
  relay migrate && relay run`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		runCommand(),
		migrateCommand(),
		statusCommand(),
		eventsCommand(),
		doctorCommand(),
		healthcheckCommand(),
		topologyCommand(),
		dlqCommand(),

		versionCommand(),
	)
	return root
}

package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/publisher"
)

func dlqCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dlq",
		Short:   "Count, inspect, redrive and purge dead letters",
		Long:    "Count, inspect, redrive and purge dead letters. QUEUE is always the work queue's name: billing, not billing.dlq.",
		Example: "  relay dlq list\n  relay dlq peek billing\n  relay dlq redrive billing",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(dlqListCommand(), dlqPeekCommand(), dlqRedriveCommand(), dlqPurgeCommand())
	return cmd
}

// withBroker is withApp for a command that needs RELAY_AMQP_URL.
func withBroker(run func(a *app, broker *publisher.Broker, cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return withApp(func(a *app, cmd *cobra.Command, args []string) error {
		broker, err := a.broker()
		if err != nil {
			return err
		}
		return run(a, broker, cmd, args)
	})
}

// selectionFlags adds the flags that pick dead letters, and returns the function that reads them.
func selectionFlags(cmd *cobra.Command, limit int) func() (dlq.Selection, error) {
	var s dlq.Selection
	cmd.Flags().StringSliceVar(&s.IDs, "id", nil, "only the messages with these `ids`; this reads the whole DLQ")
	cmd.Flags().IntVar(&s.Limit, "limit", limit, "at most this many messages")
	return func() (dlq.Selection, error) {
		// An unset shell variable, or a count that came to 0, must not widen a change to every message.
		if cmd.Flags().Changed("id") && (len(s.IDs) == 0 || slices.Contains(s.IDs, "")) {
			return s, errors.New("--id is empty; give it a value or leave it out")
		}
		if cmd.Flags().Changed("limit") && s.Limit < 1 {
			return s, errors.New("--limit must be at least 1")
		}
		return s, nil
	}
}

// eachSecond returns a Printf that prints at most once a second, and so nothing on a short run.
func eachSecond(w io.Writer) func(format string, args ...any) {
	last := time.Now()
	return func(format string, args ...any) {
		if time.Since(last) >= time.Second {
			last = time.Now()
			fmt.Fprintf(w, format, args...)
		}
	}
}

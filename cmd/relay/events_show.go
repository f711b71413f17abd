package main

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/store"
)

// shownPayload is as much of a payload as is any use on a terminal.
const shownPayload = 8192

func eventsShowCommand() *cobra.Command {
	var asJSON, payloadOnly bool
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show one event: its state, why it waits, its headers and its payload",
		Example: "  relay events show 0195c1f2-7a3e-7c41-9d52-3b8e6f1a2c47\n  relay events show \"$id\" --payload > body.json",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&payloadOnly, "payload", false, "print only the payload, byte for byte")
	cmd.MarkFlagsMutuallyExclusive("json", "payload")
	cmd.RunE = withOutbox(func(a *app, outbox *store.Store, cmd *cobra.Command, args []string) error {
		id, err := parseEventID(args[0])
		if err != nil {
			return err
		}
		limit := int32(shownPayload)
		if asJSON || payloadOnly {
			limit = math.MaxInt32 / 2 // A field holds at most 1 GB.
		}
		e, err := outbox.Inspect(cmd.Context(), id, limit)
		switch {
		case errors.Is(err, store.ErrNoEvent):
			return fmt.Errorf("%w; it was never committed, or was deleted after RELAY_RETENTION", err)
		case err != nil:
			return err
		case asJSON:
			return printJSON(cmd.OutOrStdout(), e)
		case payloadOnly:
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s%s", orElse(e.Payload, ""), e.PayloadBytes)
			return err
		}
		return printEvent(cmd.OutOrStdout(), e, a.config.Exchange)
	})
	return cmd
}

func printEvent(out io.Writer, e store.Detail, defaultExchange string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, field := range eventFields(e, defaultExchange) {
		if field[1] != "" {
			fmt.Fprintf(w, "%s\t%s\n", field[0], printable(field[1]))
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	payload := printableLines(strings.TrimRight(orElse(e.Payload, hex.Dump(e.PayloadBytes)), "\r\n"))
	if e.Truncated {
		payload += "\n\nThis is cut short; --json prints all of it."
	}
	_, err := fmt.Fprintf(out, "\n%s\n", payload)
	return err
}

func eventFields(e store.Detail, defaultExchange string) [][2]string {
	return [][2]string{
		{"id", e.ID.String()},
		{"status", ops.State(e.Summary)},
		{"held by", optional(e.HeldBy)},
		{"last error", e.LastError},
		{"attempts", strconv.Itoa(e.Attempts)},
		{"type", e.Type},
		{"key", e.Key},
		{"seq", strconv.FormatInt(e.Seq, 10)},
		{"exchange", cmp.Or(orElse(e.Exchange, defaultExchange), "(the broker's default)")},
		{"replay through", e.ReplayExchange},
		{"routing key", orElse(e.RoutingKey, e.Type)},
		{"written", optionalTime(e.CreatedAt)},
		{"deliver at", optionalTime(e.DeliverAt)},
		{"retry at", optionalTime(e.RetryAt)},
		{"sent", optionalTime(e.SentAt)},
		{"discarded", optionalTime(e.DiscardedAt)},
		{"correlation id", e.CorrelationID},
		{"reply to", e.ReplyTo},
		{"priority", optional(e.Priority)},
		{"ttl ms", optional(e.TTLMillis)},
		{"headers", string(e.Headers)},
		{"payload", fmt.Sprintf("%d bytes of %s", e.PayloadSize, e.ContentType)},
	}
}

func orElse(column *string, fallback string) string { return *cmp.Or(column, &fallback) }

func optional[T any](column *T) string {
	if column == nil {
		return ""
	}
	return fmt.Sprint(*column)
}

func optionalTime(column *time.Time) string {
	if column == nil {
		return ""
	}
	return column.Local().Format(time.RFC3339Nano)
}

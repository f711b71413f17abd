package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/publisher"
)

// peekedBody is as much of each body as a list on a terminal has room for.
const peekedBody = 512

func dlqPeekCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "peek QUEUE",
		Short:   "Show dead letters, and why and when each died",
		Long:    "Show dead letters, and why and when each died. They stay in the DLQ. --json has the headers and whole bodies.",
		Example: "  relay dlq peek billing\n  relay dlq peek billing --id \"$id\" --json",
		Args:    cobra.ExactArgs(1),
	}
	selection := selectionFlags(cmd, 10)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = withBroker(func(_ *app, broker *publisher.Broker, cmd *cobra.Command, args []string) error {
		s, err := selection()
		if err != nil {
			return err
		}
		progress := eachSecond(cmd.ErrOrStderr())
		s.OnRead = func(read, total int) { progress("read %d of %d\n", read, total) }
		maxBody := peekedBody
		if asJSON {
			maxBody = 0
		}
		letters, err := dlq.Peek(cmd.Context(), broker, args[0], s, maxBody)
		if err != nil {
			return err
		}
		if len(letters) == s.Limit {
			defer fmt.Fprintf(cmd.ErrOrStderr(), "Stopped at --limit %d; there may be more.\n", s.Limit)
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), letters)
		}
		return printLetters(cmd.OutOrStdout(), letters)
	})
	return cmd
}

func printLetters(w io.Writer, letters []dlq.Letter) error {
	paragraphs := make([]string, len(letters))
	for i, l := range letters {
		when := "an unknown time"
		if !l.DiedAt.IsZero() {
			when = l.DiedAt.Local().Format(time.RFC3339)
		}
		body := printable(l.Body)
		switch {
		case l.Binary != nil:
			body = fmt.Sprintf("(%d bytes that are not text)", l.Size)
		case l.Truncated:
			body += fmt.Sprintf("... (%d bytes)", l.Size)
		}
		paragraphs[i] = fmt.Sprintf("%s  %s\n  %s at %s, after %s\n  %s\n", printable(cmp.Or(l.ID, "(no id)")), printable(l.RoutingKey),
			printable(l.Reason), when, english.Plural(l.Attempts, "attempt", ""), body)
	}
	_, err := io.WriteString(w, cmp.Or(strings.Join(paragraphs, "\n"), "No dead letters found.\n"))
	return err
}

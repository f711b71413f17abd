package main

import (
	"errors"
	"fmt"
	"time"
	"uuid"

	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/ops"
)

func eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "events",
		Short:   "Find, inspect, retry, discard and replay events",
		Example: "  relay events list --status stuck\n  relay events retry --status failed",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(eventsListCommand(), eventsShowCommand(), eventsRetryCommand(), eventsDiscardCommand(), eventsReplayCommand())
	return cmd
}

// filterFlags adds the flags that select events, and returns the function that reads them and the ids.
func filterFlags(cmd *cobra.Command) func(ids []string) (ops.Filter, error) {
	var f ops.Filter
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Statuses, "status", nil, "only events with any of these `statuses`: "+ops.StatusNames)
	flags.StringVar(&f.Type, "type", "", "only events of this `type`")
	flags.StringVar(&f.Key, "key", "", "only events with this `key`")
	flags.Func("since", "only events written from this `time` on: an age such as 90m, a date, or RFC 3339", timeInto(&f.Since))
	flags.Func("until", "only events written before this `time`", timeInto(&f.Until))
	return func(ids []string) (ops.Filter, error) {
		// An unset shell variable must not widen a change to every key.
		for name, empty := range map[string]bool{"status": len(f.Statuses) == 0, "type": f.Type == "", "key": f.Key == ""} {
			if empty && flags.Changed(name) {
				return f, fmt.Errorf("--%s is empty; give it a value or leave it out", name)
			}
		}
		for _, text := range ids {
			id, err := parseEventID(text)
			if err != nil {
				return f, err
			}
			f.IDs = append(f.IDs, id)
		}
		return f, nil
	}
}

func parseEventID(text string) (uuid.UUID, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return id, fmt.Errorf("%q is not an event id; `relay events list` shows them", text)
	}
	return id, nil
}

// listedTime is how lists print a time, so that one can be pasted into --since.
const listedTime = time.DateTime

// timeInto parses an age or a time. One without a zone is local, like those that the commands print.
func timeInto(t *time.Time) func(string) error {
	return func(text string) error {
		if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
			*t = time.Now().Add(-ago)
			return nil
		}
		for _, layout := range []string{time.RFC3339, listedTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
			if parsed, err := time.ParseInLocation(layout, text, time.Local); err == nil && !parsed.IsZero() {
				*t = parsed
				return nil
			}
		}
		return errors.New("write an age such as 90m or 48h, a date such as 2026-03-01, or a time such as 2026-03-01T14:30:00Z")
	}
}

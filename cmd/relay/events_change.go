package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/internal/topology"
)

func eventsRetryCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:   "retry [ID...]",
		Short: "Try failed, unrouted or refused events again now",
		Long: `Try failed, unrouted or refused events again now. Each goes before the later events of its key.
Given their ids or --status discarded, it also brings back discarded events.`,
		Example: "  relay events retry --status failed --type order.created\n  relay events retry 0195c1f2-7a3e-7c41-9d52-3b8e6f1a2c47",
	}, always(ops.Retry()))
}

func eventsDiscardCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:   "discard [ID...]",
		Short: "Give up unsent events, and release their keys",
		Long: `Give up unsent events, and release their keys. It takes failed, unrouted and refused events, and other pending ones
only by id or --status; one that is being published at that moment may still arrive. Until retention deletes a
discarded event, retry brings it back.`,
		Example: "  relay events discard --status unrouted --until 24h --dry-run\n  relay events discard 0195c1f2-7a3e-7c41-9d52-3b8e6f1a2c47",
	}, always(ops.Discard()))
}

func eventsReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [ID...]",
		Short: "Send events again, with the same ids and in order",
		Long: `Send events again, with the same ids and in order. A consumer that remembers ids skips them until it forgets those.
With --queue, that queue alone gets every event selected, whatever its bindings.`,
		Example: "  relay events replay --key order-1042\n  relay events replay --type order.created --since 2h --queue billing",
	}
	queue := cmd.Flags().String("queue", "", "send them to this `queue` alone")
	return changeCommand(cmd, func(ctx context.Context, a *app, dryRun bool) (ops.Action, error) {
		if !cmd.Flags().Changed("queue") {
			return ops.Replay(""), nil
		}
		exchange, err := a.exchangeTo(ctx, *queue, dryRun)
		return ops.Replay(exchange), err
	})
}

// exchangeTo returns the exchange that leads to queue alone. A dry run only checks that the queue exists.
func (a *app) exchangeTo(ctx context.Context, queue string, dryRun bool) (string, error) {
	broker, err := a.broker()
	if err != nil {
		return "", err
	}
	depths, err := topology.Depths(ctx, broker, queue)
	switch {
	case err != nil:
		return "", err
	case !depths[queue].Exists:
		return "", fmt.Errorf("--queue: there is no queue %q; check its name, and the vhost in RELAY_AMQP_URL", queue)
	case dryRun:
		return "", nil
	}
	return topology.EnsureReturn(ctx, broker, queue)
}

// prepareAction readies the broker for an action, where it needs that.
type prepareAction func(ctx context.Context, a *app, dryRun bool) (ops.Action, error)

func always(action ops.Action) prepareAction {
	return func(context.Context, *app, bool) (ops.Action, error) { return action, nil }
}

// changeCommand gives cmd the flags and the behaviour that retry, discard and replay share.
func changeCommand(cmd *cobra.Command, prepare prepareAction) *cobra.Command {
	var all, dryRun, asJSON bool
	filter := filterFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "go ahead without an id or a filter")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only count them")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = withOutbox(func(a *app, outbox *store.Store, cmd *cobra.Command, ids []string) error {
		f, err := filter(ids)
		if err != nil {
			return err
		}
		if f.IsZero() && !all {
			return errors.New("give ids, a filter (--status, --type, --key, --since, --until) or --all")
		}
		action, err := prepare(cmd.Context(), a, dryRun)
		if err != nil {
			return err
		}
		plan, err := ops.NewPlan(cmd.Context(), outbox, action, f)
		if err != nil {
			return err
		}
		report := changeReport{DryRun: dryRun, Matched: plan.Len(), Skipped: plan.Skipped}
		if !dryRun {
			if report.Changed, err = plan.Apply(cmd.Context(), changeProgress(cmd.ErrOrStderr(), action, plan)); err != nil {
				return fmt.Errorf("%w\n%d of %d events were %s, and the rest are as they were", err, report.Changed, plan.Len(), action.Past)
			}
		}
		return report.print(cmd.OutOrStdout(), action, asJSON)
	})
	return cmd
}

// changeProgress writes a line for each twentieth of a change that takes several batches.
func changeProgress(w io.Writer, action ops.Action, plan *ops.Plan) func(int) {
	shown := 0
	return func(done int) {
		if done < plan.Len() && done-shown >= plan.Len()/20 {
			shown = done
			fmt.Fprintf(w, "%s %s of %s\n", action.Past, humanize.Comma(int64(done)), humanize.Comma(int64(plan.Len())))
		}
	}
}

type changeReport struct {
	DryRun  bool     `json:"dry_run"`
	Matched int      `json:"matched"`
	Changed int64    `json:"changed"`
	Skipped []string `json:"skipped"`
}

// print fails if an id was skipped.
func (r changeReport) print(w io.Writer, action ops.Action, asJSON bool) (err error) {
	matched := english.Plural(r.Matched, "event", "")
	switch {
	case asJSON:
		err = printJSON(w, r)
	case r.DryRun:
		_, err = fmt.Fprintf(w, "%s would be %s.\n", matched, action.Past)
	case r.Changed < int64(r.Matched):
		_, err = fmt.Fprintf(w, "%d of %s %s; the others had moved on in the meantime.\n", r.Changed, matched, action.Past)
	default:
		_, err = fmt.Fprintf(w, "%s %s.\n", matched, action.Past)
	}
	if err == nil && len(r.Skipped) > 0 {
		return fmt.Errorf("not %s:\n  %s", action.Past, strings.Join(r.Skipped, "\n  "))
	}
	return err
}

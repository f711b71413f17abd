// Package ops is what an operator can see and do. The commands, the dashboard and the metrics all go through it.
package ops

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/store"
)

// Limits on how many rows of one kind are counted. Beyond its limit, a count is an estimate.
const (
	QuickCount = 10_000
	ExactCount = math.MaxInt64
)

// Status answers whether events are flowing, and what is stuck.
type Status struct {
	Flow Flow `json:"flow"`
	// Pending is Backlog and Scheduled together.
	Pending int64 `json:"pending"`
	// Backlog is the pending events that are due, Refused and Held among them.
	Backlog   int64 `json:"backlog"`
	Scheduled int64 `json:"scheduled"`
	Refused   int64 `json:"refused"`
	Held      int64 `json:"held"`
	Unrouted  int64 `json:"unrouted"`
	Failed    int64 `json:"failed"`
	HeldKeys  int64 `json:"held_keys"`
	// Estimated holds the JSON names of the counts that are not exact.
	Estimated []string `json:"estimated"`

	OldestPendingSeconds  float64 `json:"oldest_pending_age_seconds"`
	OldestUnroutedSeconds float64 `json:"oldest_unrouted_age_seconds"`
	SentPerSecond         float64 `json:"sent_per_second"`

	// Relay is nil if none has ever run.
	Relay   *Relay   `json:"relay"`
	Reasons []Reason `json:"reasons"`
}

// Relay is the relay that is, or last was, active.
type Relay struct {
	Name   string `json:"name"`
	Active bool   `json:"active"`
	// Seconds is how long it has been active, or gone.
	Seconds float64 `json:"seconds"`
}

// Reason is why a number of events have not been sent.
type Reason struct {
	Status    event.Status `json:"status"`
	Reason    string       `json:"reason"`
	Events    int64        `json:"events"`
	Estimated bool         `json:"estimated,omitempty"`
}

// Flow is the state of delivery in a word.
type Flow string

// The flows.
const (
	Stopped Flow = "stopped" // no relay is active
	Stalled Flow = "stalled" // events wait in line and none is being sent
	Flowing Flow = "flowing"
	Idle    Flow = "idle"
)

// stallSeconds is how long an event may stand in line before one relay, while nothing is sent, until that is a stall.
// A refused event does not count: each retry puts it in line for a moment, however old it is.
const stallSeconds = 10

// ReadStatus reads the state of the unsent events, at a cost that limit bounds.
func ReadStatus(ctx context.Context, outbox *store.Store, limit int64) (Status, error) {
	census, err := outbox.Census(ctx, limit)
	if err != nil {
		return Status{}, err
	}
	unrouted := census.Unsent[store.ShelfUnrouted]
	s := Status{
		Flow:                  flowOf(census),
		Refused:               census.Unsent[store.ShelfRefused].Rows,
		Held:                  census.Unsent[store.ShelfHeld].Rows,
		Unrouted:              unrouted.Rows,
		Failed:                census.Unsent[store.ShelfFailed].Rows,
		HeldKeys:              census.HeldKeys,
		Estimated:             estimates(census),
		OldestUnroutedSeconds: unrouted.OldestSeconds,
		SentPerSecond:         census.SentPerSecond,
		Reasons:               reasons(census),
	}
	for _, shelf := range shelvesOf[string(event.Pending)] {
		tally := census.Unsent[shelf]
		s.Pending += tally.Rows
		s.Scheduled += tally.NotDue
		s.OldestPendingSeconds = max(s.OldestPendingSeconds, tally.OldestSeconds)
	}
	s.Backlog = s.Pending - s.Scheduled
	if lease := census.Lease; lease != (store.Lease{}) {
		s.Relay = &Relay{Name: lease.Holder, Active: lease.Active, Seconds: lease.Seconds}
	}
	return s, nil
}

// IsEstimate reports whether the count with this JSON name is not exact.
func (s Status) IsEstimate(name string) bool { return slices.Contains(s.Estimated, name) }

func flowOf(census store.Census) Flow {
	switch {
	case !census.Lease.Active:
		return Stopped
	case census.SentPerSecond > 0:
		return Flowing
	case min(census.Unsent[store.ShelfLine].OldestUntriedSeconds, census.Lease.Seconds) > stallSeconds:
		return Stalled
	}
	return Idle
}

func estimates(census store.Census) []string {
	names := []string{}
	for name, shelves := range shelvesOf {
		if name != stuck && slices.ContainsFunc(shelves, func(s store.Shelf) bool { return census.Unsent[s].Estimated }) {
			names = append(names, name)
		}
	}
	if slices.Contains(names, string(event.Pending)) {
		names = append(names, "backlog")
	}
	if line := census.Unsent[store.ShelfLine]; line.Estimated && line.NotDue > 0 {
		names = append(names, "scheduled")
	}
	if census.HeldKeysCapped {
		names = append(names, "held_keys")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func reasons(census store.Census) []Reason {
	all := []Reason{}
	for _, shelf := range shelvesOf[stuck] {
		tally := census.Unsent[shelf]
		for _, r := range tally.Reasons {
			all = append(all, Reason{Status: shelf.Status, Reason: r.Text, Events: r.Rows, Estimated: tally.Estimated})
		}
	}
	slices.SortStableFunc(all, func(a, b Reason) int { return cmp.Compare(b.Events, a.Events) })
	return all
}

// Report is Status with the counts of finished events, which cost more than a scrape should.
type Report struct {
	Status
	Sent      int64 `json:"sent"`
	Discarded int64 `json:"discarded"`
}

// ReadReport is ReadStatus for a Report. Finished events are counted beside the rest, since their estimate reads
// pages from all over the table.
func ReadReport(ctx context.Context, outbox *store.Store, limit int64) (r Report, err error) {
	var sent, discarded store.Tally
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		r.Status, err = ReadStatus(ctx, outbox, limit)
		return err
	})
	group.Go(func() (err error) {
		if sent, err = outbox.CountDone(ctx, store.ShelfSent, limit); err != nil {
			return err
		}
		discarded, err = outbox.CountDone(ctx, store.ShelfDiscarded, limit)
		return err
	})
	if err := group.Wait(); err != nil {
		return r, err
	}
	r.Sent, r.Discarded = sent.Rows, discarded.Rows
	for status, tally := range map[event.Status]store.Tally{event.Sent: sent, event.Discarded: discarded} {
		if tally.Estimated {
			r.Estimated = append(r.Estimated, string(status))
		}
	}
	slices.Sort(r.Estimated)
	return r, nil
}

package engine

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/schedule"
	"github.com/outbox-relay/relay/publisher"
)

// flight is an event on its way to the broker.
type flight struct {
	event *schedule.Event
	// endSpan is nil without a tracer.
	endSpan func(publisher.Outcome, string)
}

// dispatch is the publishing stage. It returns when ctx or the publisher ends.
func (t *term) dispatch(ctx context.Context) {
	t.setDispatching(true)
	defer t.setDispatching(false)
	for {
		var results []publisher.Result[flight]
		select {
		case results = <-t.results:
		case <-t.line.toPublish:
		case <-t.publisher.Done():
			return
		case <-ctx.Done():
			return
		}
		t.turn.Lock()
		t.advance(results)
		t.turn.Unlock()
	}
}

func (t *term) setDispatching(on bool) {
	t.turn.Lock()
	defer t.turn.Unlock()
	t.dispatching = on
}

// answered takes results from the publisher. A busy key waits for each of them, so if the stage is free
// they are dealt with on the spot, without a change of goroutine.
func (t *term) answered(results []publisher.Result[flight]) {
	if t.turn.TryLock() {
		defer t.turn.Unlock()
		if t.dispatching {
			t.advance(results)
			return
		}
	}
	t.results <- results
}

// advance settles results and publishes what may go now. The caller holds turn.
func (t *term) advance(results []publisher.Result[flight]) {
	now := time.Now()
	t.observe(results, now)
	var events []*schedule.Event
	t.line.with(func(s *schedule.Scheduler) {
		settle(s, results, now)
		events = s.Take(now)
	})
	t.publish(events)
}

func (t *term) publish(events []*schedule.Event) {
	messages := make([]*publisher.Message[flight], 0, len(events))
	for _, e := range events {
		m := &publisher.Message[flight]{
			Exchange:   e.Content.Exchange,
			RoutingKey: e.Content.RoutingKey,
			// A key's order comes from awaiting each confirm. Keyless events have only the connection's.
			AnyOrder: e.Key != "",
			Ref:      flight{event: e},
		}
		var err error
		if m.Publishing, err = t.options.Builder.Build(e.Row); err != nil {
			t.results <- []publisher.Result[flight]{{Message: m, Outcome: publisher.Rejected, Reason: err.Error()}}
			continue
		}
		if t.options.Builder.Copies() {
			e.Content.Recycle()
		}
		if t.options.Tracer != nil {
			m.Ref.endSpan = t.options.Tracer.StartPublish(m.Exchange, m.RoutingKey, &m.Publishing)
		}
		messages = append(messages, m)
	}
	t.publisher.Publish(messages...)
}

// drain publishes nothing new, and settles everything in flight: by the broker's answer if that comes
// in time, and otherwise as unknown.
func (t *term) drain() {
	patience := drainTimeout
	if t.publisher.Blocked() != "" || t.publisher.Err() != nil {
		patience = 0
	}
	deadline := time.NewTimer(patience)
	defer deadline.Stop()
	for ask(t.line, (*schedule.Scheduler).InFlight) > 0 {
		select {
		case results := <-t.results:
			now := time.Now()
			t.observe(results, now)
			t.line.with(func(s *schedule.Scheduler) { settle(s, results, now) })
		case <-deadline.C:
			t.publisher.Close()
		}
	}
}

func settle(s *schedule.Scheduler, results []publisher.Result[flight], now time.Time) {
	for _, r := range results {
		r.Message.Ref.event.Content.Recycle()
		s.Settle(r.Message.Ref.event, r.Outcome, r.Reason, now)
	}
}

func (t *term) observe(results []publisher.Result[flight], now time.Time) {
	now = now.Add(time.Duration(t.skew.Load()))
	for _, r := range results {
		f := r.Message.Ref
		if f.endSpan != nil {
			f.endSpan(r.Outcome, r.Reason)
		}
		if t.options.Observer != nil {
			t.options.Observer.Published(r.Outcome, max(now.Sub(f.event.Due), 0))
		}
		if entry := t.options.Log.Check(zap.DebugLevel, "published"); entry != nil {
			entry.Write(zap.Stringer("id", f.event.ID), zap.Stringer("outcome", r.Outcome), zap.String("reason", r.Reason))
		}
	}
}

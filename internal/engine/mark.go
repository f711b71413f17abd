package engine

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/schedule"
)

const (
	// Marks wait for company until none has come for gatherPause, and for gatherLimit at most.
	gatherPause = 10 * time.Millisecond
	gatherLimit = 200 * time.Millisecond
	// troubleEvery is how often events that were not delivered are summed up in the log.
	troubleEvery = 30 * time.Second
)

// mark is the marking stage. When ctx ends it makes one last attempt at what is left.
func (t *term) mark(ctx context.Context) {
	// A statement under way is not cut short, since its events would be sent again.
	storing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		sleep(storing, lastMarksTimeout)
		cancel()
	})()
	trouble := troubleLog{log: t.options.Log}
	for last := false; !last; {
		t.gather(ctx)
		last = ctx.Err() != nil
		events, marks := t.line.takeUnmarked()
		if len(events) == 0 {
			continue
		}
		if !t.store(storing, marks) {
			t.options.Log.Warn("stopping with marks unstored; their events will be sent again")
			return
		}
		t.line.marked(events)
		trouble.note(marks)
	}
}

// gather waits until there are marks, and then until they are worth a statement.
func (t *term) gather(ctx context.Context) {
	var pause <-chan time.Time
	var began time.Time
	for had := 0; ; {
		paused := false
		select {
		case <-t.line.toMark:
		case <-pause:
			paused, pause = true, nil
		case <-ctx.Done():
			return
		}
		var count int
		due := ask(t.line, func(s *schedule.Scheduler) (due bool) {
			count, due = s.Unmarked()
			return due
		})
		if began.IsZero() {
			began = time.Now()
		}
		if due || paused && (count == had || time.Since(began) > gatherLimit) {
			return
		}
		if pause == nil {
			had, pause = count, time.After(gatherPause)
		}
	}
}

// store keeps trying until ctx ends. The scheduler fills up meanwhile, which pauses publishing.
func (t *term) store(ctx context.Context, marks []event.Mark) bool {
	for retry := newBackoff(); ; {
		err := t.options.Line.Mark(ctx, marks)
		if ctx.Err() == nil {
			t.health.report(partMarking, err)
		}
		if err == nil || !sleep(ctx, retry.NextBackOff()) {
			return err == nil
		}
	}
}

// troubleLog tells of undelivered events without a line for each.
type troubleLog struct {
	log    *zap.Logger
	counts map[event.Status]int
	logged map[event.Status]time.Time
}

func (l *troubleLog) note(marks []event.Mark) {
	for _, m := range marks {
		if !m.Charged || m.Status == event.Discarded {
			continue
		}
		if l.counts == nil {
			l.counts, l.logged = map[event.Status]int{}, map[event.Status]time.Time{}
		}
		// Probes of unrouted events fail every second for as long as nobody subscribes, which is normal.
		if m.Status == event.Unrouted && m.Revision > 0 {
			continue
		}
		if l.counts[m.Status]++; time.Since(l.logged[m.Status]) > troubleEvery {
			l.log.Warn("events were not delivered; see `relay status`", zap.String("status", string(m.Status)),
				zap.Int("count", l.counts[m.Status]), zap.Stringer("last_id", m.ID), zap.String("last_reason", m.Reason))
			l.counts[m.Status], l.logged[m.Status] = 0, time.Now()
		}
	}
}

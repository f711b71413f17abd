package engine

import (
	"sync"
	"time"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/schedule"
)

// line is the scheduler as the three stages share it.
type line struct {
	mu        sync.Mutex
	scheduler *schedule.Scheduler
	// What the marker has parked since the feeder last looked.
	earliestDelay time.Time
	newWaiters    bool
	gathering     bool // the marker knows that there are marks

	toRead, toPublish, toMark signal
}

func newLine(scheduler *schedule.Scheduler) *line {
	return &line{scheduler: scheduler, toRead: newSignal(), toPublish: newSignal(), toMark: newSignal()}
}

// with runs change under the lock, and wakes the stages that have work afterwards.
func (l *line) with(change func(*schedule.Scheduler)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.scheduler
	change(s)
	if s.CanPublish() {
		l.toPublish.raise()
	}
	if count, due := s.Unmarked(); due || count > 0 && !l.gathering {
		l.gathering = true
		l.toMark.raise()
	}
	if s.WantsRead() || s.TakesMore() && (s.HasFreed() || s.Retries.Recovering() || s.Retries.Rotating() || l.newWaiters || !l.earliestDelay.IsZero()) {
		l.toRead.raise()
	}
}

// ask runs a query under the lock.
func ask[T any](l *line, question func(*schedule.Scheduler) T) T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return question(l.scheduler)
}

func (l *line) takeUnmarked() ([]*schedule.Event, []event.Mark) {
	events := ask(l, func(s *schedule.Scheduler) []*schedule.Event {
		l.gathering = false
		return s.TakeUnmarked()
	})
	marks := make([]event.Mark, len(events))
	for i, e := range events {
		marks[i] = e.Mark
	}
	return events, marks
}

func (l *line) marked(events []*schedule.Event) {
	l.with(func(s *schedule.Scheduler) {
		for _, e := range events {
			l.newWaiters = l.newWaiters || e.Mark.Wait == event.ForRetry
			if e.Mark.Wait == event.ForTime && (l.earliestDelay.IsZero() || e.DeliverAt.Before(l.earliestDelay)) {
				l.earliestDelay = e.DeliverAt
			}
		}
		s.Marked(events)
	})
}

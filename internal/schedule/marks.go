package schedule

import (
	"slices"

	"github.com/outbox-relay/relay/internal/event"
)

// Unmarked reports how many marks wait to be stored, and whether waiting for more would hold something up.
func (s *Scheduler) Unmarked() (count int, due bool) {
	count = len(s.unmarked)
	return count, count > 0 && s.urgent || count >= s.limits.Batch
}

// TakeUnmarked returns the events whose marks are to be stored. They take up room until Marked gets
// them, so reading stops when marking fails.
func (s *Scheduler) TakeUnmarked() []*Event {
	events := s.unmarked
	s.unmarked, s.urgent = nil, false
	return events
}

// Marked takes events whose marks are committed.
func (s *Scheduler) Marked(events []*Event) {
	s.marked = append(s.marked, events...)
	if !s.reading {
		s.endRead()
	}
}

// endRead forgets the marked events, now that no snapshot older than their marks is left.
func (s *Scheduler) endRead() {
	s.reading = false
	for _, e := range s.marked {
		k := e.key
		delete(s.events, e.Version)
		k.events--
		if i := slices.Index(k.stuck, e); i >= 0 {
			k.stuck = slices.Delete(k.stuck, i, i+1)
		}
		// Either e was in the way of followers, or it is one and what it follows may be gone already.
		if k.ordered() && (e.Revision > 0 && !e.Mark.Holds() || e.Mark.Wait == event.ForPredecessor) {
			k.followed = true
		}
		s.tidy(k)
	}
	s.marked = nil
}

// HasFreed reports whether TakeFreed has keys.
func (s *Scheduler) HasFreed() bool { return len(s.freed) > 0 }

// Free notes keys that a walk found with followers only.
func (s *Scheduler) Free(keys []string) {
	for _, name := range keys {
		if k := s.keys[name]; k != nil {
			k.followed = true
			s.tidy(k)
		} else {
			s.freed[name] = struct{}{}
		}
	}
}

// TakeFreed returns keys that may have followers to release, and how many to release of each. A key gets
// its next helping when it has finished the last, so that a new refusal has few rows to put back.
func (s *Scheduler) TakeFreed() (keys []string, each int) {
	for name := range s.freed {
		if len(keys) == s.limits.Batch {
			break
		}
		keys = append(keys, name)
		delete(s.freed, name)
	}
	return keys, min(max(4*s.limits.Batch/max(len(keys), 1), 1), maxShare)
}

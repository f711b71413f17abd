package schedule

import (
	"slices"
	"time"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/publisher"
)

// Backoff doubles from the first value up to a cap. A nack's is the higher one, since each retry leaves
// a copy in every other queue on the route.
const (
	firstBackoff      = 500 * time.Millisecond
	maxRefusedBackoff = 4 * time.Second
	maxNackedBackoff  = 10 * time.Second
)

// CanPublish reports whether Take may have something.
func (s *Scheduler) CanPublish() bool {
	return !s.lost && len(s.ready) > 0 && s.inFlight < s.limits.InFlight
}

// Take returns the events to publish now, in order. Each must come back through Settle. A key has at
// most one in flight, because the broker takes later messages after it has refused one.
func (s *Scheduler) Take(now time.Time) []*Event {
	var taken []*Event
	for s.CanPublish() {
		k := s.ready.pop()
		k.inReady = false
		if !k.canPublish() {
			continue
		}
		e := k.queue.pop()
		if reason, shut := s.gates.shut(e, now); shut {
			s.decide(e, event.Mark{Status: event.Pending, Wait: event.ForRetry, Route: e.Content.Route(), Reason: reason})
		} else {
			k.inFlight++
			s.inFlight++
			taken = append(taken, e)
		}
		s.tidy(k)
	}
	return taken
}

// Settle takes the broker's answer for an event. After an unknown outcome Take returns nothing more: the
// event is still in line, and a new Scheduler will find it before its successors.
func (s *Scheduler) Settle(e *Event, outcome publisher.Outcome, reason string, now time.Time) {
	k := e.key
	defer s.tidy(k)
	k.inFlight--
	s.inFlight--
	if outcome == publisher.Unknown {
		s.lost = true
		s.drop(e)
		return
	}
	s.gates.note(e, outcome, reason, now)
	mark := event.Mark{Status: event.Sent}
	if outcome != publisher.Confirmed {
		mark = s.markFailure(e, outcome, reason)
	}
	if e.Retry {
		s.Retries.answered(e, mark)
	}
	s.decide(e, mark)
}

func (s *Scheduler) markFailure(e *Event, outcome publisher.Outcome, reason string) event.Mark {
	mark := event.Mark{Status: event.Pending, Wait: event.ForRetry, Charged: true, Reason: reason, Route: e.Content.Route()}
	backoff := firstBackoff << min(e.Attempts, 10)
	switch {
	case outcome == publisher.Rejected:
		mark.Status, mark.Wait = event.Failed, ""
	case outcome == publisher.Returned && s.optional(e.Content.RoutingKey):
		mark.Status, mark.Wait, mark.Reason = event.Discarded, "", reason+", which RELAY_ALLOW_UNROUTED allows"
	case outcome == publisher.Returned:
		mark.Status = event.Unrouted
	case outcome == publisher.Nacked:
		mark.Backoff = min(backoff, maxNackedBackoff)
	default:
		mark.Backoff = min(backoff, maxRefusedBackoff)
	}
	return mark
}

// decide seals the fate of an event that is on no queue, and of the queued ones that must now wait for it.
func (s *Scheduler) decide(e *Event, mark event.Mark) {
	if !s.seal(e, mark) {
		return
	}
	k := e.key
	k.queue = slices.DeleteFunc(k.queue, func(follower *Event) bool {
		mark, barred := bar(follower)
		if barred {
			s.seal(follower, mark)
		}
		return barred
	})
}

func (s *Scheduler) seal(e *Event, mark event.Mark) (stuck bool) {
	mark.Version = e.Version
	e.Mark = mark
	s.unload(e)
	s.unmarked = append(s.unmarked, e)
	// The table's state is what lets the next rows of a troubled key move.
	s.urgent = s.urgent || mark.Status != event.Sent || e.Revision > 0
	if stuck = e.key.ordered() && (mark.Holds() || mark.Status == event.Unrouted); stuck {
		e.key.stuck = append(e.key.stuck, e)
	}
	return stuck
}

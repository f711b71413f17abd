package schedule

import (
	"slices"

	"github.com/outbox-relay/relay/internal/event"
)

// maxReach bounds the memory of a scan that has to get past known rows.
const maxReach = 1 << 17

// Admit ends a read, and returns how many rows the scan found that were new.
func (s *Scheduler) Admit(read event.Read, batch event.Batch) (found int) {
	if batch.Epoch != s.epoch || batch.LastSeq < s.unseen.settled {
		s.epoch = batch.Epoch
		s.Rewind()
		return 0
	}
	s.admitLoaded(batch.Loaded)
	if read.Limit > 0 {
		found = s.admitScanned(batch.Scanned, len(batch.Scanned) == read.Limit)
	}
	s.endRead()
	return found
}

func (s *Scheduler) admitLoaded(rows []*event.Row) {
	for _, l := range s.loading {
		l.key.later = l.key.later[l.count:]
		s.deferred -= l.count
	}
	for _, row := range rows {
		if s.events[row.Version] == nil {
			s.admit(row, true)
		}
	}
	for _, l := range s.loading {
		s.tidy(l.key)
	}
	s.loading = nil
}

func (s *Scheduler) admitScanned(rows []*event.Row, truncated bool) (found int) {
	crowded, known := 0, 0
	for i, row := range rows {
		if s.knows(row) {
			known++
			continue
		}
		if found == s.limits.Batch {
			rows, truncated = rows[:i], true
			break
		}
		found++
		if s.admit(row, false) {
			crowded++
		}
	}
	s.unseen.remove(rows, truncated)
	s.skimming = truncated && 4*crowded > 3*len(rows)
	// Merged gaps cover known rows, and the next scan has to get past them.
	reach := 0
	if s.unseen.merged() && known > s.limits.Batch/2 {
		reach = min(2*known, maxReach)
	}
	s.wantScan = s.wantScan || truncated && (found > 0 || reach > s.reach)
	s.reach = reach
	return found
}

// Released takes the rows that a release put back in line, and the count of releases that it left.
func (s *Scheduler) Released(rows []*event.Row, releases int64) {
	if len(rows) == 0 {
		return
	}
	if s.epoch.Releases++; releases != s.epoch.Releases {
		s.epoch.Releases = releases
		s.Rewind()
		return
	}
	for _, row := range rows {
		// Beyond the frontier, earlier rows of its key may be unread. The scan will find them all in order.
		if row.Seq >= s.unseen.frontier() {
			s.wantScan = true
		} else if !s.knows(row) {
			s.admit(row, false)
		}
	}
}

func (s *Scheduler) knows(row *event.Row) bool {
	if s.events[row.Version] != nil {
		return true
	}
	k := s.keys[row.Key]
	if k == nil {
		return false
	}
	_, found := k.findLater(row.Seq)
	return found
}

// admit places a new row, and reports whether its key had no room for it. A requested row was given
// its room when the read was planned.
func (s *Scheduler) admit(row *event.Row, requested bool) (crowded bool) {
	k := s.key(row.Key)
	defer s.tidy(k)
	if row.Early {
		s.decide(s.hold(k, row), event.Mark{Status: event.Pending, Wait: event.ForTime})
		return false
	}
	events, bytes := s.spare(k)
	crowded = len(k.later) > 0 && k.later[0].seq < row.Seq || !requested && (events <= 0 || bytes <= 0)
	if crowded || row.Content == nil {
		s.postpone(k, row)
		return crowded
	}
	e := s.hold(k, row)
	if mark, barred := bar(e); barred {
		s.decide(e, mark)
	} else {
		k.queue = slices.Insert(k.queue, k.after(e.Seq), e)
	}
	return false
}

func (s *Scheduler) hold(k *key, row *event.Row) *Event {
	e := &Event{Row: row, key: k}
	s.events[e.Version] = e
	k.events++
	s.bytes += e.Size
	k.bytes += e.Size
	return e
}

// bar returns the mark for an event that must not be published now.
func bar(e *Event) (mark event.Mark, barred bool) {
	held, behindUnrouted := e.Held, e.BehindUnrouted
	for _, earlier := range e.key.stuck {
		if held {
			break
		}
		if earlier.Seq < e.Seq {
			held = earlier.Mark.Holds()
			behindUnrouted = behindUnrouted || earlier.Mark.Status == event.Unrouted && earlier.Mark.Route == e.Content.Route()
		}
	}
	switch {
	case e.Unrouted && e.Expired:
		return event.Mark{Status: event.Discarded, Reason: event.ReasonExpired}, true
	case held:
		return event.Mark{Status: event.Pending, Wait: event.ForPredecessor}, true
	case e.Defect != "":
		return event.Mark{Status: event.Failed, Charged: true, Reason: e.Defect}, true
	case behindUnrouted:
		return event.Mark{
			Status: event.Unrouted, Wait: event.ForRetry, Route: e.Content.Route(),
			Reason: "waits behind an unrouted event with the same key, exchange and routing key",
		}, true
	}
	return event.Mark{}, false
}

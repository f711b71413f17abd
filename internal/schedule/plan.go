package schedule

import (
	"math"

	"github.com/outbox-relay/relay/internal/event"
)

// load is the first count deferred rows of a key, asked for by the read under way.
type load struct {
	key   *key
	count int
}

// Poll makes the next read look for new rows.
func (s *Scheduler) Poll() { s.wantScan = true }

// WantsRead reports whether Plan would ask for something.
func (s *Scheduler) WantsRead() bool {
	return len(s.hungry) > 0 && s.HasRoom() || s.wantScan && s.TakesMore()
}

// Plan starts a read, which Admit or Rewind must end. It looks for new rows only if mayScan.
func (s *Scheduler) Plan(mayScan bool) event.Read {
	s.reading = true
	var read event.Read
	if s.epoch == (event.Epoch{}) {
		return read // Rows are of no use before the epoch is known.
	}
	if mayScan && s.wantScan && s.TakesMore() {
		s.wantScan = false
		read.Scan, read.Limit, read.Inline = s.unseen.ranges, s.limits.Batch+s.reach, s.limits.Inline
		if s.skimming || s.reach > 0 {
			read.Inline = 0
		}
	}
	for len(s.hungry) > 0 && len(read.Load) < s.limits.Batch && read.LoadBytes < s.readBytes() {
		s.planLoad(&read, s.hungry.pop())
	}
	return read
}

func (s *Scheduler) planLoad(read *event.Read, k *key) {
	k.inHungry = false
	if !s.wantsLoad(k) {
		return
	}
	events, bytes := s.spare(k)
	events, bytes = min(events, s.limits.Batch-len(read.Load)), min(bytes, s.readBytes()-read.LoadBytes)
	count := 0
	for count < len(k.later) && (count == 0 || count < events && bytes > 0) {
		next := k.later[count]
		read.Load = append(read.Load, next.seq)
		read.LoadBytes += next.size
		bytes -= next.size
		count++
	}
	s.loading = append(s.loading, load{k, count})
}

// PlanSweep starts a read of the line from seq start, seen or not, which Swept or Rewind must end.
func (s *Scheduler) PlanSweep(start int64) event.Read {
	s.reading = true
	return event.Read{Scan: []event.Range{{Lo: start, Hi: math.MaxInt64}}, Limit: s.limits.Batch}
}

// Swept rewinds if the sweep found a row that entered the line unannounced, as by a manual UPDATE.
func (s *Scheduler) Swept(batch event.Batch) {
	for _, row := range batch.Scanned {
		if !s.knows(row) && !s.unseen.contains(row.Seq) {
			s.Rewind()
			return
		}
	}
	s.wantScan = true
	s.endRead()
}

// WantsWriters reports whether a sample of the writers could close gaps.
func (s *Scheduler) WantsWriters() bool { return s.unseen.open() }

// SawWriters takes a sample made between two reads.
func (s *Scheduler) SawWriters(w event.Writers) {
	if s.unseen.saw(w) {
		s.wantScan = true
	}
}

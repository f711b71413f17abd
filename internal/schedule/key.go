package schedule

import (
	"cmp"
	"slices"

	"github.com/outbox-relay/relay/internal/event"
)

// A key's share of memory stays between these bounds. The lower ones keep it busy while its next rows load.
const (
	minShare      = 8
	maxShare      = 512
	minShareBytes = 64 << 10
)

// key is the known rows of one ordering key. The events without a key are a key too, which alone may
// have many in flight.
type key struct {
	name string
	// queue holds the loaded events and later the rest, both by seq. All of queue precedes all of later.
	queue fifo[*Event]
	later []stub
	// stuck lists the events that hold or are unrouted, until every read is sure to show them so.
	stuck []*Event

	events   int // in any stage
	bytes    int
	inFlight int

	inReady, inHungry bool
	// followed is true if the table may have followers that nothing holds any longer.
	followed bool
}

// stub is a deferred row: one that a key has no room for yet, or that is too large for a scan.
type stub struct {
	seq  int64
	size int
}

func (k *key) ordered() bool { return k.name != "" }

func (k *key) canPublish() bool { return len(k.queue) > 0 && (k.inFlight == 0 || !k.ordered()) }

func (k *key) findLater(seq int64) (int, bool) {
	if n := len(k.later); n == 0 || k.later[n-1].seq < seq {
		return n, false
	}
	return slices.BinarySearchFunc(k.later, seq, func(s stub, seq int64) int { return cmp.Compare(s.seq, seq) })
}

// after returns the index of the first queued event with a higher seq.
func (k *key) after(seq int64) int {
	i := len(k.queue)
	for i > 0 && k.queue[i-1].Seq > seq {
		i--
	}
	return i
}

func (s *Scheduler) key(name string) *key {
	k := s.keys[name]
	if k == nil {
		k = &key{name: name}
		s.keys[name] = k
	}
	return k
}

// spare is how many more events and bytes k may load. Keys share half of the memory, so that busy ones
// always leave room to find the others.
func (s *Scheduler) spare(k *key) (events, bytes int) {
	events, bytes = s.share(k)
	return events - len(k.queue) - len(k.stuck), bytes - k.bytes
}

func (s *Scheduler) share(k *key) (events, bytes int) {
	if !k.ordered() {
		return s.limits.Events, s.limits.Bytes
	}
	parts := 2 * len(s.keys)
	return min(max(s.limits.Events/parts, minShare), maxShare, s.limits.Batch), max(s.limits.Bytes/parts, minShareBytes)
}

// wantsLoad reports whether k has deferred rows and has used up half of its share.
func (s *Scheduler) wantsLoad(k *key) bool {
	if len(k.later) == 0 {
		return false
	}
	events, bytes := s.share(k)
	return 2*(len(k.queue)+len(k.stuck)) <= events && (len(k.queue) == 0 || 2*k.bytes <= bytes)
}

// tidy puts k on the lists that it belongs on after a change, or forgets it.
func (s *Scheduler) tidy(k *key) {
	if !k.inReady && k.canPublish() {
		k.inReady = true
		s.ready.push(k)
	}
	if !k.inHungry && s.wantsLoad(k) {
		k.inHungry = true
		s.hungry.push(k)
	}
	if len(k.queue)+len(k.later)+k.inFlight > 0 {
		return
	}
	if k.followed {
		k.followed = false
		s.freed[k.name] = struct{}{}
	}
	// A forgotten key can still be on a list, and by then another may have taken its name.
	if k.events == 0 && s.keys[k.name] == k {
		delete(s.keys, k.name)
	}
}

// postpone remembers row by its seq alone, and likewise the loaded events that it precedes.
func (s *Scheduler) postpone(k *key, row *event.Row) {
	stubs := []stub{{row.Seq, row.Size}}
	i := k.after(row.Seq)
	for _, e := range k.queue[i:] {
		stubs = append(stubs, stub{e.Seq, e.Size})
		s.drop(e)
	}
	k.queue = slices.Delete(k.queue, i, len(k.queue))
	at, _ := k.findLater(row.Seq)
	k.later = slices.Insert(k.later, at, stubs...)
	s.deferred += len(stubs)
}

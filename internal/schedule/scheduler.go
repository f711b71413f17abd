// Package schedule holds the rules for order and retries, as state machines without I/O, goroutines or
// a clock. docs/architecture.md explains why they keep the promises.
//
// An event passes through Plan and Admit (read), Take (publish), Settle (the broker's answer), and Marks
// and Marked (the table).
package schedule

import (
	"github.com/outbox-relay/relay/internal/event"
)

// Limits bounds the scheduler's memory.
type Limits struct {
	// Events is how many are held from reading until their mark is stored, and how many keys are tracked.
	Events int
	// Bytes is their content. One read may overshoot it.
	Bytes int
	// InFlight is how many are published and unanswered.
	InFlight int
	// Batch is how many one read returns, and Inline the largest that a scan returns with its content.
	Batch  int
	Inline int
	// Deferred is how many rows are known only by their seq.
	Deferred int
}

// DefaultLimits keeps a broker busy across a few milliseconds of network, in well under 128 MiB.
func DefaultLimits() Limits {
	return Limits{Events: 8192, Bytes: 32 << 20, InFlight: 4096, Batch: 1024, Inline: 8 << 10, Deferred: 1 << 20}
}

// Scheduler decides what to read, what to publish and what to mark. It is not safe for concurrent use,
// and allows one read or release at a time.
type Scheduler struct {
	// Retries decides which waiting rows get another turn.
	Retries Retries

	limits Limits
	// optional reports whether a routing key needs no subscriber.
	optional func(routingKey string) bool

	epoch    event.Epoch
	unseen   unseen
	rewinds  int
	wantScan bool
	skimming bool // the last scan mostly found rows that have to wait
	reach    int  // how many known rows the next scan may have to pass
	reading  bool

	events   map[event.Version]*Event
	keys     map[string]*key
	ready    fifo[*key] // keys with an event to publish
	hungry   fifo[*key] // keys with deferred rows and room for them
	loading  []load
	freed    map[string]struct{}
	gates    gates
	bytes    int
	deferred int
	inFlight int
	lost     bool // an outcome is unknown

	unmarked []*Event
	urgent   bool
	marked   []*Event // stored during the read under way, which may still show them in line
}

// Event is a row that the scheduler holds.
type Event struct {
	*event.Row
	// Mark is set once its fate is decided.
	Mark event.Mark
	key  *key
}

// New returns a scheduler that knows nothing of the table.
func New(limits Limits, optional func(routingKey string) bool) *Scheduler {
	s := &Scheduler{
		Retries:  newRetries(),
		limits:   limits,
		optional: optional,
		events:   map[event.Version]*Event{},
		keys:     map[string]*key{},
		freed:    map[string]struct{}{},
	}
	s.Rewind()
	return s
}

// Rewind forgets everything that is neither published nor decided, so that the line is read again from
// its start. Call it after any read or release whose outcome is unknown.
func (s *Scheduler) Rewind() {
	s.unseen = everything()
	s.rewinds++
	s.wantScan, s.skimming, s.reach, s.loading = true, false, 0, nil
	for _, k := range s.keys {
		for _, e := range k.queue {
			s.drop(e)
		}
		k.queue, k.later = nil, nil
		s.tidy(k)
	}
	s.deferred = 0
	s.endRead()
}

// Rewinds counts the calls of Rewind, those that the scheduler makes itself included.
func (s *Scheduler) Rewinds() int { return s.rewinds }

// InFlight is how many events await the broker's answer.
func (s *Scheduler) InFlight() int { return s.inFlight }

// HasRoom reports whether a read would fit. It asks for room for a sizeable one, since many small reads
// cost more than they gain.
func (s *Scheduler) HasRoom() bool {
	return len(s.events)+s.limits.Batch <= s.limits.Events && s.bytes+s.readBytes() <= s.limits.Bytes
}

// TakesMore reports whether there is also room to learn of further rows.
func (s *Scheduler) TakesMore() bool {
	keyless := 0
	if k := s.keys[""]; k != nil {
		keyless = len(k.later)
	}
	return s.HasRoom() && len(s.keys)+keyless < s.limits.Events && s.deferred < s.limits.Deferred
}

func (s *Scheduler) readBytes() int { return s.limits.Bytes / 12 }

// drop forgets an undecided event. The caller takes it off its queue.
func (s *Scheduler) drop(e *Event) {
	s.unload(e)
	delete(s.events, e.Version)
	e.key.events--
}

func (s *Scheduler) unload(e *Event) {
	s.bytes -= e.Size
	e.key.bytes -= e.Size
	e.Content = nil
}

// fifo is a queue that lets go of what it pops.
type fifo[T any] []T

func (q *fifo[T]) push(item T) { *q = append(*q, item) }

func (q *fifo[T]) pop() T {
	var zero T
	item := (*q)[0]
	(*q)[0] = zero
	*q = (*q)[1:]
	return item
}

package shovel

import (
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Ledger settles the deliveries of one channel, with one frame for many where that is safe: a multiple
// ack covers every earlier delivery, those that must stay in the queue included.
type Ledger struct {
	ch amqp.Acknowledger
	// floor is the tag up to which everything is settled, and above holds the settled ones past it.
	floor uint64
	above map[uint64]bool
}

// NewLedger must see every settlement on ch.
func NewLedger(ch amqp.Acknowledger) *Ledger {
	return &Ledger{ch: ch, above: map[uint64]bool{}}
}

// Ack removes the deliveries from their queue. It sorts tags.
func (l *Ledger) Ack(tags []uint64) error {
	return l.settle(tags, l.ch.Ack)
}

// Requeue puts the deliveries back. It sorts tags.
func (l *Ledger) Requeue(tags []uint64) error {
	return l.settle(tags, func(tag uint64, multiple bool) error { return l.ch.Nack(tag, multiple, true) })
}

// Reject makes the broker dead-letter the deliveries. It sorts tags.
func (l *Ledger) Reject(tags []uint64) error {
	return l.settle(tags, func(tag uint64, multiple bool) error { return l.ch.Nack(tag, multiple, false) })
}

func (l *Ledger) settle(tags []uint64, send func(tag uint64, multiple bool) error) error {
	slices.Sort(tags)
	for _, tag := range tags {
		l.above[tag] = true
	}
	for l.above[l.floor+1] {
		l.floor++
		delete(l.above, l.floor)
	}
	covered, _ := slices.BinarySearch(tags, l.floor+1)
	if covered > 0 {
		if err := send(tags[covered-1], true); err != nil {
			return err
		}
	}
	for _, tag := range tags[covered:] {
		if err := send(tag, false); err != nil {
			return err
		}
	}
	return nil
}

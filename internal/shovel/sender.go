// Package shovel moves dead letters from one queue to another. The original is acknowledged only once the
// broker has confirmed the copy, so a crash can duplicate a message but never lose one.
package shovel

import (
	"context"
	"strings"
	"sync"

	"github.com/outbox-relay/relay/publisher"
)

// Message is the copy of a delivery, from Copy or Revive.
type Message = publisher.Message[parcel]

type parcel struct {
	tag     uint64
	results chan<- publisher.Result[parcel]
}

// Sender publishes batches of copies. It is safe for concurrent use, and done when its connection is lost.
type Sender struct {
	*publisher.Publisher[parcel]
	// strangers holds the user ids that the broker has refused. Each refusal costs a channel.
	strangers sync.Map
}

// Open connects.
func Open(ctx context.Context, broker *publisher.Broker) (*Sender, error) {
	p, err := publisher.Open(ctx, broker, publisher.Options{}, func(results []publisher.Result[parcel]) {
		for _, r := range results {
			r.Message.Ref.results <- r // It has room for its whole batch.
		}
	})
	if err != nil {
		return nil, err
	}
	return &Sender{Publisher: p}, nil
}

// Batch is copies under way. The zero value is an empty one.
type Batch struct {
	sender  *Sender
	size    int
	results chan publisher.Result[parcel]
}

// Failure is a copy that did not arrive, or is not known to have.
type Failure struct {
	Tag     uint64
	ID      string
	Outcome publisher.Outcome
	Reason  string
}

// Send publishes messages in order, and returns at once.
func (s *Sender) Send(messages []*Message) Batch {
	results := make(chan publisher.Result[parcel], len(messages))
	for _, m := range messages {
		m.Ref.results = results
		if _, refused := s.strangers.Load(m.UserId); refused {
			disown(m)
		}
	}
	s.Publish(messages...)
	return Batch{sender: s, size: len(messages), results: results}
}

// Wait returns the delivery tags whose copies were confirmed, and the failures. It ends when the broker has
// answered for all, or the sender is done. Call it once.
func (b Batch) Wait() (confirmed []uint64, failures []Failure) {
	for len(confirmed)+len(failures) < b.size {
		r := <-b.results
		switch m := r.Message; {
		case r.Outcome == publisher.Confirmed:
			confirmed = append(confirmed, m.Ref.tag)
		case r.Outcome != publisher.Unknown && m.UserId != "" && strings.Contains(r.Reason, "user_id property"):
			b.sender.strangers.Store(m.UserId, true)
			disown(m)
			b.sender.Publish(m)
		default:
			failures = append(failures, Failure{m.Ref.tag, m.MessageId, r.Outcome, r.Reason})
		}
	}
	return confirmed, failures
}

// disown moves the user id to a header. Only a user tagged impersonator may publish under another's.
func disown(m *Message) {
	m.Headers[UserHeader], m.UserId = m.UserId, ""
}

package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/shovel"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

// linger is how long a message waits for others to share its disk write.
const linger = time.Millisecond

// line serves one work queue, on a channel of its own, so that trouble with one queue holds up no other.
type line struct {
	queue    topology.Queue
	prefetch int
	conn     *publisher.Conn
	sender   *shovel.Sender
	keeper   *topology.Keeper
	log      *zap.Logger
}

func (l *line) run(ctx context.Context) {
	again := false
	persist(ctx, l.log, "a queue's retries are held up", func(working func()) error {
		if again { // The likely cause is a helper that someone deleted.
			if err := l.keeper.Prepare(ctx); err != nil {
				return err
			}
		}
		again = true
		return l.serve(ctx, working)
	})
}

// serve moves messages until that fails. Closing the channel puts back what it still holds.
func (l *line) serve(ctx context.Context, working func()) error {
	ch, err := l.conn.Channel()
	if err != nil {
		return err
	}
	defer func() { _ = ch.Close() }()
	if err := ch.Qos(l.prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(topology.Rejected(l.queue.Name), "", false, false, false, false, nil)
	if err != nil {
		return l.unlessRetired(ctx, err)
	}
	ledger := shovel.NewLedger(ch)
	for ctx.Err() == nil {
		select {
		case first, open := <-deliveries:
			if !open {
				return errors.New("the broker ended the subscription")
			}
			if err := l.move(l.gather(&first, deliveries), ledger); err != nil {
				return err
			}
			working()
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// unlessRetired idles if the helper queue of a queue that no longer retries has been deleted, as it may be.
func (l *line) unlessRetired(ctx context.Context, err error) error {
	if answer, ok := errors.AsType[*amqp.Error](err); ok && answer.Code == amqp.NotFound && len(l.queue.Retry) == 0 {
		<-ctx.Done()
	}
	return err
}

// gather returns the next step of first, and of the deliveries right behind it.
func (l *line) gather(first *amqp.Delivery, deliveries <-chan amqp.Delivery) []*shovel.Message {
	messages := []*shovel.Message{nextStep(l.queue, first)}
	for deadline := time.After(linger); len(messages) < l.prefetch; {
		select {
		case d, open := <-deliveries:
			if !open {
				return messages
			}
			messages = append(messages, nextStep(l.queue, &d))
		case <-deadline:
			return messages
		}
	}
	return messages
}

func (l *line) move(messages []*shovel.Message, ledger *shovel.Ledger) error {
	confirmed, failures := l.sender.Send(messages).Wait()
	var unfit []uint64
	var refused error
	for _, f := range failures {
		if f.Outcome == publisher.Rejected {
			// The broker can still dead-letter what nobody can publish, and from here that leads to the DLQ.
			l.log.Warn("a message goes to the DLQ without its retries", zap.String("id", f.ID), zap.String("reason", f.Reason))
			unfit = append(unfit, f.Tag)
		} else {
			refused = fmt.Errorf("move message %q: %s", f.ID, f.Reason)
		}
	}
	return errors.Join(ledger.Ack(confirmed), ledger.Reject(unfit), refused)
}

// nextStep addresses a dead letter of queue to its next delay, or else to the DLQ.
func nextStep(queue topology.Queue, d *amqp.Delivery) *shovel.Message {
	death := shovel.DeathOf(d, queue.Name)
	if death.Reason != shovel.ReasonRejected || death.Attempt > len(queue.Retry) {
		return shovel.Copy(d, topology.DLQ(queue.Name))
	}
	m := shovel.Revive(d, death, topology.Delay(queue.Name, queue.Retry[death.Attempt-1]))
	m.Headers[shovel.AttemptHeader] = int64(death.Attempt + 1)
	return m
}

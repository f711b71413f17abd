package rig

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"uuid"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/bench/workload"
)

// declareQueues gives each queue the events whose type is its name.
func (s *Site) declareQueues() error {
	for _, name := range s.queues {
		_, err := s.AMQP.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
		if err = errors.Join(err, s.AMQP.QueueBind(name, name, workload.Exchange, false, nil)); err != nil {
			return err
		}
	}
	return nil
}

// ExpectCount checks how many messages the queues hold, which is quicker than reading them, and empties them.
func (s *Site) ExpectCount(want int) error {
	got := 0
	for _, name := range s.queues {
		count, err := s.AMQP.QueueDelete(name, false, false, false)
		if err != nil {
			return err
		}
		got += count
	}
	if got != want {
		return fmt.Errorf("%d messages arrived, not %d", got, want)
	}
	return s.declareQueues()
}

// Expect reads the queues to their end. They must hold each event once with its payload, each key in order,
// and nothing else.
func (s *Site) Expect(events []workload.Event) error {
	missing := make(map[uuid.UUID]int, len(events))
	for n, e := range events {
		missing[e.ID] = n
	}
	for _, name := range s.queues {
		newest := map[string]int{}
		err := s.read(name, func(d amqp.Delivery) error {
			id, _ := uuid.Parse(d.MessageId)
			n, expected := missing[id]
			switch {
			case !expected:
				return fmt.Errorf("message %q is unknown or came twice", d.MessageId)
			case !bytes.Contains(d.Body, events[n].Payload):
				return fmt.Errorf("event %s lacks its payload", id)
			case events[n].Key != "" && n < newest[events[n].Key]:
				return fmt.Errorf("event %s came out of order", id)
			}
			newest[events[n].Key] = n
			delete(missing, id)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%d of %d events did not arrive", len(missing), len(events))
	}
	return nil
}

func (s *Site) read(queue string, each func(amqp.Delivery) error) error {
	state, err := s.AMQP.QueueDeclarePassive(queue, true, false, false, false, nil)
	if err != nil {
		return err
	}
	return s.Consume(queue, state.Messages, each)
}

// Consume hands count messages to each. It must be the only user of s.AMQP meanwhile.
func (s *Site) Consume(queue string, count int, each func(amqp.Delivery) error) (err error) {
	deliveries, err := s.AMQP.Consume(queue, "bench", true, false, false, false, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.AMQP.Cancel("bench", false)) }()
	silence := time.NewTimer(0)
	defer silence.Stop()
	for n := range count {
		silence.Reset(30 * time.Second)
		select {
		case d := <-deliveries:
			if err := each(d); err != nil {
				return err
			}
		case <-silence.C:
			return fmt.Errorf("%d messages arrived, not %d", n, count)
		}
	}
	return nil
}

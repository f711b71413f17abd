package topology

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/publisher"
)

// Depth is what AMQP tells of a queue.
type Depth struct {
	Exists bool `json:"exists"`
	// Messages counts those that are ready, not those that a consumer holds unacknowledged.
	Messages  int `json:"messages"`
	Consumers int `json:"consumers"`
}

// Depths looks up queues by name, on one short-lived connection. A missing queue is no error.
func Depths(ctx context.Context, broker *publisher.Broker, queues ...string) (map[string]Depth, error) {
	s := &session{broker: broker}
	defer s.close()
	depths := make(map[string]Depth, len(queues))
	for _, name := range queues {
		depth, err := s.depth(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("look up queue %q: %w", name, err)
		}
		depths[name] = depth
	}
	return depths, nil
}

// QueueNames lists every queue of the plan, helpers included.
func (p *Plan) QueueNames() []string {
	names := make([]string, len(p.Queues))
	for i, q := range p.Queues {
		names[i] = q.Name
	}
	return names
}

// Retrying returns the work queues that have a retry list, or still have the helper queue of an earlier one.
func (p *Plan) Retrying(ctx context.Context, broker *publisher.Broker) ([]Queue, error) {
	s := &session{broker: broker}
	defer s.close()
	var queues []Queue
	for _, q := range p.WithDLQ() {
		retrying := len(q.Retry) > 0
		if !retrying {
			var err error
			if retrying, err = q.onceRetried(ctx, s); err != nil {
				return nil, err
			}
		}
		if retrying {
			queues = append(queues, q)
		}
	}
	return queues, nil
}

// onceRetried counts a helper queue that the user may not see as absent.
func (q Queue) onceRetried(ctx context.Context, s *session) (bool, error) {
	depth, err := s.depth(ctx, Rejected(q.Name))
	if refusedWith(err, amqp.AccessRefused) || refusedWith(err, amqp.ResourceLocked) {
		return false, nil
	}
	return depth.Exists, err
}

func (s *session) depth(ctx context.Context, queue string) (depth Depth, err error) {
	if queue == "" || len(queue) > maxNameBytes {
		return Depth{}, nil // AMQP would read either as the name of another queue.
	}
	err = s.call(ctx, func(ch *amqp.Channel) error {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		depth = Depth{Exists: err == nil, Messages: q.Messages, Consumers: q.Consumers}
		return err
	})
	if refusedWith(err, amqp.NotFound) {
		return depth, nil
	}
	return depth, err
}

package topology

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/publisher"
)

// EnsureReturn makes sure that the exchange Return(queue) exists and leads to queue, which may be any
// existing queue, and returns its name. Publish to it as mandatory.
func EnsureReturn(ctx context.Context, broker *publisher.Broker, queue string) (string, error) {
	s := &session{broker: broker}
	defer s.close()
	depth, err := s.depth(ctx, queue)
	if err != nil {
		return "", fmt.Errorf("look up queue %q: %w", queue, err)
	}
	if !depth.Exists {
		return "", fmt.Errorf("there is no queue %q; check the name, and the vhost in RELAY_AMQP_URL", queue)
	}
	name := Return(queue)
	if err := (Exchange{Name: name, Type: Fanout}).declare(ctx, s); err != nil {
		return "", fmt.Errorf("declare exchange %q: %w", name, err)
	}
	// A user who may not bind can still use a binding that is there, and gets a return if it is not.
	err = Binding{Source: name, Destination: queue, DestinationType: ToQueue}.declare(ctx, s)
	if err != nil && !refusedWith(err, amqp.AccessRefused) {
		return "", fmt.Errorf("bind queue %q to exchange %q: %w", queue, name, err)
	}
	return name, nil
}

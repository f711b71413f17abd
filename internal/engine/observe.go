package engine

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/publisher"
)

// State is the engine's view of itself and of its two servers.
type State struct {
	// Active is true while this relay holds the lease and delivers.
	Active bool
	// Listening is true while LISTEN can wake the relay.
	Listening bool
	// Database and Broker are nil while that server is usable, and otherwise say why it is not.
	Database error
	Broker   error
	// Blocked is the broker's reason while an alarm blocks publishing.
	Blocked string
	// Wedged is true when the engine's loop has stopped turning, which only a restart mends.
	Wedged bool
}

// Observer hears of each answer from the broker, on the delivery path: it must be quick.
type Observer interface {
	// Published gives the outcome of one publish, and for a confirm the time since the event was written or,
	// for a delayed event, fell due.
	Published(outcome publisher.Outcome, latency time.Duration)
}

// Tracer wraps each publish in a span.
type Tracer interface {
	// StartPublish may change the message's headers. The engine calls end once.
	StartPublish(exchange, routingKey string, message *amqp.Publishing) (end func(outcome publisher.Outcome, reason string))
}

// Package publisher publishes to RabbitMQ with confirms and the mandatory flag, and reports exactly one
// outcome for each message. When the broker closes a channel it finds the one message at fault and sends
// the others again.
package publisher

import amqp "github.com/rabbitmq/amqp091-go"

// Message is something to publish. It belongs to the publisher until its result is reported.
type Message[T any] struct {
	Exchange   string
	RoutingKey string
	amqp.Publishing
	// AnyOrder lets the message take any connection. The others share one, and so arrive in the order
	// given unless the broker refuses some of them.
	AnyOrder bool
	// Ref is the caller's own.
	Ref T
}

// Outcome is what became of a message.
type Outcome uint8

// The outcomes. Only Confirmed means that the broker has taken responsibility.
const (
	// Unknown means that the connection was lost: the message may or may not have arrived.
	Unknown Outcome = iota
	// Confirmed means that every queue it was routed to, and at least one, has it.
	Confirmed
	// Returned means that no queue was bound.
	Returned
	// Nacked means that a queue did not take it, as when it is full. Other queues may have it.
	Nacked
	// Refused means that the broker will not take it until someone changes the broker, as when the
	// exchange or a permission is missing.
	Refused
	// Rejected means that the message itself is unacceptable.
	Rejected
)

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	return [...]string{"unknown", "confirmed", "returned", "nacked", "refused", "rejected"}[o]
}

// Result is a message's outcome.
type Result[T any] struct {
	Message *Message[T]
	Outcome Outcome
	// Reason explains every outcome but Confirmed.
	Reason string
}

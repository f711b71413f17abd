package outbox

import (
	"encoding/json"
	"time"
	"uuid"
)

// Event is one row of the outbox. It needs Type, and exactly one of Payload and PayloadBytes.
type Event struct {
	// ID becomes the message id, and is generated if zero. While a row is kept, enqueuing its ID, Type and
	// Key again does nothing, and its ID with another Type or Key is a unique violation.
	ID uuid.UUID
	// Type names what happened, such as "order.created". It is also the default routing key.
	Type string
	// Key orders events: those that share one are first delivered in the order enqueued.
	Key string

	// Payload is a JSON body, delivered byte for byte.
	Payload json.RawMessage
	// PayloadBytes is any other body. An empty slice that is not nil is an empty body.
	PayloadBytes []byte
	// ContentType defaults to application/json, or application/octet-stream for PayloadBytes.
	ContentType string
	// Headers holds values that encoding/json can marshal. Enqueue adds the context's trace to a copy,
	// unless there is a "traceparent" already.
	Headers map[string]any

	// Exchange replaces the relay's RELAY_EXCHANGE. new("") is the broker's default exchange.
	Exchange *string
	// RoutingKey replaces Type as the routing key.
	RoutingKey *string

	// CorrelationID ties a reply to its request.
	CorrelationID string
	// ReplyTo names the queue that a reply should go to.
	ReplyTo string
	// Priority counts in queues that have priorities.
	Priority uint8
	// TTL limits how long the message may wait in a queue, rounded up to a millisecond. Zero is no limit.
	TTL time.Duration
	// DeliverAt holds the event back until then, by the database's clock.
	DeliverAt time.Time
	// CreatedAt becomes the message's timestamp. It defaults to the database's clock.
	CreatedAt time.Time
}

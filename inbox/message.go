package inbox

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.opentelemetry.io/otel/propagation"
)

const (
	keyHeader     = "outbox-key"
	attemptHeader = "outbox-attempt"
)

// Message is an event as a Handler gets it.
type Message struct {
	// ID is the same on every duplicate.
	ID   string
	Type string
	// Key is the ordering key, or empty.
	Key         string
	Body        []byte
	ContentType string
	Headers     amqp.Table
	RoutingKey  string
	// Source is the producer's RELAY_SOURCE.
	Source        string
	CorrelationID string
	ReplyTo       string
	Priority      uint8
	// CreatedAt is when the event was written, to the second.
	CreatedAt time.Time
	// Attempt is 1, and one more after each of the queue's delayed retries.
	Attempt int
}

func newMessage(d *amqp.Delivery) Message {
	attempt, _ := d.Headers[attemptHeader].(int64)
	return Message{
		ID: d.MessageId, Type: d.Type, Key: headers(d.Headers).Get(keyHeader), Body: d.Body,
		ContentType: d.ContentType, Headers: d.Headers, RoutingKey: d.RoutingKey, Source: d.AppId,
		CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo, Priority: d.Priority, CreatedAt: d.Timestamp,
		Attempt: max(1, int(attempt)),
	}
}

// isName reports whether both AMQP and PostgreSQL can hold s as a name.
func isName(s string) bool {
	return s != "" && len(s) <= 255 && utf8.ValidString(s) && !strings.ContainsRune(s, 0)
}

func withTrace(ctx context.Context, m Message) context.Context {
	return propagation.TraceContext{}.Extract(ctx, headers(m.Headers))
}

// headers is a propagation.TextMapCarrier.
type headers amqp.Table

func (h headers) Get(name string) string {
	value, _ := h[name].(string)
	return value
}

func (h headers) Set(name, value string) { h[name] = value }

func (h headers) Keys() []string { return slices.Collect(maps.Keys(h)) }

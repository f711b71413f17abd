// Package message turns a row of the outbox into an AMQP message.
package message

import (
	"cmp"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/internal/config"
	"github.com/outbox-relay/relay/internal/event"
)

// The headers that the relay adds. They replace a writer's headers of the same names.
const (
	HeaderKey = "outbox-key"
	HeaderSeq = "outbox-seq"
)

const jsonType = "application/json"

// Builder builds messages. It is safe for concurrent use.
type Builder struct {
	format    config.Format
	source    string
	sourceURI []byte // as a JSON string
}

// NewBuilder returns a Builder for messages from source.
func NewBuilder(format config.Format, source string) Builder {
	return Builder{format: format, source: source, sourceURI: appendString(nil, uriReference(source))}
}

// Copies reports whether a message's body is independent of the row's payload.
func (b Builder) Copies() bool { return b.format != config.FormatRaw }

// Build returns the message for a loaded row, or why there can be none.
func (b Builder) Build(row *event.Row) (amqp.Publishing, error) {
	c := row.Content
	headers, err := table(c.Headers)
	if err != nil {
		return amqp.Publishing{}, err
	}
	headers[HeaderSeq] = row.Seq
	if delete(headers, HeaderKey); row.Key != "" {
		headers[HeaderKey] = row.Key
	}
	m := amqp.Publishing{
		MessageId:     row.ID.String(),
		Type:          c.Type,
		AppId:         b.source,
		DeliveryMode:  amqp.Persistent,
		Headers:       headers,
		CorrelationId: c.CorrelationID,
		ReplyTo:       c.ReplyTo,
		Priority:      c.Priority,
	}
	if c.CreatedAt.Unix() >= 0 { // An AMQP timestamp is unsigned.
		m.Timestamp = c.CreatedAt
	}
	if c.TTLMillis != nil {
		m.Expiration = strconv.FormatInt(*c.TTLMillis, 10)
	}
	switch b.format {
	case config.FormatEnvelope:
		m.ContentType, m.Body = jsonType, envelope(m.MessageId, c)
	case config.FormatCloudEvents:
		m.ContentType, m.Body = "application/cloudevents+json", b.cloudEvent(m.MessageId, row)
	case config.FormatRaw:
		m.ContentType, m.Body = contentType(c), c.Payload
	}
	return m, nil
}

func contentType(c *event.Content) string {
	if c.Binary {
		return cmp.Or(c.ContentType, "application/octet-stream")
	}
	return cmp.Or(c.ContentType, jsonType)
}

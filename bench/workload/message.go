package workload

import (
	"fmt"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// Exchange is the relay's default exchange, which the peers use too.
	Exchange = "events"
	// Source is the app_id of every message.
	Source = "bench"
)

// Message is the event as the relay sends it in a format, so that peers give the broker the same work.
// Its routing key is its Type.
func (e Event) Message(seq int64, format string) amqp.Publishing {
	headers := make(amqp.Table, len(e.Headers)+2)
	maps.Copy(headers, e.Headers)
	headers["outbox-seq"] = seq
	if e.Key != "" {
		headers["outbox-key"] = e.Key
	}
	contentType, body := e.body(format)
	return amqp.Publishing{
		MessageId:    e.ID.String(),
		Type:         e.Type,
		AppId:        Source,
		Timestamp:    e.Created,
		DeliveryMode: amqp.Persistent,
		ContentType:  contentType,
		Headers:      headers,
		Body:         body,
	}
}

func (e Event) body(format string) (contentType string, body []byte) {
	switch format {
	case "envelope":
		return "application/json", fmt.Appendf(nil, `{"id":"%s","type":%q,"occurredAt":%q,"data":%s}`,
			e.ID, e.Type, e.Created.UTC().Format(time.RFC3339Nano), e.Payload)
	case "cloudevents":
		return "application/cloudevents+json", fmt.Appendf(nil,
			`{"specversion":"1.0","id":"%s","source":%q,"type":%q,"time":%q,"partitionkey":%q,`+
				`"datacontenttype":"application/json","data":%s}`,
			e.ID, Source, e.Type, e.Created.UTC().Format(time.RFC3339Nano), e.Key, e.Payload)
	default:
		return "application/json", e.Payload
	}
}

// Messages builds the message of each event.
func Messages(events []Event, format string) []amqp.Publishing {
	messages := make([]amqp.Publishing, len(events))
	for n, e := range events {
		messages[n] = e.Message(int64(n+1), format)
	}
	return messages
}

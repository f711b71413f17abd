package shovel

import (
	"maps"
	"math"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/internal/topology"
)

// The headers that a moved message can gain. They are part of the documented interface.
const (
	// AttemptHeader numbers the tries: it is absent on the first, and 2 on the first retry.
	AttemptHeader = "outbox-attempt"
	// ExchangeHeader is the exchange that the message was first published to.
	ExchangeHeader = "outbox-exchange"
	// UserHeader holds a user_id property that the broker would not let the relay's own user repeat.
	UserHeader = "outbox-user-id"
)

// ReasonRejected is the Reason of a message that a consumer rejected without requeue.
const ReasonRejected = "rejected"

// Death is how a message left a work queue. Reason is empty if the broker did not dead-letter it from there.
type Death struct {
	// Reason is rejected, expired, maxlen or delivery_limit.
	Reason string
	Time   time.Time
	// Exchange is the one that it was first published to.
	Exchange string
	// Attempt is the try on which it died, from 1.
	Attempt int
}

// DeathOf reads the broker's latest record of d leaving queue.
func DeathOf(d *amqp.Delivery, queue string) Death {
	death := Death{Attempt: 1}
	records, _ := d.Headers["x-death"].([]any)
	for _, item := range records {
		if record, _ := item.(amqp.Table); record["queue"] == queue {
			death.Reason, _ = record["reason"].(string)
			death.Time, _ = record["time"].(time.Time)
			death.Exchange, _ = record["exchange"].(string)
			break
		}
	}
	// Consumers copy headers into the messages that they publish. Ours count only on one that we sent back.
	if death.Exchange == topology.Return(queue) {
		if attempt, ok := d.Headers[AttemptHeader].(int64); ok && attempt > 0 && attempt < math.MaxInt32 {
			death.Attempt = int(attempt)
		}
		if exchange, ok := d.Headers[ExchangeHeader].(string); ok {
			death.Exchange = exchange
		}
	}
	return death
}

// Copy returns d as a message for exchange, with its routing key and properties but for its expiration.
func Copy(d *amqp.Delivery, exchange string) *Message {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	// These describe the queue that d came from.
	delete(headers, "x-delivery-count")
	delete(headers, "x-acquired-count")
	return &Message{
		Exchange:   exchange,
		RoutingKey: d.RoutingKey,
		Ref:        parcel{tag: d.DeliveryTag},
		Publishing: amqp.Publishing{
			Headers: headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
			Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, MessageId: d.MessageId,
			Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
		},
	}
}

// Revive is Copy for a message that gets another try. The broker's records of its deaths are left out:
// from those, 3.x would take the way back for a dead-letter cycle and drop it.
func Revive(d *amqp.Delivery, death Death, exchange string) *Message {
	m := Copy(d, exchange)
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool {
		return name == "x-death" || name == AttemptHeader || strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
	})
	if death.Reason != "" {
		m.Headers[ExchangeHeader] = death.Exchange
	}
	return m
}

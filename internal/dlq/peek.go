package dlq

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/internal/shovel"
	"github.com/outbox-relay/relay/publisher"
)

// Letter is a dead message.
type Letter struct {
	ID         string `json:"id"`
	Type       string `json:"type"`
	Exchange   string `json:"exchange"`
	RoutingKey string `json:"routing_key"`
	// Reason is rejected, expired, maxlen or delivery_limit, or unknown for a message that was put there.
	Reason      string     `json:"reason"`
	DiedAt      time.Time  `json:"died_at,omitzero"`
	Attempts    int        `json:"attempts"`
	ContentType string     `json:"content_type"`
	Headers     amqp.Table `json:"headers"`
	// Size is that of the whole body, in bytes.
	Size int `json:"size"`
	// Body holds text, and Binary (base64 in JSON) anything else.
	Body      string `json:"body,omitempty"`
	Binary    []byte `json:"body_base64,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Peek returns the selected messages of queue's DLQ, and leaves them all there. Bodies are cut to maxBody
// bytes if that is positive.
func Peek(ctx context.Context, broker *publisher.Broker, queue string, selection Selection, maxBody int) ([]Letter, error) {
	r, err := openReader(ctx, broker, queue)
	if err != nil {
		return nil, err
	}
	defer r.close()
	letters := []Letter{}
	for p := selection.from(r); ; {
		picked, more, err := p.pick(ctx)
		if err != nil || !more {
			return letters, err
		}
		for _, d := range picked {
			r.keep(d.DeliveryTag)
			letters = append(letters, letterOf(d, queue, maxBody))
		}
	}
}

func letterOf(d *amqp.Delivery, queue string, maxBody int) Letter {
	death := shovel.DeathOf(d, queue)
	if death.Reason == "" {
		death.Reason = "unknown"
	}
	letter := Letter{
		ID: d.MessageId, Type: d.Type, Exchange: death.Exchange, RoutingKey: d.RoutingKey,
		Reason: death.Reason, DiedAt: death.Time.UTC(), Attempts: death.Attempt,
		ContentType: d.ContentType, Headers: shovel.Copy(d, "").Headers, Size: len(d.Body),
	}
	spellOut(letter.Headers)
	body := d.Body
	if letter.Truncated = maxBody > 0 && len(body) > maxBody; letter.Truncated {
		body = body[:maxBody]
	}
	if utf8.Valid(d.Body) {
		letter.Body = string(bytes.ToValidUTF8(body, nil)) // The cut may have split a character.
	} else {
		letter.Binary = bytes.Clone(body)
	}
	return letter
}

// spellOut replaces, in place, the header values that JSON cannot carry with text.
func spellOut(value any) any {
	switch v := value.(type) {
	case amqp.Table:
		for name, item := range v {
			v[name] = spellOut(item)
		}
	case []any:
		for i, item := range v {
			v[i] = spellOut(item)
		}
	case float32:
		return spellOut(float64(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	case time.Time:
		return v.UTC().Format(time.RFC3339) // The encoder refuses a year past 9999.
	}
	return value
}

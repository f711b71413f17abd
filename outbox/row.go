package outbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode/utf8"
	"uuid"

	"go.opentelemetry.io/otel/propagation"
)

// row is an Event as the database takes it. A zero field is NULL.
type row struct {
	Type          string    `json:"type"`
	Payload       string    `json:"payload,omitzero"`
	Key           string    `json:"key,omitzero"`
	ID            uuid.UUID `json:"id"`
	PayloadBytes  []byte    `json:"payload_bytes,omitzero"`
	ContentType   string    `json:"content_type,omitzero"`
	Headers       string    `json:"headers,omitzero"`
	Exchange      *string   `json:"exchange,omitzero"`
	RoutingKey    *string   `json:"routing_key,omitzero"`
	CorrelationID string    `json:"correlation_id,omitzero"`
	ReplyTo       string    `json:"reply_to,omitzero"`
	Priority      int64     `json:"priority,omitzero"`
	TTLMillis     int64     `json:"ttl_ms,omitzero"`
	DeliverAt     time.Time `json:"deliver_at,omitzero"`
	CreatedAt     time.Time `json:"created_at,omitzero"`
}

func newRow(e Event, trace propagation.MapCarrier) (r row, err error) {
	if (len(e.Payload) == 0) == (e.PayloadBytes == nil) {
		return r, errors.New("set exactly one of Payload and PayloadBytes")
	}
	if e.TTL < 0 {
		return r, errors.New("TTL must not be negative")
	}
	r = row{
		Type: e.Type, Payload: string(e.Payload), Key: e.Key, ID: e.ID, PayloadBytes: e.PayloadBytes,
		ContentType: e.ContentType, Exchange: e.Exchange, RoutingKey: e.RoutingKey,
		CorrelationID: e.CorrelationID, ReplyTo: e.ReplyTo, Priority: int64(e.Priority),
		TTLMillis: e.TTL.Milliseconds(), DeliverAt: e.DeliverAt.UTC(), CreatedAt: e.CreatedAt.UTC(),
	}
	if e.TTL%time.Millisecond != 0 {
		r.TTLMillis++
	}
	if r.Headers, err = encodeHeaders(e.Headers, trace); err != nil {
		return r, fmt.Errorf("encode Headers: %w", err)
	}
	if r.ID == uuid.Nil() {
		r.ID = uuid.NewV7()
	}
	return r, r.checkText()
}

// checkText refuses what PostgreSQL would refuse, before encoding/json can quietly replace it.
// The table checks everything else.
func (r *row) checkText() error {
	for _, field := range [...]struct {
		name string
		text *string
	}{
		{"Type", &r.Type}, {"Key", &r.Key}, {"Payload", &r.Payload}, {"ContentType", &r.ContentType},
		{"Exchange", r.Exchange}, {"RoutingKey", r.RoutingKey}, {"CorrelationID", &r.CorrelationID}, {"ReplyTo", &r.ReplyTo},
	} {
		if field.text != nil && (!utf8.ValidString(*field.text) || strings.ContainsRune(*field.text, 0)) {
			return fmt.Errorf("%s must be UTF-8 text with no NUL; binary data belongs in PayloadBytes", field.name)
		}
	}
	return nil
}

// parameters has the common fields first, and an untyped nil for each one that is not set.
func (r *row) parameters() []any {
	var bytes any // Drivers disagree on whether a nil slice is NULL.
	if r.PayloadBytes != nil {
		bytes = r.PayloadBytes
	}
	return []any{
		r.Type, orNull(r.Payload), orNull(r.Key), r.ID.String(), orNull(r.Headers),
		bytes, orNull(r.ContentType), orNull(r.Exchange), orNull(r.RoutingKey), orNull(r.CorrelationID), orNull(r.ReplyTo),
		orNull(r.Priority), orNull(r.TTLMillis), orNull(r.DeliverAt), orNull(r.CreatedAt),
	}
}

func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// traceHeaders holds the W3C headers of the context's span, and is empty without one.
func traceHeaders(ctx context.Context) propagation.MapCarrier {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	return headers
}

func encodeHeaders(headers map[string]any, trace propagation.MapCarrier) (string, error) {
	if _, traced := headers["traceparent"]; !traced && len(trace) > 0 {
		merged := make(map[string]any, len(headers)+len(trace))
		maps.Copy(merged, headers)
		for name, value := range trace {
			merged[name] = value
		}
		headers = merged
	}
	if len(headers) == 0 {
		return "", nil
	}
	encoded, err := json.Marshal(headers)
	return string(encoded), err
}

package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/internal/event"
)

// ErrNoEvent means that no row has the id.
var ErrNoEvent = errors.New("no such event")

// Summary is a row without its content. A time is nil where it is NULL or beyond what JSON can carry.
type Summary struct {
	ID          uuid.UUID    `json:"id"`
	Seq         int64        `json:"seq"`
	Type        string       `json:"type"`
	Key         string       `json:"key"`
	Status      event.Status `json:"status"`
	WaitsFor    event.Wait   `json:"waits_for,omitempty"`
	Attempts    int          `json:"attempts"`
	LastError   string       `json:"last_error,omitempty"`
	PayloadSize int          `json:"payload_size"`
	CreatedAt   *time.Time   `json:"created_at"`
	DeliverAt   *time.Time   `json:"deliver_at,omitempty"`
	RetryAt     *time.Time   `json:"retry_at,omitempty"`
	SentAt      *time.Time   `json:"sent_at,omitempty"`
	DiscardedAt *time.Time   `json:"discarded_at,omitempty"`
}

var summaryColumns = `id, seq, type, coalesce(key, ''), status, coalesce(waits_for, ''), attempts, coalesce(last_error, ''), payload_size` +
	printableTimes("created_at", "deliver_at", "retry_at", "sent_at", "discarded_at")

func printableTimes(columns ...string) (sql string) {
	for _, column := range columns {
		sql += fmt.Sprintf(`, CASE WHEN %[1]s BETWEEN '0001-01-02' AND '9999-12-30' THEN %[1]s END`, column)
	}
	return sql
}

// Detail is a whole row.
type Detail struct {
	Summary
	// Exchange and RoutingKey are nil where the default applies.
	Exchange      *string         `json:"exchange"`
	RoutingKey    *string         `json:"routing_key"`
	ContentType   string          `json:"content_type"`
	CorrelationID string          `json:"correlation_id,omitempty"`
	ReplyTo       string          `json:"reply_to,omitempty"`
	Priority      *int            `json:"priority,omitempty"`
	TTLMillis     *int64          `json:"ttl_ms,omitempty"`
	Headers       json.RawMessage `json:"headers,omitempty"`
	// ReplayExchange takes the place of Exchange until a replay to one queue has been sent.
	ReplayExchange string `json:"replay_exchange,omitempty"`
	// HeldBy is the event that this one waits behind.
	HeldBy *uuid.UUID `json:"held_by,omitempty"`
	// Payload is text rather than JSON, so that it keeps its exact bytes.
	Payload      *string `json:"payload,omitempty"`
	PayloadBytes []byte  `json:"payload_bytes,omitempty"`
	// Truncated is true if the payload was cut short, or the headers were left out.
	Truncated bool `json:"truncated,omitempty"`
}

const detailColumns = `, exchange, routing_key,
	coalesce(content_type, CASE WHEN payload IS NULL THEN 'application/octet-stream' ELSE 'application/json' END),
	coalesce(correlation_id, ''), coalesce(reply_to, ''), priority, ttl_ms,
	CASE WHEN headers_size <= $2 THEN headers END, coalesce(replay_exchange, ''),
	(SELECT id FROM "outbox".events WHERE key = e.key AND seq < e.seq AND e.status = 'pending' AND ` + isHolding + `
		ORDER BY key, seq LIMIT 1),
	substring(payload::text FOR $2), substring(payload_bytes FOR $2),
	greatest(length(payload::text), length(payload_bytes), headers_size) > $2
FROM "outbox".events e WHERE id = $1`

// Inspect returns one row, with at most limit characters or bytes of its payload.
func (s *Store) Inspect(ctx context.Context, id uuid.UUID, limit int32) (Detail, error) {
	var found []Detail
	err := s.onIndexes(ctx, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, s.sql(`SELECT `+summaryColumns+detailColumns), id, limit) // CollectRows returns the error.
		found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Detail])
		return err
	})
	if err == nil && len(found) == 0 {
		err = ErrNoEvent
	}
	if err != nil {
		return Detail{}, fmt.Errorf("read event %s: %w", id, err)
	}
	return found[0], nil
}

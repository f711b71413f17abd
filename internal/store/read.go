package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/internal/event"
)

// maxHeaderBytes is more JSON than could ever fit in a header frame.
const maxHeaderBytes = 1 << 20

// These conditions match the partial indexes of the same names.
const (
	inLine     = `waits_for IS NULL AND status IN ('pending', 'unrouted')`
	isHolding  = `key <> '' AND (status = 'failed' OR (status = 'pending' AND waits_for IN ('retry', 'predecessor')))`
	isUnrouted = `key <> '' AND status = 'unrouted' AND waits_for = 'retry'`
)

// waitsAs leads the index events_stuck.
const waitsAs = `CASE status WHEN 'pending' THEN waits_for ELSE status END`

// rowColumns is what decodeRow reads. It leaves out the content if the payload is over $1, the headers
// are over $2, or the two together are over $3.
const rowColumns = `
    id, revision, seq, key, payload_size, headers_size, attempts, retry_at IS NOT NULL, status = 'unrouted',
    created_at, deliver_at, type, content_type, coalesce(replay_exchange, exchange), routing_key,
    correlation_id, reply_to, priority, ttl_ms,
    CASE WHEN ` + fits + ` THEN payload END, CASE WHEN ` + fits + ` THEN payload_bytes END, CASE WHEN ` + fits + ` THEN headers END`

const fits = `payload_size <= $1 AND coalesce(headers_size, 0) <= least($2, $3::integer - payload_size)`

// The lateral join visits the ranges in order and stops at the limit. An outer ORDER BY would read
// every range to its own limit first.
const scanLine = `
SELECT e.* FROM unnest($4::bigint[], $5::bigint[]) AS r (lo, hi), LATERAL (
    SELECT ` + rowColumns + ` FROM "outbox".events
    WHERE seq BETWEEN r.lo AND r.hi AND ` + inLine + ` ORDER BY seq LIMIT $6
) AS e LIMIT $6`

const loadLine = `SELECT ` + rowColumns + ` FROM "outbox".events WHERE seq = ANY ($4) AND ` + inLine + ` ORDER BY seq`

const readHead = `SELECT coalesce((SELECT seq FROM "outbox".events WHERE seq >= $1 AND ` + inLine + ` ORDER BY seq LIMIT 1), $2)`

const readEpoch = `
SELECT coalesce((SELECT value FROM "outbox".epoch WHERE by_relay), 0),
    coalesce((SELECT value FROM "outbox".epoch WHERE NOT by_relay), 0), pg_postmaster_start_time(),
    pg_relation_filenode('"outbox".events_seq'), ` + lastSeq + `, clock_timestamp(),
    (SELECT key FROM "outbox".events WHERE ` + isHolding + ` ORDER BY key, seq LIMIT 1) IS NOT NULL,
    (SELECT key FROM "outbox".events WHERE ` + isUnrouted + ` ORDER BY key, route, seq LIMIT 1) IS NOT NULL`

const lastSeq = `(SELECT last_value - (NOT is_called)::integer FROM "outbox".events_seq)`

// Line is the outbox as the active relay reads it.
type Line struct {
	*Store
	// Exchange is for rows that name none.
	Exchange string
	// MaxBytes is the largest payload that is ever loaded.
	MaxBytes int
}

// Read returns the rows that read asks for, each with what the table says stands in its way.
func (l Line) Read(ctx context.Context, read event.Read) (event.Batch, error) {
	var result event.Batch
	batch := new(pgx.Batch)
	if len(read.Load) > 0 {
		batch.Queue(l.sql(loadLine), l.MaxBytes, maxHeaderBytes, l.MaxBytes+maxHeaderBytes, read.Load).Query(l.collect(&result.Loaded))
	}
	if read.Limit > 0 {
		los, his := make([]int64, len(read.Scan)), make([]int64, len(read.Scan))
		for i, r := range read.Scan {
			los[i], his[i] = r.Lo, r.Hi
		}
		batch.Queue(l.sql(scanLine), l.MaxBytes, maxHeaderBytes, read.Inline, los, his, read.Limit).Query(l.collect(&result.Scanned))
	}
	stuck := l.queueEpoch(batch, &result)
	const slowestLink = 4 << 20 // bytes a second
	if err := l.send(ctx, queryTimeout+time.Duration(read.LoadBytes/slowestLink)*time.Second, batch); err != nil {
		return result, fmt.Errorf("read events: %w", err)
	}
	if !slices.IsSortedFunc(result.Scanned, func(a, b *event.Row) int { return cmp.Compare(a.Seq, b.Seq) }) {
		return result, errors.New("read events: the server returned them out of order")
	}
	rows := slices.Concat(result.Loaded, result.Scanned)
	for _, row := range rows {
		applyClock(row, result.Now)
	}
	if stuck.holding || stuck.unrouted {
		return result, l.findHolds(ctx, rows, *stuck, &result)
	}
	return result, nil
}

// NoHead is the head of an empty line. It comes after every seq.
const NoHead int64 = math.MaxInt64

// HeadOfLine returns the lowest seq in line that is not below from, or NoHead.
func (s *Store) HeadOfLine(ctx context.Context, from int64) (head int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = s.onIndexes(ctx, func(tx pgx.Tx) error { return tx.QueryRow(ctx, s.sql(readHead), from, NoHead).Scan(&head) })
	return head, err
}

func (l Line) collect(into *[]*event.Row) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		for rows.Next() {
			*into = append(*into, l.decodeRow(rows.RawValues()))
		}
		return rows.Err()
	}
}

// stuckRows says which kinds of obstacle exist at all. Usually none does, which saves a round trip.
type stuckRows struct{ holding, unrouted bool }

func (s *Store) queueEpoch(batch *pgx.Batch, into *event.Batch) *stuckRows {
	stuck := new(stuckRows)
	batch.Queue(s.sql(readEpoch)).QueryRow(func(row pgx.Row) error {
		var started time.Time
		err := row.Scan(&into.Epoch.Releases, &into.Epoch.Edits, &started, &into.Epoch.Sequence,
			&into.LastSeq, &into.Now, &stuck.holding, &stuck.unrouted)
		into.Epoch.Server = started.UnixMicro()
		return err
	})
	return stuck
}

package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/internal/event"
)

// It counts as a change, so that a relay which has taken over unbeknown to the caller rereads the line.
const release = `
WITH released AS (
    UPDATE "outbox".events AS e SET waits_for = NULL, sent_at = NULL, revision = e.revision + 1
    FROM unnest($1::uuid[], $2::integer[]) AS m (id, revision)
    WHERE ` + byIDUnlessLocked + ` AND e.waits_for IS NOT NULL AND e.status NOT IN ('sent', 'failed', 'discarded')
    RETURNING e.id, e.revision, e.seq, coalesce(e.key, ''), e.payload_size + coalesce(e.headers_size, 0)
), changed AS (
    INSERT INTO "outbox".epoch AS e (by_relay, value) SELECT true, 1 WHERE (SELECT count(*) FROM released) > 0
    ON CONFLICT (by_relay) DO UPDATE SET value = e.value + 1
    RETURNING value
)
SELECT * FROM released, changed ORDER BY seq`

// Release puts waiting rows back in line. It returns them without content, and the epoch's count of
// releases if there are any.
func (s *Store) Release(ctx context.Context, waiting []event.Version) (rows []*event.Row, releases int64, err error) {
	var list versions
	for _, v := range waiting {
		list.add(v)
	}
	rows, err = query(ctx, s, func(r pgx.CollectableRow) (*event.Row, error) {
		row := new(event.Row)
		return row, r.Scan(&row.ID, &row.Revision, &row.Seq, &row.Key, &row.Size, &releases)
	}, release, list.ids, list.revisions)
	if err != nil {
		return nil, 0, fmt.Errorf("put events back in line: %w", err)
	}
	return rows, releases, nil
}

// Due returns up to limit delayed rows whose time has come, and the wait for the next one, an hour at most.
func (s *Store) Due(ctx context.Context, limit int) (due []event.Version, next time.Duration, err error) {
	const (
		scheduled = `waits_for = 'time' AND status = 'pending'`
		dueAt     = `coalesce(deliver_at, '-infinity')`
	)
	batch := new(pgx.Batch)
	batch.Queue(s.sql(`SELECT id, revision FROM "outbox".events WHERE `+scheduled+` AND `+dueAt+` <= now()
		ORDER BY `+dueAt+`, seq LIMIT $1`), limit).Query(func(rows pgx.Rows) (err error) {
		due, err = pgx.CollectRows(rows, pgx.RowToStructByPos[event.Version])
		return err
	})
	batch.Queue(s.sql(`SELECT least((SELECT ` + dueAt + ` FROM "outbox".events WHERE ` + scheduled + ` AND ` + dueAt + ` > now()
		ORDER BY 1 LIMIT 1), now() + interval '1 hour') - now()`)).QueryRow(func(row pgx.Row) error { return row.Scan(&next) })
	if err := s.send(ctx, queryTimeout, batch); err != nil {
		return nil, 0, fmt.Errorf("look for delayed events: %w", err)
	}
	return due, next, nil
}

const (
	awaitsRetry = `waits_for = 'retry' AND status IN ('pending', 'unrouted')`
	// waiterColumns are the fields of event.Waiter. An operator may have changed a row's address since its
	// route was stored.
	waiterColumns = `id, revision, status, route, seq, coalesce(retry_at <= now(), true) AS ready, jsonb_hash_extended(
        jsonb_build_array(exchange, coalesce(routing_key, type), headers - '{traceparent,tracestate}'::text[]), 0) AS address`
)

// OldestWaiters answers a survey, at one index probe for each pile.
func (s *Store) OldestWaiters(ctx context.Context, survey event.Survey) ([]event.Waiter, error) {
	const first = `SELECT ` + waiterColumns + ` FROM "outbox".events WHERE ` + awaitsRetry + ` AND status = $1 AND `
	return query(ctx, s, pgx.RowToStructByPos[event.Waiter], `
WITH RECURSIVE oldest AS (
    (`+first+` route >= $2 ORDER BY route, seq LIMIT 1)
    UNION ALL
    SELECT e.* FROM oldest, LATERAL (`+first+` route > (oldest.route | $3) ORDER BY route, seq LIMIT 1) AS e
)
SELECT * FROM oldest LIMIT $4`, survey.From.Status, survey.From.Route, survey.Skip, survey.Limit)
}

// Waiters returns the oldest limit among the next each waiters after every cursor.
func (s *Store) Waiters(ctx context.Context, from []event.Cursor, each, limit int) ([]event.Waiter, error) {
	statuses, routes, seqs := make([]string, len(from)), make([]int64, len(from)), make([]int64, len(from))
	for i, cursor := range from {
		statuses[i], routes[i], seqs[i] = string(cursor.Status), int64(cursor.Route), cursor.After
	}
	return query(ctx, s, pgx.RowToStructByPos[event.Waiter], `
SELECT e.* FROM unnest($1::text[], $2::bigint[], $3::bigint[]) AS asked (status, route, after), LATERAL (
    SELECT `+waiterColumns+` FROM "outbox".events
    WHERE `+awaitsRetry+` AND status = asked.status AND route = asked.route AND seq > asked.after ORDER BY seq LIMIT $4
) AS e ORDER BY e.seq LIMIT $5`, statuses, routes, seqs, each, limit)
}

// ExpireUnrouted discards those of the next limit unrouted rows that have outlived their ttl_ms. It
// returns where to continue, which is the start again after the last row.
func (s *Store) ExpireUnrouted(ctx context.Context, after int64, limit int) (int64, error) {
	next, err := query(ctx, s, pgx.RowTo[int64], `
WITH page AS (
    SELECT id, revision, seq,
        1000 * (date_part('epoch', now()) - date_part('epoch', greatest(created_at, deliver_at))) > ttl_ms AS expired
    FROM "outbox".events WHERE status = 'unrouted' AND `+waitsAs+` = 'unrouted' AND seq > $1 ORDER BY seq LIMIT $2
), discarded AS (
    UPDATE "outbox".events AS e
    SET status = 'discarded', discarded_at = now(), last_error = $3, waits_for = NULL, retry_at = NULL, route = NULL
    FROM page AS m WHERE m.expired AND `+byIDUnlessLocked+` AND e.waits_for IS NOT NULL
)
SELECT CASE WHEN count(*) = $2 THEN max(seq) ELSE $4 END FROM page`, after, limit, event.ReasonExpired, int64(math.MinInt64))
	if err != nil {
		return after, fmt.Errorf("expire unrouted events: %w", err)
	}
	return next[0], nil
}

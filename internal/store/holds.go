package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/internal/event"
)

// For each key, or key and route, the first row that later ones must wait for.
const (
	firstHolding = `
SELECT asked.key, 0::bigint, e.seq FROM unnest($1::text[]) AS asked (key), LATERAL (
    SELECT seq FROM "outbox".events WHERE key = asked.key AND ` + isHolding + ` ORDER BY seq LIMIT 1
) AS e`
	firstUnrouted = `
SELECT asked.key, asked.route, e.seq FROM unnest($1::text[], $2::bigint[]) AS asked (key, route), LATERAL (
    SELECT seq FROM "outbox".events WHERE key = asked.key AND route = asked.route AND ` + isUnrouted + ` ORDER BY seq LIMIT 1
) AS e`
)

type lane struct {
	key   string
	route event.Route
}

// findHolds sets Held and BehindUnrouted on the loaded rows. It reads the epoch again afterwards, since
// an operator may have put an obstacle back in line meanwhile.
func (s *Store) findHolds(ctx context.Context, rows []*event.Row, stuck stuckRows, into *event.Batch) error {
	asked := map[lane][]*event.Row{}
	var keys []string
	var routes []event.Route
	for _, row := range rows {
		if row.Content == nil || row.Key == "" {
			continue
		}
		l := lane{row.Key, row.Content.Route()}
		if asked[l] == nil {
			keys, routes = append(keys, l.key), append(routes, l.route)
		}
		asked[l] = append(asked[l], row)
	}
	if len(asked) == 0 {
		return nil
	}
	holding, unrouted := map[lane]int64{}, map[lane]int64{}
	batch := new(pgx.Batch)
	if stuck.holding {
		batch.Queue(s.sql(firstHolding), keys).Query(collectFirsts(holding))
	}
	if stuck.unrouted {
		batch.Queue(s.sql(firstUnrouted), keys, routes).Query(collectFirsts(unrouted))
	}
	s.queueEpoch(batch, into)
	if err := s.send(ctx, queryTimeout, batch); err != nil {
		return fmt.Errorf("look for held keys: %w", err)
	}
	for l, rows := range asked {
		holder, held := holding[lane{key: l.key}]
		first, waiting := unrouted[l]
		for _, row := range rows {
			row.Held, row.BehindUnrouted = held && holder < row.Seq, waiting && first < row.Seq
		}
	}
	return nil
}

func collectFirsts(into map[lane]int64) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var l lane
		var seq int64
		_, err := pgx.ForEachRow(rows, []any{&l.key, &l.route, &seq}, func() error {
			into[l] = seq
			return nil
		})
		return err
	}
}

const isFollower = `status = 'pending' AND waits_for = 'predecessor'`

// Followers returns the first followers of each key that has nothing else before them.
func (s *Store) Followers(ctx context.Context, keys []string, each int) ([]event.Version, error) {
	return query(ctx, s, pgx.RowToStructByPos[event.Version], `
SELECT e.id, e.revision FROM unnest($1::text[]) AS asked (key), LATERAL (
    SELECT id, revision, status, waits_for FROM "outbox".events
    WHERE key = asked.key AND `+isHolding+` AND (
        SELECT `+isFollower+` FROM "outbox".events WHERE key = asked.key AND `+isHolding+` ORDER BY seq LIMIT 1)
    ORDER BY seq LIMIT $2
) AS e WHERE `+isFollower, keys, each)
}

// KeylessFollowers returns followers that somebody has freed by clearing their key.
func (s *Store) KeylessFollowers(ctx context.Context, limit int) ([]event.Version, error) {
	return query(ctx, s, pgx.RowToStructByPos[event.Version], `
SELECT id, revision FROM "outbox".events
WHERE status = 'pending' AND waits_for IS NOT NULL AND `+waitsAs+` = 'predecessor' AND coalesce(key, '') = '' ORDER BY seq LIMIT $1`, limit)
}

// WalkHeldKeys looks at up to limit held keys after the given one, at one index probe for each.
func (s *Store) WalkHeldKeys(ctx context.Context, after string, limit int) (event.KeyPage, error) {
	pages, err := query(ctx, s, pgx.RowToStructByPos[event.KeyPage], `
WITH RECURSIVE head (key, free, n) AS (
    SELECT $1::text COLLATE "C", false, 0
    UNION ALL
    SELECT e.*, head.n + 1 FROM head, LATERAL (
        SELECT key, `+isFollower+` FROM "outbox".events WHERE key > head.key AND `+isHolding+` ORDER BY key, seq LIMIT 1
    ) AS e WHERE head.n < $2
)
SELECT array_agg(key) FILTER (WHERE free), coalesce(max(key) FILTER (WHERE n = $2), '') FROM head`, after, limit)
	if err != nil {
		return event.KeyPage{}, fmt.Errorf("walk the held keys: %w", err)
	}
	return pages[0], nil
}

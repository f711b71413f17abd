package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/internal/event"
)

// An INSERT holds this lock from before it draws a seq until its commit is visible.
const openWriters = `
SELECT array_agg(virtualtransaction), coalesce(bool_or(pid IS NULL), false) FROM pg_locks
WHERE locktype = 'relation' AND mode = 'RowExclusiveLock' AND relation = '"outbox".events'::regclass
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`

// Writers samples who could still commit a row.
func (s *Store) Writers(ctx context.Context) (event.Writers, error) {
	var w event.Writers
	batch := new(pgx.Batch)
	batch.Queue(s.sql(`SELECT ` + lastSeq)).QueryRow(func(row pgx.Row) error { return row.Scan(&w.LastSeq) })
	batch.Queue(s.sql(openWriters)).QueryRow(func(row pgx.Row) error { return row.Scan(&w.Open, &w.Prepared) })
	if err := s.send(ctx, queryTimeout, batch); err != nil {
		return w, fmt.Errorf("look for open transactions: %w", err)
	}
	return w, nil
}

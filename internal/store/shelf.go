package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/internal/event"
)

// Shelf is a class of rows that one index range holds. Every row is on exactly one shelf, and operators'
// queries read a bounded stretch of each, so that their cost does not grow with the table.
type Shelf struct {
	Status event.Status
	// Wait tells the shelves of pending rows apart.
	Wait event.Wait
}

// The shelves.
var (
	ShelfLine      = Shelf{Status: event.Pending}
	ShelfScheduled = Shelf{event.Pending, event.ForTime}
	ShelfRefused   = Shelf{event.Pending, event.ForRetry}
	ShelfHeld      = Shelf{event.Pending, event.ForPredecessor}
	ShelfUnrouted  = Shelf{Status: event.Unrouted}
	ShelfFailed    = Shelf{Status: event.Failed}
	ShelfSent      = Shelf{Status: event.Sent}
	ShelfDiscarded = Shelf{Status: event.Discarded}
)

// Shelves lists them all.
func Shelves() []Shelf {
	return []Shelf{ShelfLine, ShelfScheduled, ShelfRefused, ShelfHeld, ShelfUnrouted, ShelfFailed, ShelfSent, ShelfDiscarded}
}

// Done reports whether the relay is finished with the shelf's rows.
func (s Shelf) Done() bool { return s == ShelfSent || s == ShelfDiscarded }

// doneAt orders the rows in events_done.
const doneAt = `done_at`

// where selects the shelf in the very words of its index, which leaves the planner no other to choose.
func (s Shelf) where() string {
	const stuck = `(status IN ('failed', 'unrouted') OR (status = 'pending' AND waits_for IS NOT NULL))
		AND ` + waitsAs + ` = `
	switch {
	case s == ShelfLine:
		return `waits_for IS NULL AND status = 'pending'`
	case s.Done():
		return `status = '` + string(s.Status) + `'`
	case s.Status == event.Pending:
		return stuck + `'` + string(s.Wait) + `'`
	}
	return stuck + `'` + string(s.Status) + `'`
}

// onIndexes runs work in a transaction whose plans follow the indexes whatever the statistics say. An outbox's
// statistics are stale just when someone looks, since the backlog was not there when they were taken.
func (s *Store) onIndexes(ctx context.Context, work func(pgx.Tx) error) error {
	const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
		SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0`
	err := pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: begin}, work)
	if lostServer(err) {
		s.pool.Reset() // After a failover, the pool would otherwise stay with the old primary.
	}
	return err
}

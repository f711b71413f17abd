package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Locking a row checks again that it is finished, in case it was just replayed. Skipping locked rows means that
// the statement never waits, and so is never part of a deadlock.
const pruneBatch = `
WITH gone AS (
	DELETE FROM "outbox".events WHERE ctid = ANY (ARRAY(
		SELECT ctid FROM "outbox".events
		WHERE %s AND ` + doneAt + ` >= coalesce($1::timestamptz, '-infinity') AND ` + doneAt + ` < now() - $2::interval
		ORDER BY ` + doneAt + ` LIMIT $3 FOR UPDATE SKIP LOCKED))
	RETURNING ` + doneAt + ` AS at
)
SELECT count(*), max(at) FROM gone`

// Pruner deletes the expired rows of ShelfSent or ShelfDiscarded, oldest first.
type Pruner struct {
	store     *Store
	shelf     Shelf
	retention time.Duration
	// from spares each batch the dead index entries that the earlier ones left.
	from pgtype.Timestamptz
}

// Pruner starts one pass over shelf.
func (s *Store) Pruner(shelf Shelf, retention time.Duration) *Pruner {
	return &Pruner{store: s, shelf: shelf, retention: retention}
}

// Next deletes up to limit rows, and returns how many. Fewer than limit ends the pass.
func (p *Pruner) Next(ctx context.Context, limit int) (deleted int, err error) {
	err = p.store.onIndexes(ctx, func(tx pgx.Tx) error {
		sql := p.store.sql(fmt.Sprintf(pruneBatch, p.shelf.where()))
		return tx.QueryRow(ctx, sql, p.from, p.retention, limit).Scan(&deleted, &p.from)
	})
	if err != nil {
		return 0, fmt.Errorf("delete expired %s events: %w", p.shelf.Status, err)
	}
	return deleted, nil
}

package store

import (
	"context"
	"errors"
	"fmt"
	"uuid"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Amendment is what an operator does to a row.
type Amendment struct {
	set      string
	exchange string
}

// A finished row falls due anew, so that its lag, latency and ttl_ms do not count the time since it was written.
const backInLine = `status = 'pending', sent_at = NULL, discarded_at = NULL,
	deliver_at = CASE WHEN status IN ('sent', 'discarded') THEN greatest(deliver_at, now()) ELSE deliver_at END`

// Requeue puts a row back in line, at its old place.
func Requeue() Amendment { return Amendment{set: backInLine} }

// Resend is Requeue for one more delivery through exchange, or through the row's own if that is empty.
func Resend(exchange string) Amendment {
	return Amendment{set: backInLine + `, replay_exchange = nullif(@exchange::text, '')`, exchange: exchange}
}

// GiveUp discards a row, which releases its key.
func GiveUp() Amendment {
	return Amendment{set: `status = 'discarded', sent_at = NULL, discarded_at = now()`}
}

// Amend changes, in one transaction, those of the rows that are still on one of the shelves, tells the relay,
// and returns how many they were.
func (s *Store) Amend(ctx context.Context, a Amendment, ids []uuid.UUID, shelves []Shelf) (int64, error) {
	sql := s.sql(`UPDATE "outbox".events SET waits_for = NULL, retry_at = NULL, route = NULL, revision = revision + 1, ` +
		a.set + ` WHERE id = ANY (@ids) AND ` + onShelves(shelves))
	attempt := func() (changed int64, err error) {
		err = s.onIndexes(ctx, func(tx pgx.Tx) error {
			tag, err := tx.Exec(ctx, sql, pgx.NamedArgs{"ids": ids, "exchange": a.exchange})
			if changed = tag.RowsAffected(); err != nil || changed == 0 {
				return err
			}
			_, err = tx.Exec(ctx, s.sql(`SELECT "outbox".changed()`))
			return err
		})
		// The relay's marks lock the same rows in another order, and the server may end this side of a deadlock.
		if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == "40P01" {
			return 0, err
		}
		return changed, backoff.Permanent(err)
	}
	changed, err := backoff.Retry(ctx, attempt, backoff.WithMaxTries(10))
	if err != nil {
		return 0, fmt.Errorf("change events: %w", backoff.LastError(err))
	}
	return changed, nil
}

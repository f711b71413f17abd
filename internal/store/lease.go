package store

import (
	"context"
	"fmt"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
)

// The lease only saves duplicates, and no promise rests on it. So its commits wait for no disk.
const skipFlush = `SELECT set_config('synchronous_commit', 'off', true)`

// The NOT EXISTS spares a standby's many attempts a row lock and a transaction id each. A lease that ends
// implausibly late was written under another clock.
const acquireLease = `
INSERT INTO "outbox".lease AS l (token, holder, acquired_at, expires_at)
SELECT $1, $2, now(), now() + $3
WHERE NOT EXISTS (SELECT FROM "outbox".lease l WHERE singleton AND ` + leaseTaken + `)
ON CONFLICT (singleton) DO UPDATE
SET token = $1, holder = $2, acquired_at = now(), expires_at = now() + $3 WHERE NOT (` + leaseTaken + `)`

const leaseTaken = `l.token <> $1 AND l.expires_at BETWEEN now() AND now() + interval '1 minute'`

// AcquireLease makes the caller the active relay for term, unless another one is.
func (s *Store) AcquireLease(ctx context.Context, token uuid.UUID, holder string, term time.Duration) (bool, error) {
	return s.writeLease(ctx, queryTimeout, acquireLease, token, holder, term)
}

// RenewLease makes the lease end term from now, so zero gives it up. It reports false if another relay
// has taken it.
func (s *Store) RenewLease(ctx context.Context, token uuid.UUID, term time.Duration) (bool, error) {
	return s.writeLease(ctx, queryTimeout/2, `UPDATE "outbox".lease SET expires_at = now() + $2 WHERE singleton AND token = $1`, token, term)
}

func (s *Store) writeLease(ctx context.Context, timeout time.Duration, statement string, args ...any) (held bool, err error) {
	batch := new(pgx.Batch)
	batch.Queue(skipFlush)
	batch.Queue(s.sql(statement+` RETURNING true`), args...).Query(func(rows pgx.Rows) error {
		held = rows.Next()
		return nil
	})
	if err := s.send(ctx, timeout, batch); err != nil {
		return false, fmt.Errorf("write the lease: %w", err)
	}
	return held, nil
}

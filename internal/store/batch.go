package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/relay/internal/postgres"
)

// queryTimeout is how long a connection may stay silent before it counts as lost.
const queryTimeout = 10 * time.Second

// Delivery's statements have one good plan, whatever the statistics say, and an outbox's statistics
// usually say that it is empty. Its writes need not wait for a standby: after a failover the relay rereads.
const deliverySettings = `
SELECT set_config(name, value, $1) FROM (VALUES
    ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off'),
    ('enable_sort', 'off'), ('enable_memoize', 'off'),
    ('jit', 'off'), ('max_parallel_workers_per_gather', '0'), ('plan_cache_mode', 'force_generic_plan'),
    ('default_transaction_isolation', 'read committed'), ('synchronous_commit', 'local'), ('lock_timeout', '2s')
) AS setting (name, value)`

// send runs delivery's statements in one round trip and one transaction, each on a snapshot of its own.
func (s *Store) send(ctx context.Context, timeout time.Duration, batch *pgx.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		direct, err := postgres.Direct(ctx, conn.Conn())
		if err != nil {
			return err
		}
		if !direct {
			return conn.SendBatch(ctx, withSettings(batch)).Close()
		}
		if err := prepareSession(ctx, conn.Conn(), batch); err != nil {
			return err
		}
		return conn.SendBatch(ctx, batch).Close()
	})
	if lostServer(err) {
		s.pool.Reset() // The other connections lead to the same place.
	}
	return err
}

// withSettings wraps batch for a pooler, where nothing outlives a transaction.
func withSettings(batch *pgx.Batch) *pgx.Batch {
	wrapped := new(pgx.Batch)
	wrapped.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	wrapped.Queue(deliverySettings, true)
	wrapped.QueuedQueries = append(wrapped.QueuedQueries, batch.QueuedQueries...)
	wrapped.Queue(`COMMIT`)
	return wrapped
}

// prepareSession applies the settings and plans the statements, each once for the life of conn.
func prepareSession(ctx context.Context, conn *pgx.Conn, batch *pgx.Batch) error {
	const key = "delivery"
	if data := conn.PgConn().CustomData(); data[key] == nil {
		if _, err := conn.Exec(ctx, deliverySettings, false); err != nil {
			return err
		}
		data[key] = true
	}
	for _, query := range batch.QueuedQueries {
		if _, err := conn.Prepare(ctx, query.SQL, query.SQL); err != nil {
			return err
		}
	}
	return nil
}

// lostServer reports whether err means that the server is silent, gone or no longer the primary.
func lostServer(err error) bool {
	if fromServer, ok := errors.AsType[*pgconn.PgError](err); ok {
		const readOnly = "25006"
		return fromServer.Code == readOnly || fromServer.SeverityUnlocalized == "FATAL"
	}
	return err != nil && !errors.Is(err, context.Canceled)
}

// query runs one of delivery's statements and collects its rows.
func query[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], statement string, args ...any) (all []T, err error) {
	batch := new(pgx.Batch)
	batch.Queue(s.sql(statement), args...).Query(func(rows pgx.Rows) (err error) {
		all, err = pgx.CollectRows(rows, scan)
		return err
	})
	err = s.send(ctx, queryTimeout, batch)
	return all, err
}

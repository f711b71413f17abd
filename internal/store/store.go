// Package store holds all of the relay's SQL. Statements name the schema as "outbox", in double quotes,
// and pass through Store.sql.
package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/relay/migrations"
)

// minPoolSize leaves room beside connections that went silent, which keep their place for a while.
// Connections open only on demand.
const minPoolSize = 8

// Store is one outbox. It is safe for concurrent use.
type Store struct {
	pool   *pgxpool.Pool
	schema string
}

// Open prepares a pool for the outbox in schema. It does not connect, so it works while the server is down.
// Each Store has its own pool: give delivery one, and everything that could slow it down another.
func Open(ctx context.Context, config *pgxpool.Config, schema string) (*Store, error) {
	if err := migrations.ValidateSchema(schema); err != nil {
		return nil, err
	}
	config = config.Copy()
	config.MaxConns = max(config.MaxConns, minPoolSize)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool, schema: schema}, nil
}

// Close closes the pool. It does not wait long, since pgx tries for many seconds to take leave of a silent server.
func (s *Store) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.pool.Close()
	}()
	select {
	case <-closed:
	case <-time.After(500 * time.Millisecond):
	}
}

// CheckSchema returns nil if this build can run on the schema.
func (s *Store) CheckSchema(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return migrations.Check(ctx, s.pool, s.schema)
}

func (s *Store) sql(statement string) string { return migrations.InSchema(statement, s.schema) }

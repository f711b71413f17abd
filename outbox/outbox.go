// Package outbox writes events inside the application's own transaction, for the relay to deliver once
// that transaction commits.
//
// Enqueue after updating or locking the business row that the event's Key stands for. That row's lock
// makes concurrent transactions enqueue in the order in which they commit.
package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"uuid"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outbox-relay/relay/migrations"
)

// Tx is a pgx transaction. Commit is never called: it is here so that passing a pool, which would write
// the event outside the transaction, does not compile.
type Tx interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Commit(ctx context.Context) error
}

// SQLTx is a database/sql transaction, or a type that embeds one. Commit is never called; see Tx.
type SQLTx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	Commit() error
}

// Outbox writes to the outbox in one schema. It is safe for concurrent use.
type Outbox struct {
	insert, enqueue statements
}

var standard = newOutbox(migrations.DefaultSchema)

// New returns the outbox that a relay with RELAY_SCHEMA=schema delivers.
func New(schema string) (*Outbox, error) {
	if err := migrations.ValidateSchema(schema); err != nil {
		return nil, fmt.Errorf("outbox: %w", err)
	}
	return newOutbox(schema), nil
}

func newOutbox(schema string) *Outbox {
	return &Outbox{insert: insert.in(schema), enqueue: enqueue.in(schema)}
}

// Enqueue writes events to the schema "outbox", in order and in one statement, and returns their ids.
// After an error none is written, and the caller should roll back.
func Enqueue(ctx context.Context, tx Tx, events ...Event) ([]uuid.UUID, error) {
	return standard.Enqueue(ctx, tx, events...)
}

// EnqueueSQL is Enqueue for database/sql, with any PostgreSQL driver.
func EnqueueSQL(ctx context.Context, tx SQLTx, events ...Event) ([]uuid.UUID, error) {
	return standard.EnqueueSQL(ctx, tx, events...)
}

// Enqueue is the package's Enqueue for this outbox.
func (o *Outbox) Enqueue(ctx context.Context, tx Tx, events ...Event) ([]uuid.UUID, error) {
	return write(ctx, o, tx.Exec, events)
}

// EnqueueSQL is the package's EnqueueSQL for this outbox.
func (o *Outbox) EnqueueSQL(ctx context.Context, tx SQLTx, events ...Event) ([]uuid.UUID, error) {
	return write(ctx, o, tx.ExecContext, events)
}

func write[R any](ctx context.Context, o *Outbox, exec func(context.Context, string, ...any) (R, error), events []Event) ([]uuid.UUID, error) {
	if len(events) == 0 {
		return nil, nil
	}
	trace := traceHeaders(ctx)
	// A fresh id cannot be in the table yet, so only a caller's own id needs the function's check.
	how := o.insert
	ids, rows := make([]uuid.UUID, len(events)), make([]row, len(events))
	for i, e := range events {
		if e.ID != uuid.Nil() {
			how = o.enqueue
		}
		r, err := newRow(e, trace)
		if err != nil {
			return nil, fmt.Errorf("outbox: event %d of %d: %w", i+1, len(events), err)
		}
		ids[i], rows[i] = r.ID, r
	}
	query, args, err := how.bind(rows)
	if err == nil {
		_, err = exec(ctx, query, args...)
	}
	if err != nil {
		return nil, fmt.Errorf("outbox: enqueue: %w", withRemedy(err))
	}
	return ids, nil
}

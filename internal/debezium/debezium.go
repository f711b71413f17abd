// Package debezium relays an existing table in the shape of Debezium's outbox, through a trigger that
// enqueues each inserted row.
package debezium

import (
	"context"
	_ "embed" // for the functions
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outbox-relay/relay/migrations"
)

const (
	lockNotAvailable = "55P03"
	// patience is how long Install keeps trying on a table that transactions keep open.
	patience = time.Minute
)

//go:embed debezium.sql
var functions string

// Script returns the SQL that relays table, written as in SQL, into the outbox in a valid schema.
func Script(schema, table string) string {
	literal := strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(table)
	return migrations.InSchema(functions+"\nSELECT \"outbox\".relay_debezium_table(", schema) + "E'" + literal + "');\n"
}

// Install runs Script in one transaction. It is safe to repeat and to run concurrently, and holds up the
// application's inserts for half a second at a time at most.
func Install(ctx context.Context, conn *pgx.Conn, schema, table string) error {
	const takeTurn = `SELECT pg_advisory_xact_lock(hashtextextended('outbox debezium', 0));`
	_, err := backoff.Retry(ctx, func() (pgconn.CommandTag, error) {
		tag, err := conn.Exec(ctx, takeTurn+Script(schema, table))
		if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == lockNotAvailable {
			return tag, fmt.Errorf("a transaction that wrote to it is still open; try again when that has ended: %w", err)
		}
		return tag, backoff.Permanent(err)
	}, backoff.WithMaxElapsedTime(patience))
	if err != nil {
		return fmt.Errorf("relay table %q: %w", table, backoff.LastError(err))
	}
	return nil
}

package workload

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Copy writes the events, in one transaction, to a table that has the outbox's writer columns.
func Copy(ctx context.Context, conn *pgx.Conn, table pgx.Identifier, events []Event) error {
	columns := []string{"id", "type", "key", "payload", "headers", "created_at"}
	_, err := conn.CopyFrom(ctx, table, columns, pgx.CopyFromSlice(len(events), func(n int) ([]any, error) {
		e := events[n]
		return []any{[16]byte(e.ID), e.Type, e.Key, e.Payload, e.Headers, e.Created}, nil
	}))
	if err != nil {
		return fmt.Errorf("load %s: %w", table.Sanitize(), err)
	}
	return nil
}

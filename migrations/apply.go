package migrations

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Apply runs the migrations that schema lacks, in one transaction, and returns them. Concurrent calls
// take turns. With nothing to apply it takes no lock on the events table.
func Apply(ctx context.Context, conn *pgx.Conn, schema string) ([]Migration, error) {
	all, err := All(schema)
	if err != nil {
		return nil, err
	}
	var missing []Migration
	// A stricter level would hide the work of the caller whose turn came first.
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		const takeTurn = `SELECT pg_advisory_xact_lock(hashtextextended('outbox migrate ' || $1, 0))`
		if _, err := tx.Exec(ctx, takeTurn, schema); err != nil {
			return err
		}
		version, err := ReadVersion(ctx, tx, schema)
		if err != nil {
			return err
		}
		missing = all[min(version.Applied, len(all)):]
		for _, m := range missing {
			if _, err := tx.Exec(ctx, m.SQL); err != nil {
				return fmt.Errorf("%s: %w", m.Name, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("migrate schema %s: %w", schema, err)
	}
	return missing, nil
}

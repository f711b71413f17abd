// Package inbox consumes a queue so that each message takes effect once. It records the message's id
// in the transaction that the handler writes in, and skips ids that are already there.
//
// Only what the handler does in that transaction happens once. Anything else, such as an HTTP call,
// happens at least once.
package inbox

import (
	"context"
	_ "embed" // for Schema
	"fmt"

	"github.com/jackc/pgx/v5"
)

//go:embed inbox.sql
var schema string

// Schema returns the SQL that Install runs, for another migration tool.
func Schema() string { return schema }

// DB is a pgx pool or connection to the consumer's database.
type DB interface {
	BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error)
}

// Install creates the schema "inbox" unless it is there. Concurrent calls take turns, and a repeated
// one neither blocks running consumers nor needs any privilege.
func Install(ctx context.Context, db DB) error {
	// A stricter level would hide the work of the caller whose turn came first.
	err := pgx.BeginTxFunc(ctx, db, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('inbox install', 0))`); err != nil {
			return err
		}
		const exists = `SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'inbox' AND tablename = 'claims')`
		var installed bool
		if err := tx.QueryRow(ctx, exists).Scan(&installed); err != nil || installed {
			return err
		}
		_, err := tx.Exec(ctx, schema)
		return err
	})
	if err != nil {
		return fmt.Errorf("install the inbox: %w", err)
	}
	return nil
}

// Claim reports whether this is the first time that consumer sees id. Consumer calls it for each message;
// call it yourself, first in the transaction, if you run your own loop.
func Claim(ctx context.Context, tx pgx.Tx, consumer, id string) (first bool, err error) {
	err = tx.QueryRow(ctx, `SELECT inbox.claim($1::text, $2::text)`, consumer, id).Scan(&first)
	return first, err
}

// Forget lets a replay of ids take effect again for consumer, and returns how many of them it knew.
func Forget(ctx context.Context, db DB, consumer string, ids ...string) (int64, error) {
	return deleteClaims(ctx, db,
		`SELECT count(*) FROM unnest($2::text[]) id WHERE inbox.forget($1::text, id)`, consumer, ids)
}

// CleanUp deletes the ids that have outlived inbox.settings.retention, in short transactions.
// Consumer calls it at its start and every hour.
func CleanUp(ctx context.Context, db DB) error {
	for {
		if deleted, err := deleteClaims(ctx, db, `SELECT inbox.clean_up()`); err != nil || deleted == 0 {
			return err
		}
	}
}

func deleteClaims(ctx context.Context, db DB, query string, args ...any) (deleted int64, err error) {
	err = pgx.BeginTxFunc(ctx, db, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, query, args...).Scan(&deleted)
	})
	return deleted, err
}

package migrations

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

var (
	// ErrUnmigrated means that the schema lacks migrations which this build needs.
	ErrUnmigrated = errors.New("run `relay migrate`")
	// ErrRelayTooOld means that the schema demands a newer build.
	ErrRelayTooOld = errors.New("upgrade the relay")
)

// Querier is a pgx connection, pool or transaction.
type Querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Version is what a schema records about itself. It is zero for one that was never migrated.
type Version struct {
	// Applied is the newest migration in the schema.
	Applied int
	// Minimum is the lowest Latest that a relay needs to run on it.
	Minimum int
}

// ReadVersion reads the version of schema.
func ReadVersion(ctx context.Context, db Querier, schema string) (Version, error) {
	var v Version
	if err := ValidateSchema(schema); err != nil {
		return v, err
	}
	const exists = `SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = $1 AND tablename = 'migrations')`
	var migrated bool
	if err := db.QueryRow(ctx, exists, schema).Scan(&migrated); err != nil || !migrated {
		return v, err
	}
	const read = `SELECT coalesce(max(version), 0), coalesce(max(min_version), 0) FROM "outbox".migrations`
	err := db.QueryRow(ctx, InSchema(read, schema)).Scan(&v.Applied, &v.Minimum)
	return v, err
}

// Check returns nil if this build can run on schema, and otherwise an error that says what to do.
func Check(ctx context.Context, db Querier, schema string) error {
	v, err := ReadVersion(ctx, db, schema)
	switch {
	case err != nil:
		return fmt.Errorf("read the version of schema %s: %w", schema, err)
	case v.Minimum > Latest():
		return fmt.Errorf("schema %s needs a relay that knows migration %d, and this one stops at %d: %w",
			schema, v.Minimum, Latest(), ErrRelayTooOld)
	case v.Applied < Latest():
		return fmt.Errorf("schema %s is at version %d and this relay needs %d: %w", schema, v.Applied, Latest(), ErrUnmigrated)
	}
	return nil
}

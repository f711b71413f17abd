package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// Database is a database that belongs to one test.
type Database struct {
	Name string
	// URL and Pool connect as the superuser.
	URL  string
	Pool *pgxpool.Pool

	roles []string
}

// NewDatabase creates a database on the shared server, with the outbox in the schema "outbox".
func NewDatabase(t testing.TB) *Database {
	t.Helper()
	return NewBareDatabase(t).migrated(t)
}

// NewBareDatabase creates an empty database on the shared server, and drops it when the test ends.
func NewBareDatabase(t testing.TB) *Database {
	t.Helper()
	server, err := SharedPostgres()
	require.NoError(t, err)
	db := &Database{}
	cleanup(t, func(ctx context.Context) error { return db.drop(ctx, server) })
	db.create(t, server)
	return db
}

// NewDatabase creates a database on a private server, with the outbox in the schema "outbox".
func (p *Postgres) NewDatabase(t testing.TB) *Database {
	t.Helper()
	return p.NewBareDatabase(t).migrated(t)
}

// NewBareDatabase creates an empty database on a private server. It lasts as long as the server.
func (p *Postgres) NewBareDatabase(t testing.TB) *Database {
	t.Helper()
	db := &Database{}
	db.create(t, p.PostgresAdmin)
	return db
}

// On returns the same database on another server, such as a standby.
func (db *Database) On(t testing.TB, server *Postgres) *Database {
	t.Helper()
	other := &Database{Name: db.Name, URL: withPath(server.URL, db.Name)}
	other.openPool(t)
	return other
}

// Exec runs SQL, which must succeed.
func (db *Database) Exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	_, err := db.Pool.Exec(t.Context(), sql, args...)
	require.NoError(t, err, sql)
}

// Value returns the result of a query for one column of one row.
func Value[T any](t testing.TB, db *Database, sql string, args ...any) T {
	t.Helper()
	var value T
	require.NoError(t, db.Pool.QueryRow(t.Context(), sql, args...).Scan(&value), sql)
	return value
}

// Column returns the result of a query for one column.
func Column[T any](t testing.TB, db *Database, sql string, args ...any) []T {
	t.Helper()
	rows, _ := db.Pool.Query(t.Context(), sql, args...) // CollectRows reports the error.
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(t, err, sql)
	return values
}

// Connect opens a session that is closed when the test ends.
func Connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) }) // The test may have killed the server.
	return conn
}

// Begin opens a transaction in a session of its own. It ends with the test at the latest.
func (db *Database) Begin(t testing.TB) pgx.Tx {
	t.Helper()
	tx, err := Connect(t, db.URL).Begin(t.Context())
	require.NoError(t, err)
	return tx
}

// NewRole creates a role that can log in and has no grants. It returns its name, and the database's URL for it.
func (db *Database) NewRole(t testing.TB) (name, url string) {
	t.Helper()
	name, password := UniqueName("role"), rand.Text()
	db.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, password))
	db.roles = append(db.roles, name)
	return name, WithUser(db.URL, name, password)
}

func (db *Database) create(t testing.TB, server PostgresAdmin) {
	t.Helper()
	var err error
	db.Name = UniqueName("test")
	db.URL, err = server.CreateDatabase(t.Context(), db.Name)
	require.NoError(t, err)
	db.openPool(t)
}

func (db *Database) openPool(t testing.TB) {
	t.Helper()
	var err error
	db.Pool, err = pgxpool.New(context.Background(), db.URL)
	require.NoError(t, err)
	t.Cleanup(db.Pool.Close)
}

func (db *Database) migrated(t testing.TB) *Database {
	t.Helper()
	require.NoError(t, Migrate(t.Context(), db.URL, "outbox"))
	return db
}

func (db *Database) drop(ctx context.Context, server PostgresAdmin) error {
	if err := server.DropDatabase(ctx, db.Name); err != nil {
		return err
	}
	for _, role := range db.roles {
		if err := server.Exec(ctx, "DROP ROLE "+role); err != nil {
			return err
		}
	}
	return nil
}

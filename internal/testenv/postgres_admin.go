package testenv

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/migrations"
)

// PostgresAdmin reaches a server, shared or private, as its superuser.
type PostgresAdmin struct {
	URL string
}

// Exec runs SQL on a connection of its own.
func (a PostgresAdmin) Exec(ctx context.Context, sql string) error {
	return withConn(ctx, a.URL, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}

// CreateDatabase creates an empty database and returns its URL.
func (a PostgresAdmin) CreateDatabase(ctx context.Context, name string) (string, error) {
	return withPath(a.URL, name), a.Exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
}

// DropDatabase ends the database's sessions and drops it.
func (a PostgresAdmin) DropDatabase(ctx context.Context, name string) error {
	return a.Exec(ctx, "DROP DATABASE IF EXISTS "+pgx.Identifier{name}.Sanitize()+" WITH (FORCE)")
}

// Migrate installs the outbox in a schema of the database at url.
func Migrate(ctx context.Context, url, schema string) error {
	return withConn(ctx, url, func(conn *pgx.Conn) error {
		_, err := migrations.Apply(ctx, conn, schema)
		return err
	})
}

func withConn(ctx context.Context, url string, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	return errors.Join(use(conn), conn.Close(ctx))
}

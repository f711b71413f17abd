package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/postgres"
	"github.com/outbox-relay/relay/internal/testenv"
)

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, url := range []string{
		"postgres://user:hunter2@host:port/db", "postgres://user:12/hunter2@host/db", "postgres://user:p@hunter2@host/db",
		"host=h password=hunter2 sslmode=sometimes", "mysql://user:hunter2@host/db", "password='hunter2",
	} {
		_, err := postgres.Parse(url)
		require.Error(t, err, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	config, err := postgres.Parse(url)
	require.NoError(t, err)
	conn, err := pgx.ConnectConfig(t.Context(), config.ConnConfig)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

func TestLibpqParametersAreAccepted(t *testing.T) {
	url := testenv.WithParam(testenv.WithParam(testenv.NewBareDatabase(t).URL, "keepalives_idle", "30"), "gssencmode", "disable")
	direct, err := postgres.Direct(t.Context(), connect(t, url))
	require.NoError(t, err)
	require.True(t, direct)
}

func TestDatabaseWithoutEncodingGivesItsBytes(t *testing.T) {
	server, err := testenv.SharedPostgres()
	require.NoError(t, err)
	name := testenv.UniqueName("ascii")
	require.NoError(t, server.Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'"))
	defer func() { require.NoError(t, server.DropDatabase(t.Context(), name)) }()
	var text string
	require.NoError(t, connect(t, testenv.WithParam(server.URL, "dbname", name)).QueryRow(t.Context(), `SELECT E'caf\351'`).Scan(&text))
	require.Equal(t, "caf\xe9", text)
}

// Package postgres turns a libpq URL or DSN into connections that are safe behind PgBouncer and that
// find the primary among several hosts.
package postgres

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 5 * time.Second

// libpq uses these itself. pgx would send them to the server, which refuses them.
var clientOnly = []string{
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
	"gssencmode", "gsslib", "sslcompression", "load_balance_hosts", "fallback_application_name",
}

// Parse reads a URL or DSN. Its errors never quote it.
func Parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, explain(err)
	}
	conn := config.ConnConfig
	// An unescaped / or @ in a password moves parts of it into names that later errors would print.
	if strings.Contains(url, "://") && (strings.Contains(conn.Host, "@") || strings.Contains(conn.Database, "@")) {
		return nil, errMalformed
	}
	for _, name := range clientOnly {
		delete(conn.RuntimeParams, name)
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "outbox-relay"
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	// Named statements do not survive a transaction pooler. See Direct.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	conn.AfterConnect = keepBytes
	config.PingTimeout = connectTimeout
	return config, nil
}

// keepBytes turns off conversion for a database without an encoding. It can hold text that is not UTF-8,
// and one such row would fail every read.
func keepBytes(ctx context.Context, conn *pgconn.PgConn) error {
	if conn.ParameterStatus("server_encoding") != "SQL_ASCII" {
		return nil
	}
	return conn.Exec(ctx, `SET client_encoding = 'SQL_ASCII'`).Close()
}

var errMalformed = errors.New("not a valid URL or DSN: write postgres://user:password@host:5432/database, " +
	"check its parameters, and percent-encode any of @ : / ? # % in the password")

func explain(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return file
	}
	return errMalformed
}

// DatabaseName is the database that config connects to.
func DatabaseName(config *pgxpool.Config) string {
	if config.ConnConfig.Database != "" {
		return config.ConnConfig.Database
	}
	return config.ConnConfig.User
}

// Direct reports whether conn has a server session to itself, and so can use LISTEN, session locks and
// named statements. A pooler hands out a process id of its own making, which gives it away.
func Direct(ctx context.Context, conn *pgx.Conn) (bool, error) {
	const key = "direct"
	data := conn.PgConn().CustomData()
	if direct, known := data[key].(bool); known {
		return direct, nil
	}
	var pid uint32
	if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid); err != nil {
		return false, err
	}
	direct := pid == conn.PgConn().PID()
	data[key] = direct
	return direct, nil
}

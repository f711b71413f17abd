package testenv

import (
	"context"
	"fmt"
	"syscall"
)

// PgBouncer is a private pooler in transaction mode, otherwise on its default settings.
type PgBouncer struct {
	daemon
	// URL reaches the database through the pooler.
	URL string
}

// StartPgBouncer starts a pooler in front of the database at databaseURL.
func StartPgBouncer(ctx context.Context, databaseURL string) (*PgBouncer, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	target := mustParse(databaseURL)
	password, _ := target.User.Password()
	b := &PgBouncer{URL: WithAddr(databaseURL, localAddr(port))}
	b.argv, b.quit = []string{"pgbouncer", "pgbouncer.ini"}, syscall.SIGKILL
	b.ready = func(ctx context.Context) error { return dialAndClose(ctx, localAddr(port)) }
	return b, b.firstStart(ctx, "pgbouncer", func() error {
		return b.write(map[string]string{
			"users":         fmt.Sprintf("%q %q\n", target.User.Username(), password),
			"pgbouncer.ini": fmt.Sprintf(pgBouncerConfig, target.Hostname(), target.Port(), loopback, port),
		})
	})
}

const pgBouncerConfig = `[databases]
* = host=%s port=%s

[pgbouncer]
listen_addr = %s
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
`

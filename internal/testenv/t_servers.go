package testenv

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// NewPostgres starts a private PostgreSQL server for the test.
func NewPostgres(t testing.TB, opts PostgresOptions) *Postgres {
	t.Helper()
	server, err := StartPostgres(t.Context(), opts)
	return owned(t, server, err)
}

// NewStandby starts a standby of p for the test.
func (p *Postgres) NewStandby(t testing.TB) *Postgres {
	t.Helper()
	standby, err := p.StartStandby(t.Context())
	return owned(t, standby, err)
}

// NewRabbitMQ starts a private broker for the test. That takes seconds, so share it between subtests.
func NewRabbitMQ(t testing.TB, opts RabbitMQOptions) *RabbitMQ {
	t.Helper()
	broker, err := StartRabbitMQ(t.Context(), opts)
	return owned(t, broker, err)
}

// NewPeer adds a node to r's cluster for the test.
func (r *RabbitMQ) NewPeer(t testing.TB) *RabbitMQ {
	t.Helper()
	peer, err := r.StartPeer(t.Context())
	return owned(t, peer, err)
}

// NewPgBouncer starts a pooler in front of a database for the test.
func NewPgBouncer(t testing.TB, databaseURL string) *PgBouncer {
	t.Helper()
	bouncer, err := StartPgBouncer(t.Context(), databaseURL)
	return owned(t, bouncer, err)
}

// NewProxy starts a proxy to the server at serverURL, and returns the URL that goes through it.
func NewProxy(t testing.TB, serverURL string) (*Proxy, string) {
	t.Helper()
	proxy, err := StartProxy(Addr(serverURL))
	return owned(t, proxy, err), proxy.URL(serverURL)
}

// NewAuthority makes a private CA for the test.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	authority, err := CreateAuthority(t.TempDir())
	require.NoError(t, err)
	return authority
}

// owned checks that a server started, and closes it when the test ends, showing its log after a failure.
func owned[S io.Closer](t testing.TB, server S, err error) S {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() {
		if logger, ok := io.Closer(server).(interface{ Logs() string }); ok && t.Failed() {
			t.Logf("log of %T:\n%s", server, tail(logger.Logs()))
		}
		require.NoError(t, server.Close())
	})
	return server
}

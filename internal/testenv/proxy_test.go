package testenv_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The fault tests prove nothing unless the faults are real.
func TestProxyFaults(t *testing.T) {
	t.Parallel()
	db := testenv.NewBareDatabase(t)
	proxy, url := testenv.NewProxy(t, db.URL)
	stalls := func(conn *pgx.Conn, sql string) {
		t.Helper()
		answered := make(chan error, 1)
		go func() { _, err := conn.Exec(t.Context(), sql); answered <- err }()
		select {
		case err := <-answered:
			t.Fatalf("got an answer: %v", err)
		case <-time.After(200 * time.Millisecond):
		}
		proxy.Restore()
		require.NoError(t, <-answered, "what was kept back is delivered")
	}

	conn := testenv.Connect(t, url)
	proxy.Silence()
	stalls(conn, "SELECT")
	proxy.HoldReplies()
	stalls(conn, "SELECT 'marker'")

	bystander := testenv.Connect(t, url)
	require.Equal(t, 1, proxy.SilenceWhere(func(sent []byte) bool { return bytes.Contains(sent, []byte("marker")) }))
	require.NoError(t, bystander.Ping(t.Context()))
	stalls(conn, "SELECT")

	proxy.SetDelay(100 * time.Millisecond)
	start := time.Now()
	require.NoError(t, conn.Ping(t.Context()))
	require.GreaterOrEqual(t, time.Since(start), 100*time.Millisecond)
	proxy.SetDelay(0)

	proxy.Cut()
	require.Error(t, conn.Ping(t.Context()))
	proxy.Refuse()
	_, err := pgx.Connect(context.Background(), url)
	require.Error(t, err)
	proxy.Restore()
	require.NoError(t, testenv.Connect(t, url).Ping(t.Context()))
}

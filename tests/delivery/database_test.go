package delivery_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func newRigOnPrivateDatabase(t *testing.T) (*rig, *testenv.Postgres) {
	t.Helper()
	t.Parallel()
	server := testenv.NewPostgres(t, testenv.PostgresOptions{})
	return newRigOn(t, server.NewDatabase(t), testenv.NewVhost(t)), server
}

func (r *rig) restartDatabase(server *testenv.Postgres) {
	r.t.Helper()
	require.NoError(r.t, server.Start(r.t.Context()))
	r.db.Pool.Reset()
}

func TestDatabaseKilledThreeTimes(t *testing.T) {
	r, server := newRigOnPrivateDatabase(t)
	got := r.subscribe()
	r.start()
	r.interruptThreeTimes(func() {
		server.Kill()
		r.restartDatabase(server)
	})
	r.requireAllDelivered(got)
	assert.Equal(t, 10_000, r.count("true"))
}

func TestRelayFollowsAPromotedStandby(t *testing.T) {
	r, primary := newRigOnPrivateDatabase(t)
	standby := primary.NewStandby(t)
	got := r.subscribe()
	r.env["RELAY_DATABASE_URL"] = testenv.WithAddr(r.db.URL, testenv.Addr(standby.URL)+","+testenv.Addr(primary.URL))
	relay := r.start()
	r.write(100, events{keys: 4})
	r.requireAllDelivered(got)

	// The old primary stays up, so the relay's connections to it stay open.
	r.db.Exec(t, `ALTER SYSTEM SET default_transaction_read_only = on`)
	r.db.Exec(t, `SELECT pg_reload_conf()`)
	relay.WaitLog(t, "read-only")
	r.db = r.db.On(t, standby)
	r.awaitCount(100, "status = 'sent'")
	require.NoError(t, standby.Promote(t.Context()))

	r.write(100, events{keys: 4})
	r.requireAllDelivered(got)
	relay.WaitReady(t)
}

func TestOldConfirmDoesNotMarkARowThatReusesItsSeq(t *testing.T) {
	r, primary := newRigOnPrivateDatabase(t)
	got := r.subscribe()
	broker, database := r.proxyBroker(), r.proxyDatabase()
	relay := r.startActive()
	r.roundTrip(got)
	standby := primary.NewStandby(t)
	require.NoError(t, standby.Promote(t.Context()))

	// The standby lacks these rows, and the relay has yet to hear their confirms.
	broker.HoldReplies()
	got.WaitFor(t, r.write(100, events{keys: 100})...)
	lastSeq := testenv.Value[int64](t, r.db, `SELECT max(seq) FROM outbox.events`)
	r.db = r.db.On(t, standby)
	fresh := r.write(100, events{typ: "invoice.issued", keys: 100})
	require.Greater(t, r.count("status = 'pending' AND seq <= $1", lastSeq), 50, "rows that reuse a seq")

	database.Retarget(testenv.Addr(standby.URL))
	primary.Kill()
	r.awaitRenewal()
	require.NotContains(t, relay.Logs(), "broker is unavailable", "the old confirms must still be awaited")
	broker.Restore()

	// Nothing is bound for the new rows, so only an old confirm could make one sent.
	r.awaitCount(0, "status = 'pending'")
	require.Equal(t, 100, r.count("status = 'unrouted'"))
	r.vhost.Subscribe(t, "events", "invoice.*").WaitFor(t, fresh...)
}

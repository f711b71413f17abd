package delivery_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/migrations"
)

func newUnmigratedRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return newRigOn(t, testenv.NewBareDatabase(t), testenv.NewVhost(t))
}

func TestPromiseRollingUpgrades(t *testing.T) {
	r := newUnmigratedRig(t)
	got := r.subscribe()
	relay := r.start()
	relay.WaitLog(t, "relay migrate")
	awaitUnready(t, relay, "relay migrate")
	testenv.MustCLI(t, r.env, "migrate")
	r.roundTrip(got)

	// A later release migrates under the running relay, which then restarts.
	const record = `INSERT INTO outbox.migrations (version, min_version) VALUES ($1, $2)`
	r.db.Exec(t, `ALTER TABLE outbox.events ADD tenant text DEFAULT 'none'; ALTER TABLE outbox.lease ADD zone text`)
	r.db.Exec(t, record, migrations.Latest()+1, 1)
	r.roundTrip(got)
	r.stop(relay)
	testenv.MustCLI(t, r.env, "migrate")
	relay = r.start()
	r.roundTrip(got)

	// The release after that cannot work beside this one.
	r.db.Exec(t, record, migrations.Latest()+2, migrations.Latest()+2)
	for _, old := range []*testenv.Relay{relay, r.start()} {
		old.WaitLog(t, "upgrade")
		awaitUnready(t, old, "upgrade")
	}
}

func TestPromiseAGoodGuest(t *testing.T) {
	r := newUnmigratedRig(t)
	got := r.subscribe()
	var owner string
	owner, r.env["RELAY_DATABASE_URL"] = r.db.NewRole(t)
	r.db.Exec(t, `CREATE SCHEMA outbox AUTHORIZATION `+owner)
	testenv.MustCLI(t, r.env, "migrate")
	broker := r.proxyBroker()
	r.startActive()
	r.roundTrip(got)
	assert.Equal(t, []string{"plpgsql"}, testenv.Column[string](t, r.db, `SELECT extname FROM pg_extension`))
	assert.Zero(t, testenv.Value[int](t, r.db, `SELECT count(*) FROM pg_replication_slots WHERE database = current_database()`))

	broker.HoldReplies()
	got.WaitFor(t, r.write(20, events{keys: 20})...)
	waitingSince := testenv.Value[string](t, r.db, `SELECT clock_timestamp()::text`)
	r.writeIn(r.impatientWriter(), 20, events{keys: 20})
	testenv.Eventually(t, "the relay to have no transaction from before the wait", func() bool {
		const open = `SELECT count(*) FROM pg_stat_activity WHERE usename = $1 AND xact_start < $2::text::timestamptz`
		return testenv.Value[int](t, r.db, open, owner, waitingSince) == 0
	})
	require.Equal(t, 40, r.count("status = 'pending'"), "the relay should still be waiting")
	r.db.Exec(t, `SELECT FROM outbox.events WHERE status = 'pending' FOR UPDATE NOWAIT`)

	broker.Restore()
	r.requireAllDelivered(got)
}

// impatientWriter returns a session whose statements fail rather than queue for a lock.
func (r *rig) impatientWriter() querier {
	return testenv.Connect(r.t, testenv.WithParam(r.db.URL, "lock_timeout", "1s"))
}

// openLongTransactions holds the locks of a pg_dump and of a slow writer until end is called.
func (r *rig) openLongTransactions() (end func()) {
	dump, slow := r.db.Begin(r.t), r.db.Begin(r.t)
	_, err := dump.Exec(r.t.Context(), `LOCK outbox.events, outbox.lease, outbox.migrations IN ACCESS SHARE MODE`)
	require.NoError(r.t, err)
	r.writeIn(slow, 1, events{})
	return func() {
		require.NoError(r.t, dump.Commit(r.t.Context()))
		require.NoError(r.t, slow.Commit(r.t.Context()))
	}
}

func TestMigrateAndRestartDuringLongTransactions(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	relay := r.startActive()
	end := r.openLongTransactions()

	testenv.MustCLI(t, r.env, "migrate")
	r.stop(relay)
	r.startActive()
	got.WaitFor(t, r.writeIn(r.impatientWriter(), 10, events{key: "k"})...)
	end()
	r.requireAllDelivered(got)
}

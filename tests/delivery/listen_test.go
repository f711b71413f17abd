package delivery_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// asleep reports whether a relay holds the lock that makes writers notify.
func (r *rig) asleep() bool {
	return testenv.Value[bool](r.t, r.db, `
		SELECT EXISTS (SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
			WHERE d.datname = current_database() AND locktype = 'advisory' AND mode = 'ExclusiveLock' AND granted
				AND objid = 'outbox.events'::regclass)`)
}

func (r *rig) awaitSleep() {
	r.t.Helper()
	testenv.Eventually(r.t, "the relay to fall asleep", r.asleep)
}

// notificationsDuring counts what writers send on the relay's channel while write runs.
func (r *rig) notificationsDuring(write func()) (count int) {
	r.t.Helper()
	channel := testenv.Value[string](r.t, r.db, `SELECT 'outbox_' || 'outbox.events'::regclass::oid`)
	conn := testenv.Connect(r.t, r.db.URL)
	defer func() { assert.NoError(r.t, conn.Close(r.t.Context())) }()
	_, err := conn.Exec(r.t.Context(), "LISTEN "+channel)
	require.NoError(r.t, err)
	write()
	r.db.Exec(r.t, `SELECT pg_notify($1, 'end')`, channel)
	for ; ; count++ {
		notification, err := conn.WaitForNotification(r.t.Context())
		require.NoError(r.t, err)
		if notification.Payload == "end" {
			return count
		}
	}
}

func TestWritersWakeASleepingRelay(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.env["RELAY_POLL_INTERVAL"] = "1h"
	r.start()
	// The sweep that backs promise 8 would find one event in this time, but not ten in turn.
	testenv.Within(t, noticeLimit, "ten events, each written after the last arrived", func() bool {
		r.awaitSleep()
		r.roundTrip(got)
		return got.Len() == 10
	})
	r.awaitSleep()
	assert.Equal(t, 1, r.notificationsDuring(func() { r.write(5, events{}) }))
}

func TestWritersDoNotNotifyUnlessARelaySleeps(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	assert.Zero(t, r.notificationsDuring(func() { r.write(1, events{}) }), "with no relay")

	// This writer did not notify, so the relay must stay awake until it ends.
	silent := r.db.Begin(t)
	r.writeIn(silent, 1, events{})
	r.startActive()
	assert.Zero(t, r.notificationsDuring(func() { r.roundTrip(got); r.roundTrip(got) }), "with a relay that is awake")
	require.NoError(t, silent.Commit(t.Context()))
	r.requireAllDelivered(got)
}

// awaitWaking lets the relay fall asleep, and repeats disturb until it gives up the lock that makes writers
// notify. Queueing for that lock catches the moment, however soon the relay sleeps again.
func (r *rig) awaitWaking(disturb func()) {
	r.t.Helper()
	r.awaitSleep()
	conn := testenv.Connect(r.t, r.db.URL).PgConn()
	queued := conn.Exec(r.t.Context(), `SELECT pg_advisory_lock_shared(1868722296, 'outbox.events'::regclass::oid::integer)`)
	lockIs := func(granted bool) bool {
		return testenv.Value[bool](r.t, r.db,
			`SELECT EXISTS (SELECT FROM pg_locks WHERE pid = $1 AND locktype = 'advisory' AND granted = $2)`, conn.PID(), granted)
	}
	testenv.Eventually(r.t, "a place in the lock's queue", func() bool { return lockIs(false) })
	testenv.Eventually(r.t, "the relay to wake", func() bool {
		disturb()
		return lockIs(true)
	})
	require.NoError(r.t, queued.Close())
}

func TestABusyRelayStopsTheNotifications(t *testing.T) {
	t.Run("many events in few commits", func(t *testing.T) {
		r := newRig(t)
		got := r.subscribe()
		r.startActive()
		r.awaitWaking(func() { r.write(500, events{}) })
		r.requireAllDelivered(got)
	})
	t.Run("a streak of notifications at a low rate of events", func(t *testing.T) {
		r := newRig(t)
		r.startActive()
		r.awaitWaking(func() {
			r.db.Exec(t, `SELECT pg_notify('outbox_' || 'outbox.events'::regclass::oid, n::text) FROM generate_series(1, 200) n`)
		})
	})
}

func TestPollingOnlyAllowsTwoPhaseCommit(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.env["RELAY_LISTEN"] = "false"
	r.startActive()
	r.roundTrip(got)

	prepare := func() (id, name string) {
		tx, name := r.db.Begin(t), "'"+testenv.UniqueName("tx")+"'"
		id = r.writeIn(tx, 1, events{key: "k"})[0]
		_, err := tx.Exec(t.Context(), "PREPARE TRANSACTION "+name)
		require.NoError(t, err)
		return id, name
	}
	id, committed := prepare()
	_, rolledBack := prepare()
	assert.Zero(t, r.notificationsDuring(func() { r.roundTrip(got); r.awaitRenewal(); r.roundTrip(got) }))
	assert.False(t, got.Has(id))

	r.db.Exec(t, "ROLLBACK PREPARED "+rolledBack)
	r.db.Exec(t, "COMMIT PREPARED "+committed)
	r.write(1, events{key: "k"})
	r.requireAllDelivered(got)
}

func TestTwoRelaysThroughPgBouncer(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.env["RELAY_DATABASE_URL"] = testenv.NewPgBouncer(t, r.db.URL).URL
	testenv.MustCLI(t, r.env, "migrate")
	first, second := r.startActive(), r.startStandby()
	writer := testenv.Connect(t, testenv.WithParam(r.env["RELAY_DATABASE_URL"], "default_query_exec_mode", "cache_describe"))

	for _, relay := range []*testenv.Relay{first, second} {
		relay.WaitLog(t, "polling only")
		for range 20 {
			r.writeIn(writer, 25, events{keys: 10})
		}
		r.requireAllDelivered(got)
		r.stop(relay)
		assert.Equal(t, 1, strings.Count(relay.Logs(), "polling only"))
		assert.NotContains(t, relay.Logs(), "unavailable")
	}
	assert.Equal(t, 1000, got.Len())
	assert.False(t, r.asleep(), "a lock leaked into the pool")
}

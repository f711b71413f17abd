package delivery_test

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// A row is sent only once its confirm has arrived, so a relay that dies before then loses nothing.
func TestPromiseNoLoss(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	broker := r.proxyBroker()
	relay := r.startActive()
	r.roundTrip(got)

	broker.HoldReplies()
	got.WaitFor(t, r.write(50, events{keys: 50})...)
	broker.Silence()
	r.write(50, events{key: "never reached the broker", keys: 50})
	r.awaitRenewal()
	relay.Kill()
	require.Equal(t, 100, r.count("status = 'pending'"))

	broker.Cut()
	broker.Restore()
	r.start()
	r.requireAllDelivered(got)
}

func TestPromiseNoPhantoms(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.startActive()

	rolledBack, partly := r.db.Begin(t), r.db.Begin(t)
	r.writeIn(rolledBack, 10, events{key: "k"})
	r.writeIn(partly, 1, events{key: "k"})
	savepoint, err := partly.Begin(t.Context())
	require.NoError(t, err)
	r.writeIn(savepoint, 10, events{key: "k"})
	r.roundTrip(got)

	require.NoError(t, savepoint.Rollback(t.Context()))
	require.NoError(t, partly.Commit(t.Context()))
	require.NoError(t, rolledBack.Rollback(t.Context()))
	r.write(1, events{key: "k"})
	r.requireAllDelivered(got)
	assert.Equal(t, 3, got.Len())
}

// suspendWALWriter stops the process between two rounds. Within one it may hold a lock that every commit needs.
func (r *rig) suspendWALWriter() {
	r.t.Helper()
	pid := testenv.Value[int](r.t, r.db, `SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'`)
	testenv.Eventually(r.t, "the WAL writer to stop while idle", func() bool {
		require.NoError(r.t, syscall.Kill(pid, syscall.SIGSTOP))
		idle := testenv.Value[bool](r.t, r.db,
			`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event = 'WalWriterMain')`, pid)
		if !idle {
			require.NoError(r.t, syscall.Kill(pid, syscall.SIGCONT))
		}
		return idle
	})
}

func TestPromiseNoPhantomsWithAsynchronousCommit(t *testing.T) {
	t.Parallel()
	server := testenv.NewPostgres(t, testenv.PostgresOptions{
		Settings: []string{"synchronous_commit=off", "autovacuum=off", "bgwriter_lru_maxpages=0"},
	})
	r := newRigOn(t, server.NewDatabase(t), testenv.NewVhost(t))
	got := r.subscribe()
	r.db.Exec(t, `CREATE TABLE control (); CHECKPOINT`)
	relay := r.startActive()

	// With the WAL writer suspended, an asynchronous commit stays in memory, and the crash takes it back.
	r.suspendWALWriter()
	for range 5 {
		got.WaitFor(t, r.write(1, events{key: "k"})...)
	}
	relay.Kill()
	// A commit that the relay left under way would flush the control row along with its own.
	testenv.Eventually(t, "the relay's sessions to end", func() bool {
		return testenv.Value[int](t, r.db, `SELECT count(*) FROM pg_stat_activity WHERE application_name = 'outbox-relay'`) == 0
	})
	r.db.Exec(t, `INSERT INTO control DEFAULT VALUES`)
	server.Kill()
	r.restartDatabase(server)

	require.Zero(t, testenv.Value[int](t, r.db, `SELECT count(*) FROM control`), "the crash should take back other commits")
	assert.ElementsMatch(t, idsOf(firstDeliveries(got.Messages())), testenv.Column[string](t, r.db, `SELECT id::text FROM outbox.events`))
}

func TestPromiseTheTableIsTheTruth(t *testing.T) {
	t.Parallel()
	for name, sql := range map[string]string{
		"a manual update": `UPDATE outbox.events SET status = 'pending' WHERE seq = 2`,
		"a restarted sequence": `ALTER TABLE outbox.events ALTER seq RESTART;
			INSERT INTO outbox.events (type, payload) VALUES ('order.created', '0')`,
		"a missed notification": `SET LOCAL session_replication_role = replica;
			INSERT INTO outbox.events (type, payload) VALUES ('order.created', '0')`,
		"a restored old row": `INSERT INTO outbox.events (seq, type, payload) VALUES (-5, 'order.created', '0')`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			got := r.subscribe()
			r.env["RELAY_POLL_INTERVAL"] = "1h"
			r.write(10, events{})
			r.start()
			r.requireAllDelivered(got)
			r.awaitSleep()

			r.db.Exec(t, sql)
			testenv.Within(t, noticeLimit, "the row to be noticed", func() bool { return got.Len() == 11 })
			r.requireAllDelivered(got)
		})
	}
}

func TestDumpRestoredIntoANewCluster(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.startActive().Kill() // The dump then holds a lease as well.
	r.write(100, events{keys: 7})
	dump, err := exec.CommandContext(t.Context(), "pg_dump", r.db.URL).Output()
	require.NoError(t, err)

	r.db = testenv.NewPostgres(t, testenv.PostgresOptions{}).NewBareDatabase(t)
	r.env["RELAY_DATABASE_URL"] = r.db.URL
	restore := exec.CommandContext(t.Context(), "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", r.db.URL)
	restore.Stdin = strings.NewReader(string(dump))
	output, err := restore.CombinedOutput()
	require.NoError(t, err, "%s", output)

	r.start()
	r.write(100, events{keys: 7})
	r.requireAllDelivered(got)
	assert.Equal(t, 200, got.Len())
}

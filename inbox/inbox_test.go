package inbox_test

import (
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/internal/testenv"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

func newInbox(t *testing.T) *testenv.Database {
	db := testenv.NewBareDatabase(t)
	require.NoError(t, inbox.Install(t.Context(), db.Pool))
	return db
}

func claim(t *testing.T, db *testenv.Database, consumer, id string) bool {
	return testenv.Value[bool](t, db, `SELECT inbox.claim($1, $2)`, consumer, id)
}

func TestAnIDIsClaimedOnceByEachConsumer(t *testing.T) {
	t.Parallel()
	db := newInbox(t)
	id := uuid.New().String()
	assert.True(t, claim(t, db, "billing", id))
	assert.False(t, claim(t, db, "billing", id))
	assert.False(t, testenv.Value[bool](t, db, `SELECT inbox.claim('billing', $1::uuid)`, id))
	assert.True(t, claim(t, db, "shipping", id))
	for _, missing := range []string{`''`, `NULL`} {
		_, err := db.Pool.Exec(t.Context(), `SELECT inbox.claim('billing', `+missing+`)`)
		require.ErrorContains(t, err, "id")
	}
}

func TestAConcurrentClaimWaitsForTheFirstOnesOutcome(t *testing.T) {
	t.Parallel()
	db := newInbox(t)
	for id, committed := range map[string]bool{"committed": true, "rolled back": false} {
		first, second := db.Begin(t), db.Begin(t)
		_, err := inbox.Claim(t.Context(), first, "billing", id)
		require.NoError(t, err)
		var won bool
		var waiting errgroup.Group
		waiting.Go(func() (err error) {
			won, err = inbox.Claim(t.Context(), second, "billing", id)
			return err
		})
		testenv.Eventually(t, "the second claim to wait", func() bool {
			return testenv.Value[bool](t, db, `SELECT pg_blocking_pids($1) <> '{}'`, second.Conn().PgConn().PID())
		})
		if committed {
			require.NoError(t, first.Commit(t.Context()))
		} else {
			require.NoError(t, first.Rollback(t.Context()))
		}
		require.NoError(t, waiting.Wait())
		assert.Equal(t, !committed, won)
	}
}

func TestAClaimCommitsDurably(t *testing.T) {
	t.Parallel()
	tx := newInbox(t).Begin(t)
	_, err := tx.Exec(t.Context(), `SET synchronous_commit = off; SELECT inbox.claim('billing', 'a')`)
	require.NoError(t, err)
	var setting string
	require.NoError(t, tx.QueryRow(t.Context(), `SHOW synchronous_commit`).Scan(&setting))
	assert.Equal(t, "on", setting)
}

func TestOldIDsAreCleanedUp(t *testing.T) {
	t.Parallel()
	db := newInbox(t)
	role, url := db.NewRole(t)
	db.Exec(t, `SELECT inbox.grant_consumer($1::text::regrole)`, role)
	conn := testenv.Connect(t, url)
	db.Exec(t, `INSERT INTO inbox.claims SELECT 'old', n, now() - interval '31 days' FROM generate_series(1, 1500) n;
		INSERT INTO inbox.claims SELECT 'recent', n, now() - interval '29 days' FROM generate_series(1, 2500) n`)
	consumers := func() []string {
		return testenv.Column[string](t, db, `SELECT DISTINCT consumer FROM inbox.claims ORDER BY 1`)
	}

	_, err := conn.Exec(t.Context(), `SELECT inbox.claim('new', n::text) FROM generate_series(1, 200) n`)
	require.NoError(t, err)
	assert.Equal(t, []string{"new", "recent"}, consumers(), "claims alone clean up")

	db.Exec(t, `UPDATE inbox.settings SET retention = '7 days'`)
	require.NoError(t, inbox.CleanUp(t.Context(), conn))
	assert.Equal(t, []string{"new"}, consumers())
}

func TestAForgottenIDIsClaimedAgain(t *testing.T) {
	t.Parallel()
	db := newInbox(t)
	db.Exec(t, `SELECT inbox.claim(c, id) FROM unnest('{billing,shipping}'::text[]) c, unnest('{a,b,c}'::text[]) id;
		UPDATE inbox.claims SET claimed_at = now() - interval '2 days' WHERE id = 'c'`)

	forgotten, err := inbox.Forget(t.Context(), db.Pool, "billing", "a", "unknown")
	require.NoError(t, err)
	assert.EqualValues(t, 1, forgotten)
	assert.True(t, claim(t, db, "billing", "a"))
	assert.False(t, claim(t, db, "billing", "b"))

	assert.Equal(t, 2, testenv.Value[int](t, db, `SELECT inbox.forget_since('billing', now() - interval '1 day')`))
	assert.Equal(t, []string{"billing c", "shipping a", "shipping b", "shipping c"},
		testenv.Column[string](t, db, `SELECT consumer || ' ' || id FROM inbox.claims ORDER BY 1`))
}

func TestInstallIsSafeToRunConcurrentlyAndAgain(t *testing.T) {
	t.Parallel()
	db := testenv.NewBareDatabase(t)
	var installs errgroup.Group
	for range 4 {
		installs.Go(func() error { return inbox.Install(t.Context(), db.Pool) })
	}
	require.NoError(t, installs.Wait())
	require.True(t, claim(t, db, "billing", "a"))

	_, err := inbox.Claim(t.Context(), db.Begin(t), "billing", "still open")
	require.NoError(t, err)
	testenv.MustCLI(t, testenv.Env{"RELAY_DATABASE_URL": db.URL}, "migrate", "--inbox")
	assert.False(t, claim(t, db, "billing", "a"))
	assert.False(t, testenv.Value[bool](t, db, `SELECT to_regnamespace('outbox') IS NOT NULL`))
}

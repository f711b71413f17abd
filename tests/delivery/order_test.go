package delivery_test

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/internal/testenv"
)

// Writers lock a business row and enqueue its new version, while connections are cut and relays killed.
func TestPromiseOrderByKey(t *testing.T) {
	const accounts, writers, rounds, commitsEach = 5, 4, 4, 50
	r := newRig(t)
	got := r.subscribe()
	broker, database := r.proxyBroker(), r.proxyDatabase()
	r.db.Exec(t, `CREATE TABLE accounts AS SELECT id, 0 AS version FROM generate_series(0, $1 - 1) id`, pgx.QueryExecModeSimpleProtocol, accounts)
	relay := r.startActive()
	restart := func() { relay.Kill(); relay = r.start() }

	for _, fault := range [rounds]func(){broker.Cut, database.Cut, restart, broker.Cut} {
		before := got.Len()
		var group errgroup.Group
		for writer := range writers {
			group.Go(func() error {
				for i := range commitsEach {
					const bump = `
						WITH account AS (UPDATE accounts SET version = version + 1 WHERE id = $1 RETURNING *)
						SELECT outbox.enqueue('order.changed', to_json(version), key => id::text) FROM account`
					if _, err := r.db.Pool.Exec(t.Context(), bump, (writer+i)%accounts); err != nil {
						return err
					}
				}
				return nil
			})
		}
		got.Wait(t, before+commitsEach)
		fault()
		require.NoError(t, group.Wait())
	}
	r.requireAllDelivered(got)
	assert.Equal(t, rounds*writers*commitsEach, r.count("true"))
}

func TestLateCommitIsDelivered(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.startActive()
	slow := r.db.Begin(t)
	late := r.writeIn(slow, 1, events{key: "late"})[0]
	for range 3 {
		r.roundTrip(got)
	}
	require.False(t, got.Has(late))
	require.NoError(t, slow.Commit(t.Context()))
	r.write(1, events{key: "late"})
	r.requireAllDelivered(got)
}

func TestOrderFollowsTheWriteNotTheTransactionsStart(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	older := r.db.Begin(t)
	_, err := older.Exec(t.Context(), `SELECT pg_current_xact_id()`)
	require.NoError(t, err)
	version1 := r.write(1, events{key: "k"})
	version2 := r.writeIn(older, 1, events{key: "k"})
	require.NoError(t, older.Commit(t.Context()))

	r.start()
	assert.Equal(t, slices.Concat(version1, version2), idsOf(got.Wait(t, 2)))
}

func TestRetriedEventGoesBeforeItsSuccessors(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	ids := r.write(20, events{key: "k"})
	r.db.Exec(t, `UPDATE outbox.events SET headers = '{"CC": "not a list"}' WHERE id = $1`, ids[0])
	r.start()
	r.awaitStatus(ids[0], "failed")
	r.write(5, events{key: "k"})
	r.roundTrip(got)
	require.Equal(t, 1, got.Len(), "the failed event holds its key")

	r.db.Exec(t, `UPDATE outbox.events SET headers = NULL WHERE id = $1`, ids[0])
	testenv.MustCLI(t, r.env, "events", "retry", ids[0])
	r.requireAllDelivered(got)
}

func TestPromiseDuplicatesAreRecognisable(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	broker := r.proxyBroker()
	r.startActive()
	r.roundTrip(got)

	broker.HoldReplies()
	id := r.write(1, events{key: "k"})[0]
	got.WaitFor(t, id)
	broker.Cut()

	copies := got.Wait(t, 3)[1:]
	assert.Equal(t, []string{id, id}, idsOf(copies))
	assert.Equal(t, copies[0].Body, copies[1].Body)
	assert.Equal(t, copies[0].Headers, copies[1].Headers)
	r.requireAllDelivered(got)
}

package delivery_test

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestEventsThatFellDueInAnOutageGoBeforeLaterOnes(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	// More than one statement releases, as a stopped relay would have left them.
	due := testenv.Column[string](t, r.db, `INSERT INTO outbox.events (type, key, payload, deliver_at, waits_for)
		SELECT 'order.created', 'k' || n, '1', now(), 'time' FROM generate_series(1, 2100) n RETURNING id::text`)
	later := testenv.Value[string](t, r.db, `SELECT outbox.enqueue('order.created', '2', key => 'k2100')::text`)
	r.start()
	arrived := idsOf(got.WaitFor(t, due[2099], later))
	require.Less(t, slices.Index(arrived, due[2099]), slices.Index(arrived, later))
}

func TestLockedWaitingRowHoldsUpNothing(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	locked, other := r.write(1, events{typ: "nobody"})[0], r.write(1, events{typ: "nobody.else"})[0]
	relay := r.start()
	r.awaitAttempts(locked, 1)
	tx := r.db.Begin(t)
	testenv.Eventually(t, "the row to be locked while it waits", func() bool {
		tag, err := tx.Exec(t.Context(), `UPDATE outbox.events SET routing_key = 'order.found' WHERE id = $1 AND waits_for = 'retry'`, locked)
		require.NoError(t, err)
		return tag.RowsAffected() == 1
	})
	_, err := tx.Exec(t.Context(), `SELECT outbox.changed()`)
	require.NoError(t, err)
	r.awaitAttempts(other, r.row(other).attempts+2)
	r.roundTrip(got)
	require.NotContains(t, relay.Logs(), "unavailable")
	require.NoError(t, tx.Commit(t.Context()))
	got.WaitFor(t, locked)
}

func TestRoutingKeysWithIDsHideNoOtherWaitingEvent(t *testing.T) {
	r := newRig(t)
	r.db.Exec(t, `INSERT INTO outbox.events (type, routing_key, payload) SELECT 'audit', 'audit.' || n, '1' FROM generate_series(1, 5000) n`)
	unrouted := r.write(1, events{typ: "order.created"})[0]
	refused := r.write(1, events{exchange: "later"})[0]
	r.startPlain()
	r.awaitCount(5002, "attempts > 0")
	got := r.subscribe()
	r.forwardExchange("later")
	got.WaitFor(t, unrouted, refused)
	r.vhost.Subscribe(t, "events", "audit.*")
	r.awaitCount(5002, "status = 'sent'")
}

func TestWaitingRowsMendedByHandAreNoticed(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	refused := r.write(3, events{exchange: "missing"})
	r.write(1, events{key: "k", exchange: "missing"})
	follower := r.write(1, events{key: "k"})[0]
	r.start()
	r.awaitCount(5, "waits_for IS NOT NULL")
	r.db.Exec(t, `UPDATE outbox.events SET key = NULL WHERE id = $1`, follower)
	r.db.Exec(t, `UPDATE outbox.events SET exchange = NULL WHERE id = $1`, refused[1])
	got.WaitFor(t, follower, refused[1])
}

func TestManyOpenGapsDoNotHideTheTail(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.proxyBroker().SetDelay(20 * time.Millisecond)
	r.writeIn(r.db.Begin(t), 1, events{})
	r.db.Exec(t, `INSERT INTO outbox.events (type, key, payload, status)
		SELECT 'order.created', 'hot', '1', CASE n % 2 WHEN 0 THEN 'sent' ELSE 'pending' END FROM generate_series(1, 20000) n`)
	other := r.write(1, events{key: "other"})[0]
	r.startPlain()
	require.Less(t, slices.Index(idsOf(got.WaitFor(t, other)), other), 1000)
}

func TestFullQueueStopsABacklogWhateverItsHeaders(t *testing.T) {
	r := newRig(t)
	healthy := r.subscribe()
	r.vhost.DeclareQueue(t, "full", amqp.Table{amqp.QueueMaxLenArg: 0, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish})
	r.vhost.Bind(t, "full", "events", "order.#")
	r.db.Exec(t, `INSERT INTO outbox.events (type, payload, headers)
		SELECT 'order.created', '1', jsonb_build_object('request-id', n) FROM generate_series(1, 8000) n`)
	r.startPlain()
	r.awaitCount(8000, "last_error IS NOT NULL")
	require.Less(t, healthy.Len(), 4200, "no more than were in flight at the first nacks")
}

func TestListenerOutlastsLightTraffic(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	relay := r.start()
	// The server ends a session that has sent no statement for 15 seconds.
	for range 17 {
		r.roundTrip(got)
		time.Sleep(time.Second)
	}
	require.NotContains(t, relay.Logs(), "listening is unavailable")
}

package delivery_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestPromiseOneBadEventHoldsOnlyItsKey(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	good := r.write(200, events{key: "before", keys: 100})
	bad := r.write(1, events{key: "k", exchange: "missing"})[0]
	held := r.write(3, events{key: "k"})
	good = append(good, r.write(200, events{key: "after", keys: 100})...)
	relay := r.start()

	got.WaitFor(t, good...)
	refused := r.awaitAttempts(bad, 2)
	assert.Equal(t, "pending", refused.status)
	assert.Contains(t, refused.lastError, "missing")
	r.awaitCount(len(good), "status = 'sent'")
	assert.Zero(t, r.count("id <> $1 AND (last_error IS NOT NULL OR attempts > (status = 'sent')::int)", bad), "innocent events were charged")

	// The hold is in the table, so it outlasts the relay.
	r.stop(relay)
	r.start()
	r.write(1, events{key: "k"})
	r.roundTrip(got)
	assert.False(t, got.Has(held[0]))

	// The exchange appears with its route, or the event could go unrouted in between and free its key.
	r.forwardExchange("missing")
	r.requireAllDelivered(got)
}

// forwardExchange declares an exchange that passes every message on to the relay's own.
func (r *rig) forwardExchange(exchange string) {
	r.t.Helper()
	args := amqp.Table{"alternate-exchange": "events"}
	require.NoError(r.t, r.vhost.Channel(r.t).ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, args))
}

func TestDeletedExchangeChargesOnlyItsOwnEvents(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.forwardExchange("doomed")
	r.start()
	got.WaitFor(t, r.write(5, events{key: "k", exchange: "doomed"})...)
	require.NoError(t, r.vhost.Channel(t).ExchangeDelete("doomed", false, false))

	tx := r.db.Begin(t)
	good := r.writeIn(tx, 300, events{keys: 100})
	bad := r.writeIn(tx, 1, events{key: "k", exchange: "doomed"})[0]
	good = append(good, r.writeIn(tx, 300, events{keys: 200})...)
	require.NoError(t, tx.Commit(t.Context()))
	got.WaitFor(t, good...)
	assert.Equal(t, "pending", r.awaitAttempts(bad, 1).status)
	assert.Zero(t, r.count("id <> $1 AND last_error IS NOT NULL", bad))

	r.forwardExchange("doomed")
	r.requireAllDelivered(got)
}

func TestMissingPermissionIsRetriedUntilGranted(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.forwardExchange("restricted")
	var user string
	user, r.env["RELAY_AMQP_URL"] = r.vhost.NewUser(t, testenv.Permissions{Write: "^events$"})
	r.start()

	denied := r.write(3, events{key: "k", exchange: "restricted"})[0]
	r.roundTrip(got)
	refused := r.awaitAttempts(denied, 2)
	assert.Equal(t, "pending", refused.status)
	assert.Contains(t, refused.lastError, "ACCESS_REFUSED")

	r.vhost.Permit(t, user, testenv.Permissions{Write: ".*"})
	r.requireAllDelivered(got)
}

func TestFullQueueBoundsCopiesInAHealthyOne(t *testing.T) {
	const backlog, room = 2000, 10
	r := newRig(t)
	healthy := r.subscribe()
	r.vhost.DeclareQueue(t, "full", amqp.Table{amqp.QueueMaxLenArg: room, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish})
	r.vhost.Bind(t, "full", "events", "order.#")
	r.write(backlog, events{keys: backlog / 2})
	// Each publish leaves a copy. They are counted on the wire, since a consumer may still be catching up.
	copies := r.countPublishes("order.created")
	r.start()

	testenv.Eventually(t, "each key to be refused", func() bool { return r.count("last_error IS NOT NULL") >= backlog/2-room })
	require.Positive(t, copies.Load())
	assert.Less(t, rate(copies.Load), 100.0, "copies a second")
	assert.Equal(t, backlog-r.vhost.Depth(t, "full"), r.count("status = 'pending'"), "a nack leaves an event pending")

	r.requireAllDelivered(r.vhost.Collect(t, "full"))
	r.requireAllDelivered(healthy)
}

func TestOversizedEventFailsAndHoldsItsKeyUntilDiscarded(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.env["RELAY_MAX_MESSAGE_BYTES"] = "1000"
	const sized = `SELECT outbox.enqueue('order.sized', key => $1, payload_bytes => convert_to(repeat('x', $2), 'UTF8'))::text`
	atLimit := testenv.Value[string](t, r.db, sized, "fits", 1000)
	over := testenv.Value[string](t, r.db, sized, "k", 1001)
	next := r.write(1, events{key: "k"})[0]
	r.start()

	assert.Contains(t, r.awaitStatus(over, "failed").lastError, "RELAY_MAX_MESSAGE_BYTES")
	got.WaitFor(t, atLimit)
	r.roundTrip(got)
	assert.Equal(t, row{status: "pending"}, r.row(next))

	testenv.MustCLI(t, r.env, "events", "discard", over)
	got.WaitFor(t, next)
	assert.Equal(t, "discarded", r.row(over).status)
	assert.False(t, got.Has(over))
}

func TestPublishingPausesWhileMarkingFails(t *testing.T) {
	const backlog = 40_000
	r := newRig(t)
	got := r.subscribe()
	role := r.useRelayRole()
	relay := r.startPlain()
	r.roundTrip(got)

	r.db.Exec(t, `REVOKE UPDATE ON outbox.events FROM `+role)
	r.write(backlog, events{keys: 1000})
	relay.WaitLog(t, "permission denied")
	assert.Less(t, awaitQuiet(t, "publishing", got.Len), backlog)
	assert.Len(t, firstDeliveries(got.Messages()), got.Len(), "nothing is sent twice")

	r.db.Exec(t, `SELECT outbox.grant_relay($1::text::regrole)`, role)
	r.requireAllDelivered(got)
}

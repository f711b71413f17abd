package delivery_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestUnroutedEventsArriveInOrderOnceBound(t *testing.T) {
	r := newRig(t)
	r.write(1000, events{keys: 20})
	r.start()
	r.awaitCount(1000, "status = 'unrouted'")

	got := r.subscribe()
	r.write(100, events{keys: 20})
	r.requireAllDelivered(got)
	assert.Equal(t, 1100, got.Len())
}

func TestUnroutedEventHoldsOnlyItsOwnRoute(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.start()
	r.write(2, events{key: "k", typ: "audit.logged"})
	got.WaitFor(t, r.write(1, events{key: "k"})...)
	r.awaitCount(2, "status = 'unrouted' AND type = 'audit.logged'")
}

func TestUnroutedEventsThatNeedNoSubscriberAreDiscarded(t *testing.T) {
	r := newRig(t)
	r.env["RELAY_ALLOW_UNROUTED"] = "audit.*,debug.#"
	r.start()
	for typ, status := range map[string]string{
		"audit.logged": "discarded", "debug.a.b": "discarded", "audit.logged.twice": "unrouted", "order.created": "unrouted",
	} {
		r.write(3, events{key: "k", typ: typ})
		r.awaitCount(3, "type = $1 AND status = $2", typ, status)
	}

	subscribed := r.vhost.Subscribe(t, "events", "audit.read")
	subscribed.WaitFor(t, r.write(1, events{typ: "audit.read"})...)
}

func TestUnroutedEventsAreDiscardedAfterTheirTTL(t *testing.T) {
	r := newRig(t)
	r.start()
	r.db.Exec(t, `SELECT outbox.enqueue('quote.asked', '0', key => 'k', ttl_ms => ttl) FROM unnest('{3600000, 1500, 1500}'::int[]) ttl`)
	r.awaitCount(2, "status = 'discarded' AND ttl_ms = 1500")
	assert.Equal(t, 1, r.count("status = 'unrouted'"))
}

// On a headers exchange, the oldest unrouted event says nothing about the others with its routing key.
func TestUnroutedEventsOnAHeadersExchangeAreAllProbed(t *testing.T) {
	r := newRig(t)
	channel := r.vhost.Channel(t)
	require.NoError(t, channel.ExchangeDeclare("regions", amqp.ExchangeHeaders, true, false, false, false, nil))
	r.start()
	const enqueue = `
		SELECT outbox.enqueue('order.created', '0', exchange => 'regions', headers => jsonb_build_object('region', $1::text))::text
		FROM generate_series(1, 100)`
	r.db.Exec(t, enqueue, "us")
	european := testenv.Column[string](t, r.db, enqueue, "eu")
	r.awaitCount(200, "status = 'unrouted'")

	r.vhost.DeclareQueue(t, "eu", nil)
	require.NoError(t, channel.QueueBind("eu", "", "regions", false, amqp.Table{"region": "eu"}))
	r.vhost.Collect(t, "eu").WaitFor(t, european...)
	r.awaitCount(100, "status = 'unrouted'")
}

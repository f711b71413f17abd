package delivery_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// The subtests take turns on one private broker.
func TestBrokerFaults(t *testing.T) {
	t.Parallel()
	broker := testenv.NewRabbitMQ(t, testenv.RabbitMQOptions{Config: []string{"max_message_size = 65536"}})
	run := func(name string, test func(*testing.T, *rig)) {
		t.Run(name, func(t *testing.T) { test(t, newRigOn(t, testenv.NewDatabase(t), broker.NewVhost(t))) })
	}
	run("event over the broker's limit", testBrokersSizeLimit)
	run("memory alarm", func(t *testing.T, r *rig) { testAlarm(t, r, "memory", broker.SetMemoryAlarm) })
	run("disk alarm", func(t *testing.T, r *rig) { testAlarm(t, r, "disk", broker.SetDiskAlarm) })
	run("killed three times", func(t *testing.T, r *rig) {
		queue := r.declareQuorumQueue()
		broker.WaitQueueSaved(t, r.vhost, queue)
		r.start()
		r.interruptThreeTimes(func() {
			broker.Kill()
			require.NoError(t, broker.Start(t.Context()))
		})
		r.awaitCount(0, "status <> 'sent'")
		r.requireAllDelivered(r.vhost.Collect(t, queue))
	})
}

// interruptThreeTimes writes 10,000 events, and calls fault at three moments when some are on their way.
func (r *rig) interruptThreeTimes(fault func()) {
	r.t.Helper()
	for round := range 3 {
		r.write(3000, events{keys: 100})
		testenv.Eventually(r.t, "the new events to flow", func() bool { return r.count("status = 'sent'") > round*3000 })
		fault()
	}
	r.write(1000, events{keys: 100})
}

func testBrokersSizeLimit(t *testing.T, r *rig) {
	got := r.subscribe()
	good := r.write(300, events{keys: 300})
	large := testenv.Value[string](t, r.db, `SELECT outbox.enqueue('order.large', to_json(repeat('x', 70000)), key => 'k')::text`)
	held := r.write(1, events{key: "k"})[0]
	good = append(good, r.write(300, events{keys: 600})...)
	r.start()

	assert.Contains(t, r.awaitStatus(large, "failed").lastError, "65536")
	requireKeyOrder(t, got.WaitFor(t, good...))
	r.awaitCount(len(good), "status = 'sent' AND last_error IS NULL")
	assert.Equal(t, row{status: "pending"}, r.row(held))
}

func testAlarm(t *testing.T, r *rig, resource string, setAlarm func(context.Context, bool) error) {
	got := r.subscribe()
	first := r.startActive()
	r.roundTrip(got)
	require.NoError(t, setAlarm(t.Context(), true))
	// These are enough to fill the sockets, so that the relay's writes block.
	r.db.Exec(t, `INSERT INTO outbox.events (type, payload) SELECT 'order.bulky', to_json(repeat('x', 60000)) FROM generate_series(1, 300)`)
	r.write(100, events{keys: 4})

	first.WaitLog(t, "blocked by an alarm in RabbitMQ: low on "+resource)
	awaitUnready(t, first, resource)
	r.stop(first)
	second := r.start()
	second.WaitLog(t, "blocked by an alarm")
	assert.Zero(t, r.count("status <> 'sent' AND (status <> 'pending' OR attempts > 0)"), "an alarm costs no attempts")

	require.NoError(t, setAlarm(t.Context(), false))
	r.requireAllDelivered(got)
	second.WaitReady(t)
}

func TestClusterLosesTheNodeInUse(t *testing.T) {
	t.Parallel()
	first := testenv.NewRabbitMQ(t, testenv.RabbitMQOptions{})
	r := newRigOn(t, testenv.NewDatabase(t), first.NewVhost(t))
	doomed, third := first.NewPeer(t), first.NewPeer(t)
	on := func(node *testenv.RabbitMQ) string { return testenv.WithAddr(r.vhost.URL, testenv.Addr(node.URL)) }

	// The node that takes the declaration leads the queue, so the relay and the queue both lose theirs.
	r.env["RELAY_AMQP_URL"] = strings.Join([]string{on(doomed), on(third), on(first)}, ",")
	queue := newRigOn(t, r.db, r.vhost.On(t, doomed)).declareQuorumQueue()
	relay := r.startActive()
	r.write(3000, events{keys: 30})
	testenv.Eventually(t, "events to flow", func() bool { return r.count("status = 'sent'") > 100 })

	doomed.Kill()
	r.write(1000, events{keys: 30})
	relay.WaitLog(t, "broker is unavailable")
	r.awaitCount(0, "status <> 'sent'")
	r.requireAllDelivered(r.vhost.Collect(t, queue))
}

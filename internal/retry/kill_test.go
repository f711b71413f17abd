package retry_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology/topologytest"
	"github.com/outbox-relay/relay/publisher"
)

func TestEveryRejectedMessageEndsInTheDLQThroughKills(t *testing.T) {
	t.Parallel()
	const messages, tries, faults = 10_000, 2, 9
	server := testenv.NewRabbitMQ(t, testenv.RabbitMQOptions{QuickDeadLetters: true})
	rig := topologytest.On(t, server.NewVhost(t), `queues: [{name: q, bindings: [{routing_key: "#"}], retry: [100ms]}]`)
	require.Empty(t, rig.Apply())
	rig.Publish("events", "order.created", topologytest.Messages(messages)...)
	for _, queue := range rig.Plan.QueueNames() {
		server.WaitQueueSaved(t, rig.Vhost, queue)
	}

	relay := testenv.NewRelay(t, rig.Env, "--no-outbox")
	rejections := rejectAll(t, rig.Client, "q")

	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	// Faults follow progress, not the clock, so each strikes while messages are moving.
	const stretch = messages * tries / (faults + 1)
	for i, fault := range random.Perm(faults) {
		due := int64(i*stretch + stretch/2 + random.IntN(stretch))
		testenv.Within(t, 5*time.Minute, "more rejections", func() bool { return rejections.Load() >= due })
		if fault < 2 {
			server.Kill()
			require.NoError(t, server.Start(t.Context()))
		} else {
			relay.Kill()
			relay = testenv.NewRelay(t, rig.Env, "--no-outbox")
		}
	}

	ids := map[string]int{}
	testenv.Within(t, 5*time.Minute, "every message to be in the DLQ", func() bool {
		if count, err := dlq.Count(t.Context(), rig.Client, "q"); err != nil || count < messages {
			return false
		}
		letters, err := dlq.Peek(t.Context(), rig.Client, "q", dlq.Selection{}, 0)
		require.NoError(t, err)
		clear(ids)
		for _, letter := range letters {
			require.Equal(t, []any{letter.ID, "order.created", tries}, []any{letter.Body, letter.RoutingKey, letter.Attempts})
			ids[letter.ID]++
		}
		return len(ids) == messages
	})
	t.Log(rejections.Load(), "rejections")
	assert.NoError(t, relay.Stop(t.Context()))
}

// rejectAll is a consumer that rejects everything and reconnects, until the test ends.
func rejectAll(t *testing.T, broker *publisher.Broker, queue string) *atomic.Int64 {
	t.Helper()
	var rejections atomic.Int64
	consume := func(ctx context.Context) {
		conn, err := broker.Dial(ctx)
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		ch, err := conn.Channel()
		if err != nil || ch.Qos(200, 0, false) != nil {
			return
		}
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		if err != nil {
			return
		}
		for d := range deliveries {
			if d.Reject(false) == nil {
				rejections.Add(1)
			}
		}
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			consume(t.Context())
		}
	})
	return &rejections
}

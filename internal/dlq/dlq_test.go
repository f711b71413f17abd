package dlq_test

import (
	"bytes"
	"context"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology/topologytest"
)

const oneQueue = `queues: [{name: q, bindings: [{routing_key: "#"}]}]`

// withDead returns a rig whose queue q has n messages in its DLQ.
func withDead(t *testing.T, file string, n int) *topologytest.Rig {
	t.Helper()
	rig := topologytest.New(t, file)
	rig.Publish("q.dlq", "order.created", topologytest.Messages(n)...)
	return rig
}

func idsOf(letters []dlq.Letter) (ids []string) {
	for _, l := range letters {
		ids = append(ids, l.ID)
	}
	return ids
}

func TestPeekNeverLosesAMessage(t *testing.T) {
	t.Parallel()
	rig := withDead(t, oneQueue, 40)
	for range 30 { // The broker's default would drop them after 20.
		letters, err := dlq.Peek(t.Context(), rig.Client, "q", dlq.Selection{Limit: 3}, 0)
		require.NoError(t, err)
		require.Equal(t, []string{"0", "1", "2"}, idsOf(letters))
	}
	letters, err := dlq.Peek(t.Context(), rig.Client, "q", dlq.Selection{}, 0)
	require.NoError(t, err)
	assert.Len(t, letters, 40)
	rig.WaitDepth("q.dlq", 40)
}

func TestRedriveGoesToThatQueueAloneWithFreshRetries(t *testing.T) {
	t.Parallel()
	rig := topologytest.New(t, `queues: [{name: q, bindings: [{routing_key: "#"}]}, {name: other, bindings: [{routing_key: "#"}]}]`)
	rig.Publish("events", "order.created", amqp.Publishing{MessageId: "a", Headers: amqp.Table{"k": "v", "outbox-attempt": int64(4)}})
	rig.Reject("q")
	rig.WaitDepth("q.dlq", 1)

	result, err := dlq.Redrive(t.Context(), rig.Client, "q", dlq.RedriveOptions{})
	require.NoError(t, err)
	assert.Equal(t, dlq.Result{Total: 1, Read: 1, Moved: 1}, result)
	d := rig.Take("q")
	assert.Equal(t, []any{"a", "order.created", "v", "events"}, []any{d.MessageId, d.RoutingKey, d.Headers["k"], d.Headers["outbox-exchange"]})
	assert.NotContains(t, d.Headers, "outbox-attempt")
	assert.Equal(t, 1, rig.Depth(t, "other"))
	assert.Zero(t, rig.Depth(t, "q.dlq"))
}

func TestRedriveSomeByIDAndTheRest(t *testing.T) {
	t.Parallel()
	const n = 5000 // more than a quorum queue lets one consumer hold
	rig := withDead(t, oneQueue, n)
	arrived := rig.Collect(t, "q")
	redrive := func(options dlq.RedriveOptions) dlq.Result {
		result, err := dlq.Redrive(t.Context(), rig.Client, "q", options)
		require.NoError(t, err)
		return result
	}
	assert.Equal(t, 100, redrive(dlq.RedriveOptions{Limit: 100}).Moved)
	for i, d := range arrived.Wait(t, 100) {
		require.Equal(t, strconv.Itoa(i), d.MessageId)
	}
	rig.WaitDepth("q.dlq", n-100)

	some := dlq.Selection{IDs: []string{"4999", "200", "absent"}}
	want := dlq.Result{Total: n - 100, Read: n - 100, Moved: 2, Missing: []string{"absent"}}
	assert.Equal(t, want, redrive(dlq.RedriveOptions{Selection: some, DryRun: true}))
	rig.WaitDepth("q.dlq", n-100)
	assert.Equal(t, want, redrive(dlq.RedriveOptions{Selection: some}))
	assert.Len(t, arrived.WaitFor(t, "4999", "200"), 102)
	rig.WaitDepth("q.dlq", n-102)

	assert.Equal(t, n-102, redrive(dlq.RedriveOptions{}).Moved)
	assert.Len(t, topologytest.IDs(arrived.Wait(t, n)), n)
	assert.Zero(t, rig.Depth(t, "q.dlq"))
}

func TestRedriveEndsThoughMessagesDieAgain(t *testing.T) {
	t.Parallel()
	rig := withDead(t, "queues: [{name: q, message_ttl: 1ms}]", 500)
	result, err := dlq.Redrive(t.Context(), rig.Client, "q", dlq.RedriveOptions{})
	require.NoError(t, err)
	assert.Equal(t, 500, result.Moved)
	rig.WaitDepth("q.dlq", 500)
}

func TestRedriveEndsWhenSomeoneElseEmptiesTheDLQ(t *testing.T) {
	t.Parallel()
	rig := withDead(t, oneQueue, 100)
	purged := 0
	result, err := dlq.Redrive(t.Context(), rig.Client, "q", dlq.RedriveOptions{Progress: func(dlq.Result) {
		n, err := dlq.Purge(t.Context(), rig.Client, "q", 100)
		require.NoError(t, err)
		purged += n
	}})
	require.NoError(t, err)
	assert.Positive(t, purged)
	assert.Equal(t, 100, result.Moved+purged)
}

func TestRedriveIntoAFullQueueStopsAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	rig := withDead(t, "queues: [{name: q, type: classic, max_length: 30}]", 300)
	result, err := dlq.Redrive(t.Context(), rig.Client, "q", dlq.RedriveOptions{})
	require.ErrorContains(t, err, "full")
	assert.Equal(t, 30, result.Moved)
	rig.WaitDepth("q", 30)
	rig.WaitDepth("q.dlq", 270)
}

func TestRedriveCopesWithMessagesThatSuddenlyGrow(t *testing.T) {
	t.Parallel()
	rig := topologytest.New(t, "queues: [{name: q, type: classic}]")
	messages := topologytest.Messages(60)
	for i := 16; i < 40; i++ {
		messages[i].Body = bytes.Repeat([]byte{byte(i)}, 1<<20)
	}
	rig.Publish("q.dlq", "k", messages...)
	result, err := dlq.Redrive(t.Context(), rig.Client, "q", dlq.RedriveOptions{})
	require.NoError(t, err)
	assert.Equal(t, 60, result.Moved)
	assert.Len(t, topologytest.IDs(rig.Collect(t, "q").Wait(t, 60)), 60)
}

func TestInterruptedRedriveNeitherLosesNorDuplicates(t *testing.T) {
	t.Parallel()
	rig := withDead(t, oneQueue, 1000)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result, err := dlq.Redrive(ctx, rig.Client, "q", dlq.RedriveOptions{Progress: func(r dlq.Result) {
		if r.Moved > 0 {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Less(t, result.Moved, 1000)
	rig.WaitDepth("q", result.Moved)
	rig.WaitDepth("q.dlq", 1000-result.Moved)
}

func TestRedriveThatLosesItsConnectionsLosesNothing(t *testing.T) {
	t.Parallel()
	rig := withDead(t, oneQueue, 1000)
	proxy, url := testenv.NewProxy(t, rig.URL)
	_, err := dlq.Redrive(t.Context(), topologytest.Client(t, url), "q", dlq.RedriveOptions{Progress: func(r dlq.Result) {
		if r.Moved > 0 {
			proxy.Cut()
		}
	}})
	require.Error(t, err)
	assertAllArriveOnRedrive(t, rig, 1000)
}

// assertAllArriveOnRedrive finishes a redrive that was cut short, whose messages the broker may still be putting back.
func assertAllArriveOnRedrive(t *testing.T, rig *topologytest.Rig, n int) {
	t.Helper()
	arrived := rig.Collect(t, "q")
	testenv.Eventually(t, "every message to arrive", func() bool {
		_, err := dlq.Redrive(t.Context(), rig.Client, "q", dlq.RedriveOptions{})
		require.NoError(t, err)
		return len(topologytest.IDs(arrived.Messages())) == n
	})
}

func TestPurgeDeletesNoMoreThanWasAgreed(t *testing.T) {
	t.Parallel()
	rig := withDead(t, oneQueue, 3)
	_, err := dlq.Purge(t.Context(), rig.Client, "q", 2)
	require.ErrorContains(t, err, "nothing was deleted")
	purged, err := dlq.Purge(t.Context(), rig.Client, "q", 3)
	require.NoError(t, err)
	assert.Equal(t, 3, purged)
}

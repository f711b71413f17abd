package retry_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap/zaptest"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/internal/retry"
	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/internal/topology/topologytest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

// serve runs a mover for the rig's file until stop is called or the test ends.
func serve(t *testing.T, rig *topologytest.Rig) (stop func()) {
	t.Helper()
	log := zaptest.NewLogger(t)
	mover := retry.New(rig.Client, topology.NewKeeper(rig.Client, rig.Plan, log), log)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { mover.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	testenv.Eventually(t, "the mover to connect", func() bool { return mover.Err() == nil })
	return stop
}

func served(t *testing.T, file string) *topologytest.Rig {
	t.Helper()
	rig := topologytest.On(t, testenv.NewVhost(t), file)
	serve(t, rig)
	return rig
}

func deadLetter(t *testing.T, rig *topologytest.Rig, queue string) dlq.Letter {
	t.Helper()
	rig.WaitDepth(topology.DLQ(queue), 1)
	letters, err := dlq.Peek(t.Context(), rig.Client, queue, dlq.Selection{}, 0)
	require.NoError(t, err)
	require.Len(t, letters, 1)
	return letters[0]
}

func TestRejectedMessageReturnsUnchangedAfterEachDelayAndThenDies(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"quorum", "classic"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			rig := served(t, `
queues:
  - {name: billing, type: `+kind+`, bindings: [{routing_key: "order.*"}], retry: [100ms, 400ms, 100ms]}
  - {name: shipping, bindings: [{routing_key: "order.*"}], retry: [100ms]}`)
			sent := amqp.Publishing{
				MessageId: "id", Type: "order.created", AppId: "shop", ContentType: "application/octet-stream", ContentEncoding: "gzip",
				CorrelationId: "c", ReplyTo: "r", Priority: 3, DeliveryMode: amqp.Persistent, Timestamp: time.Unix(1700000000, 0),
				Expiration: "600000", Body: []byte{0, 0xff, '\n'},
				Headers: amqp.Table{"outbox-key": "k", "big": int64(1) << 60, "nested": amqp.Table{"list": []any{"a", 1.5}}},
			}
			rig.Publish("events", "order.created", sent)

			for i, delay := range []time.Duration{100 * time.Millisecond, 400 * time.Millisecond, 100 * time.Millisecond} {
				d := rig.Take("billing")
				rejected := time.Now()
				require.NoError(t, d.Reject(false))
				rig.WaitDepth("billing", 1)
				assert.GreaterOrEqual(t, time.Since(rejected), delay)
				d = rig.Take("billing")
				assertSame(t, sent, d)
				assert.Equal(t, int64(i+2), d.Headers["outbox-attempt"])
				require.NoError(t, d.Reject(true))
			}
			rig.Reject("billing")

			letter := deadLetter(t, rig, "billing")
			assert.Equal(t, []any{"rejected", 4, "events"}, []any{letter.Reason, letter.Attempts, letter.Exchange})
			assertSame(t, sent, rig.Take("billing.dlq"))
			summaries, err := dlq.List(t.Context(), rig.Client, rig.Plan.WithDLQ())
			require.NoError(t, err)
			assert.Equal(t, dlq.Summary{Queue: "shipping", DLQ: "shipping.dlq", Exists: true, Ready: 1}, summaries[1],
				"a queue on the same binding sees nothing of the other's retries")
		})
	}
}

func assertSame(t *testing.T, sent amqp.Publishing, d amqp.Delivery) {
	t.Helper()
	headers := amqp.Table{}
	for name := range sent.Headers {
		headers[name] = d.Headers[name]
	}
	sent.Expiration = ""
	assert.Equal(t, "order.created", d.RoutingKey)
	assert.Equal(t, sent, amqp.Publishing{
		MessageId: d.MessageId, Type: d.Type, AppId: d.AppId, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Priority: d.Priority, DeliveryMode: d.DeliveryMode, Timestamp: d.Timestamp,
		Expiration: d.Expiration, Body: d.Body, Headers: headers,
	})
}

func TestShortRetryDoesNotWaitBehindALongOne(t *testing.T) {
	t.Parallel()
	rig := served(t, "queues: [{name: q, retry: [50ms, 1h]}]")
	rig.Publish("", "q", amqp.Publishing{MessageId: "slow"})
	rig.Reject("q")
	rig.Reject("q")
	rig.WaitDepth("q.retry.1h", 1)
	rig.Publish("", "q", amqp.Publishing{MessageId: "quick"})
	rig.Reject("q")
	assert.Equal(t, "quick", rig.Take("q").MessageId)
}

func TestOtherDeathsGoToTheDLQWithoutRetries(t *testing.T) {
	t.Parallel()
	for _, retries := range []string{"[]", "[1h]"} {
		rig := served(t, strings.ReplaceAll(`
queues:
  - {name: expiring, message_ttl: 10ms, retry: RETRIES}
  - {name: short, max_length: 1, overflow: drop-head, retry: RETRIES}
  - {name: poisoned, retry: RETRIES}`, "RETRIES", retries))
		rig.Publish("", "expiring", topologytest.Messages(1)...)
		rig.Publish("", "short", topologytest.Messages(2)...)
		rig.Publish("", "poisoned", topologytest.Messages(1)...)
		for range 25 { // A consumer crashes on it.
			ch := rig.Channel(t)
			testenv.Eventually(t, "the message to be in the queue or the DLQ", func() bool {
				_, found, err := ch.Get("poisoned", false)
				require.NoError(t, err)
				return found || rig.Depth(t, "poisoned.dlq") == 1
			})
			require.NoError(t, ch.Close())
		}
		for queue, reason := range map[string]string{"expiring": "expired", "short": "maxlen", "poisoned": "delivery_limit"} {
			letter := deadLetter(t, rig, queue)
			assert.Equal(t, []string{"0", reason}, []string{letter.ID, letter.Reason})
			assert.WithinDuration(t, time.Now(), letter.DiedAt, 5*testenv.Patience)
		}
	}
}

func TestMessageThatExpiresAfterARetryReachesTheDLQ(t *testing.T) {
	t.Parallel()
	rig := served(t, "queues: [{name: q, message_ttl: 2s, retry: [10ms, 1h]}]")
	ch := rig.Channel(t)
	deliveries, err := ch.Consume("q", "c", false, false, false, false, nil)
	require.NoError(t, err)
	rig.Publish("", "q", topologytest.Messages(1)...)
	d := <-deliveries
	require.NoError(t, ch.Cancel("c", false))
	require.NoError(t, d.Reject(false))
	letter := deadLetter(t, rig, "q")
	assert.Equal(t, []any{"expired", 2}, []any{letter.Reason, letter.Attempts})
}

func TestFullQueueRefusesThePublish(t *testing.T) {
	t.Parallel()
	rig := topologytest.New(t, "queues: [{name: quorum, max_length: 2}, {name: classic, type: classic, max_length: 2}]")
	for _, queue := range []string{"quorum", "classic"} {
		accepted := 0
		testenv.Eventually(t, "a refusal", func() bool {
			confirmed := rig.Offer("", queue, topologytest.Messages(1)...)
			accepted += confirmed
			return confirmed == 0
		})
		rig.WaitDepth(queue, accepted)
		assert.Zero(t, rig.Depth(t, topology.DLQ(queue)))
	}
}

func TestRetryListChangesWithNoQueueDeleted(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	version := func(retries string) *topologytest.Rig {
		rig := topologytest.On(t, vhost, "queues: [{name: q, retry: "+retries+"}]")
		require.Empty(t, rig.Apply())
		return rig
	}
	rig := version("[]")
	rig.Publish("", "q", topologytest.Messages(4)...)
	rig.Reject("q")
	rig.WaitDepth("q.dlq", 1)

	version("[1h]")
	rig.Reject("q")
	rig.WaitDepth("q.rejected", 1) // It waits, since no relay runs.

	stop := serve(t, version("[2h]"))
	rig.WaitDepth("q.retry.2h", 1)
	stop()
	rig.Reject("q")
	rig.WaitDepth("q.rejected", 1)

	last := version("[]")
	rig.Reject("q")
	rig.WaitDepth("q.dlq", 2)
	serve(t, last)
	rig.WaitDepth("q.dlq", 3)
	rig.WaitDepth("q.retry.2h", 1)
}

func TestCopiedAttemptHeaderCostsNoRetries(t *testing.T) {
	t.Parallel()
	rig := served(t, "queues: [{name: q, retry: [10ms]}]")
	rig.Publish("", "q", amqp.Publishing{Headers: amqp.Table{"outbox-attempt": int64(7)}})
	rig.Reject("q")
	assert.Equal(t, int64(2), rig.Take("q").Headers["outbox-attempt"])
}

func TestDeletedHelperIsDeclaredAgainAndLosesNothing(t *testing.T) {
	t.Parallel()
	rig := served(t, "queues: [{name: q, retry: [10ms]}]")
	_, err := rig.Channel(t).QueueDelete("q.retry.10ms", false, false, false)
	require.NoError(t, err)
	rig.Publish("", "q", topologytest.Messages(1)...)
	rig.Reject("q")
	assert.Equal(t, int64(2), rig.Take("q").Headers["outbox-attempt"])
}

func TestAnotherUsersMessageIsRetriedUnderTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	rig := topologytest.On(t, testenv.NewVhost(t), `queues: [{name: q, bindings: [{routing_key: "#"}], retry: [10ms]}]`)
	const own = `^(events|q(\..*)?)$`
	_, url := rig.NewUser(t, testenv.Permissions{Configure: own, Write: own, Read: own})
	rig.Client = topologytest.Client(t, url)
	serve(t, rig)
	uri, err := amqp.ParseURI(rig.URL)
	require.NoError(t, err)
	rig.Publish("events", "a", amqp.Publishing{UserId: uri.Username})
	rig.Reject("q")
	assert.Equal(t, uri.Username, rig.Reject("q").Headers["outbox-user-id"])
	rig.WaitDepth("q.dlq", 1)
}

func TestMessageWhoseHeadersOutgrowAFrameGoesToTheDLQ(t *testing.T) {
	t.Parallel()
	rig := served(t, "queues: [{name: q, retry: [10ms]}]")
	const frameMax = 131072
	rig.Publish("", "q", amqp.Publishing{MessageId: "huge", Headers: amqp.Table{"h": strings.Repeat("h", frameMax-100)}})
	rig.Reject("q")
	rig.WaitDepth("q.dlq", 1)
	rig.Publish("", "q", amqp.Publishing{MessageId: "small"})
	rig.Reject("q")
	assert.Equal(t, "small", rig.Take("q").MessageId)

	_, err := dlq.Peek(t.Context(), rig.Client, "q", dlq.Selection{}, 0)
	require.ErrorContains(t, err, "frame_max; take it out")
	rig.WaitDepth("q.dlq", 1)
}

func TestMessageThatCannotBePublishedAgainGoesToTheDLQAndStaysThere(t *testing.T) {
	t.Parallel()
	rig := served(t, "queues: [{name: q, retry: [1h]}]")
	// These fit in a frame, but the publisher allows 64 bits for each number and so refuses them.
	numbers := slices.Repeat([]any{slices.Repeat([]any{int32(1)}, 1000)}, 16)
	rig.Publish("", "q", amqp.Publishing{MessageId: "unfit", Headers: amqp.Table{"numbers": numbers}}, amqp.Publishing{MessageId: "fit"})
	rig.Reject("q")
	rig.Reject("q")
	rig.WaitDepth("q.retry.1h", 1)
	letter := deadLetter(t, rig, "q")
	assert.Equal(t, []string{"unfit", "rejected"}, []string{letter.ID, letter.Reason})
	assert.Equal(t, "rejected", letter.Headers["x-death"].([]any)[0].(amqp.Table)["reason"], "at once, not by the delivery limit")

	rig.Publish("q.dlq", "", amqp.Publishing{MessageId: "behind"})
	result, err := dlq.Redrive(t.Context(), rig.Client, "q", dlq.RedriveOptions{})
	require.ErrorContains(t, err, `"unfit" cannot be published again`)
	assert.Equal(t, 1, result.Moved)
	assert.Equal(t, "unfit", deadLetter(t, rig, "q").ID)
}

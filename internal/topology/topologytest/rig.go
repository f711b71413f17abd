// Package topologytest puts a topology on a real broker for a test, and plays its producers and consumers.
package topologytest

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

// Exchange is the rig's RELAY_EXCHANGE.
const Exchange = "events"

// Rig is a vhost and a topology file.
type Rig struct {
	*testenv.Vhost
	Client *publisher.Broker
	Plan   *topology.Plan
	// Env has the settings of a relay for both.
	Env testenv.Env

	t testing.TB
}

// New applies file to a new vhost of the shared broker.
func New(t testing.TB, file string) *Rig {
	t.Helper()
	r := On(t, testenv.NewVhost(t), file)
	require.Empty(t, r.Apply())
	return r
}

// On declares nothing yet.
func On(t testing.TB, vhost *testenv.Vhost, file string) *Rig {
	t.Helper()
	path := filepath.Join(t.TempDir(), "topology.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	plan, err := topology.Load(path, Exchange)
	require.NoError(t, err)
	env := testenv.Env{"RELAY_AMQP_URL": vhost.URL, "RELAY_TOPOLOGY": path}
	return &Rig{Vhost: vhost, Client: Client(t, vhost.URL), Plan: plan, Env: env, t: t}
}

// Client returns the broker at url.
func Client(t testing.TB, url string) *publisher.Broker {
	t.Helper()
	broker, err := publisher.NewBroker([]string{url}, "test")
	require.NoError(t, err)
	return broker
}

// Apply applies the file.
func (r *Rig) Apply() []topology.Problem {
	r.t.Helper()
	problems, err := r.Plan.Apply(r.t.Context(), r.Client)
	require.NoError(r.t, err)
	return problems
}

// Messages returns n persistent messages, whose ids and bodies count from "0".
func Messages(n int) []amqp.Publishing {
	messages := make([]amqp.Publishing, n)
	for i := range messages {
		id := strconv.Itoa(i)
		messages[i] = amqp.Publishing{MessageId: id, Body: []byte(id), DeliveryMode: amqp.Persistent}
	}
	return messages
}

// Offer publishes, and returns how many messages the broker confirmed.
func (r *Rig) Offer(exchange, key string, messages ...amqp.Publishing) (confirmed int) {
	r.t.Helper()
	ch := r.Channel(r.t)
	defer func() { _ = ch.Close() }()
	require.NoError(r.t, ch.Confirm(false))
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, m := range messages {
		var err error
		confirms[i], err = ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
		require.NoError(r.t, err)
	}
	for _, confirm := range confirms {
		if confirm.Wait() {
			confirmed++
		}
	}
	return confirmed
}

// Publish is Offer for messages that must all be confirmed.
func (r *Rig) Publish(exchange, key string, messages ...amqp.Publishing) {
	r.t.Helper()
	require.Equal(r.t, len(messages), r.Offer(exchange, key, messages...), "confirmed messages")
}

// Take waits for the next message of queue. The caller settles it.
func (r *Rig) Take(queue string) (d amqp.Delivery) {
	r.t.Helper()
	ch := r.Channel(r.t)
	testenv.Eventually(r.t, "a message in "+queue, func() (found bool) {
		var err error
		d, found, err = ch.Get(queue, false)
		require.NoError(r.t, err)
		return found
	})
	return d
}

// Reject takes the next message of queue, and rejects it without requeue.
func (r *Rig) Reject(queue string) amqp.Delivery {
	r.t.Helper()
	d := r.Take(queue)
	require.NoError(r.t, d.Reject(false))
	return d
}

// WaitDepth waits until queue has exactly n messages ready.
func (r *Rig) WaitDepth(queue string, n int) {
	r.t.Helper()
	ch := r.Channel(r.t)
	defer func() { _ = ch.Close() }()
	testenv.Eventually(r.t, strconv.Itoa(n)+" messages in "+queue, func() bool {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		require.NoError(r.t, err)
		return q.Messages == n
	})
}

// IDs counts deliveries by message id.
func IDs(deliveries []amqp.Delivery) map[string]int {
	ids := map[string]int{}
	for i := range deliveries {
		ids[deliveries[i].MessageId]++
	}
	return ids
}

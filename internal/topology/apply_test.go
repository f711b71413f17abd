package topology_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/internal/topology/topologytest"
)

const everyOption = `
  - {name: strict, message_ttl: 30d, max_length: 10, max_length_bytes: 8GiB, delivery_limit: 3, single_active_consumer: true,
     retry: [1s, 60d], arguments: {x-quorum-initial-group-size: 1}}
  - {name: ranked, type: classic, max_priority: 5, overflow: drop-head, max_length: 5}
  - {name: log, type: stream, max_age: 7d, max_length_bytes: 1GB}
`

func TestApplyIsSafeToRepeatAndToRace(t *testing.T) {
	t.Parallel()
	rig := topologytest.On(t, testenv.NewVhost(t), "queues:"+everyOption)
	var relays errgroup.Group
	for range 3 {
		relays.Go(func() error {
			problems, err := rig.Plan.Apply(t.Context(), rig.Client)
			assert.Empty(t, problems)
			return err
		})
	}
	require.NoError(t, relays.Wait())
	rig.Publish("", "ranked", amqp.Publishing{MessageId: "low", Priority: 1}, amqp.Publishing{MessageId: "high", Priority: 4})
	assert.Empty(t, rig.Apply())
	assert.Equal(t, []string{"high", "low"}, drain(t, rig.Channel(t), "ranked"))

	ch := rig.Channel(t)
	first, err := ch.Consume("strict", "first", true, false, false, false, nil)
	require.NoError(t, err)
	_, err = ch.Consume("strict", "second", true, false, false, false, nil)
	require.NoError(t, err)
	rig.Publish("", "strict", topologytest.Messages(4)...)
	testenv.Eventually(t, "the single active consumer to get the last message", func() bool { return (<-first).MessageId == "3" })
}

func TestQueueThatExistsWithOtherArgumentsIsNamedAndKept(t *testing.T) {
	t.Parallel()
	rig := topologytest.New(t, "queues: [{name: billing, max_length: 5}]")
	rig.Publish("", "billing", topologytest.Messages(1)...)

	changed := topologytest.On(t, rig.Vhost, `
queues:
  - {name: billing, max_length: 9, bindings: [{routing_key: a}]}
  - {name: later, type: classic, bindings: [{routing_key: a}]}`)
	problems := changed.Apply()
	require.Len(t, problems, 1)
	assert.Equal(t, `queue "billing"`, problems[0].Object)
	assert.Contains(t, problems[0].Reason, "x-max-length")

	rig.Publish("events", "a", topologytest.Messages(1)...)
	rig.WaitDepth("billing", 2)
	rig.WaitDepth("later", 1)
}

func TestRefusalsDoNotStopTheRest(t *testing.T) {
	t.Parallel()
	rig := topologytest.On(t, testenv.NewVhost(t), `
exchanges:
  - {name: amiss, type: x-no-such-plugin}
  - {name: clash, type: topic}
  - {name: theirs, type: topic, external: true}
queues:
  - {name: absent, external: true}
  - {name: q, type: classic, bindings: [{routing_key: a}]}`)
	require.NoError(t, rig.Channel(t).ExchangeDeclare("clash", "fanout", true, false, false, false, nil))
	var objects []string
	for _, p := range rig.Apply() {
		objects = append(objects, p.Object)
	}
	assert.Equal(t, []string{`exchange "amiss"`, `exchange "clash"`, `exchange "theirs"`, `queue "absent"`}, objects)
	rig.Publish("events", "a", topologytest.Messages(1)...)
	rig.WaitDepth("q", 1)
}

func TestExistingRelayExchangeIsUsedAsItIs(t *testing.T) {
	t.Parallel()
	rig := topologytest.On(t, testenv.NewVhost(t), "")
	_, url := rig.NewUser(t, testenv.Permissions{Configure: "^$", Write: "^events$", Read: "^$"})
	problems, err := rig.Plan.Apply(t.Context(), topologytest.Client(t, url))
	require.NoError(t, err)
	require.Len(t, problems, 1, "it is missing, and this user may not declare it")

	require.NoError(t, rig.Channel(t).ExchangeDeclare("events", "fanout", true, false, false, false, nil))
	assert.Empty(t, rig.Apply())
	problems, err = rig.Plan.Apply(t.Context(), topologytest.Client(t, url))
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestFailedLoginIsAnOutageAndNoProblem(t *testing.T) {
	t.Parallel()
	rig := topologytest.On(t, testenv.NewVhost(t), "")
	user, url := rig.NewUser(t, testenv.Permissions{})
	problems, err := rig.Plan.Apply(t.Context(), topologytest.Client(t, testenv.WithUser(url, user, "wrong-secret")))
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "wrong-secret")
	assert.Empty(t, problems)
}

func TestReturnExchangeLeadsToAnyOneQueue(t *testing.T) {
	t.Parallel()
	rig := topologytest.New(t, "")
	for _, queue := range []string{"plain", strings.Repeat("q", 255)} {
		rig.DeclareQueue(t, queue, nil)
		rig.Bind(t, queue, "events", "#")
		exchange, err := topology.EnsureReturn(t.Context(), rig.Client, queue)
		require.NoError(t, err)
		rig.Publish(exchange, "order.paid", topologytest.Messages(1)...)
		d := rig.Take(queue)
		assert.Equal(t, "order.paid", d.RoutingKey)
	}
	assert.Zero(t, rig.Depth(t, "plain"))
	_, err := topology.EnsureReturn(t.Context(), rig.Client, "missing")
	assert.ErrorContains(t, err, `there is no queue "missing"`)
}

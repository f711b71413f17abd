package topology_test

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/internal/topology/topologytest"
)

func TestExportImportsIntoABroker(t *testing.T) {
	t.Parallel()
	rig := topologytest.On(t, testenv.NewVhost(t), everyExchange+everyOption)
	exported := json.RawMessage(testenv.MustCLI(t, rig.Env, "topology", "export"))
	require.NoError(t, rig.Broker.API(t.Context(), http.MethodPost, "definitions", exported, nil))

	depths, err := topology.Depths(t.Context(), rig.Client, rig.Plan.QueueNames()...)
	require.NoError(t, err)
	for name, depth := range depths {
		assert.True(t, depth.Exists, name)
	}
	assertRoutes(t, rig)
	rig.Publish("", "topic", topologytest.Messages(1)...)
	rig.Reject("topic")
	rig.WaitDepth("topic.dlq", 1)
	assert.Empty(t, rig.Apply(), "what was imported is what the relay declares")
}

func TestCheckAndRouteNeedNoBroker(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/t.yaml"
	require.NoError(t, os.WriteFile(path, []byte(everyExchange), 0o600))
	assert.Contains(t, testenv.MustCLI(t, nil, "topology", "check", path), "valid")
	assert.Regexp(t, `direct +events > all > exact\ntopic +events\n`, testenv.MustCLI(t, nil, "topology", "route", "order.paid", "-f", path))
	assert.JSONEq(t, `{"exchange": "tags", "routing_key": "", "queues": [{"queue": "either", "via": ["tags"]}]}`,
		testenv.MustCLI(t, nil, "topology", "route", "", "-f", path, "--exchange", "tags", "-H", "vip=true", "--json"))

	require.NoError(t, os.WriteFile(path, []byte("queues:\n  - name: q\n    rety: [1s]"), 0o600))
	env := testenv.Env{"RELAY_TOPOLOGY": path, "RELAY_AMQP_URL": testenv.NewVhost(t).URL}
	for _, args := range [][]string{{"topology", "check"}, {"topology", "check", "--json"}, {"topology", "apply"}, {"run", "--no-outbox"}} {
		result := testenv.CLI(t, env, args...)
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, path+`:3: unknown field "rety"`)
	}
}

func TestClashIsReportedAndStopsNoEvent(t *testing.T) {
	t.Parallel()
	rig := topologytest.On(t, testenv.NewVhost(t), `queues: [{name: billing, bindings: [{routing_key: "order.*"}]}]`)
	assert.Contains(t, testenv.MustCLI(t, rig.Env, "topology", "apply", "--dry-run"), `queue "billing.dlq"`)
	rig.DeclareQueue(t, "billing", nil) // This would clash if the dry run had declared it.

	db := testenv.NewDatabase(t)
	db.Exec(t, `SELECT outbox.enqueue('order.created', '{}')`)
	rig.Env["RELAY_DATABASE_URL"] = db.URL
	relay := testenv.NewRelay(t, rig.Env)
	relay.WaitLog(t, "inequivalent arg")
	rig.WaitDepth("billing", 1)

	result := testenv.CLI(t, rig.Env, "topology", "apply")
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `queue "billing": .*arg 'x-`, result.Stderr)

	_, err := rig.Channel(t).QueueDelete("billing", false, false, false)
	require.NoError(t, err)
	relay.WaitLog(t, "the broker now matches the topology")
	assert.Contains(t, testenv.MustCLI(t, rig.Env, "topology", "apply"), "Applied")
}

func TestTopologyIsDeclaredBeforePublishingAndAfterEachReconnect(t *testing.T) {
	t.Parallel()
	rig := topologytest.On(t, testenv.NewVhost(t), `queues: [{name: billing, type: classic, bindings: [{routing_key: "#"}]}]`)
	db := testenv.NewDatabase(t)
	proxy, url := testenv.NewProxy(t, rig.URL)
	// An event that found no queue would be discarded.
	rig.Env["RELAY_DATABASE_URL"], rig.Env["RELAY_AMQP_URL"], rig.Env["RELAY_ALLOW_UNROUTED"] = db.URL, url, "#"
	deliver := func(start func()) {
		id := testenv.Value[string](t, db, `SELECT outbox.enqueue('order.created', '{}')::text`)
		start()
		testenv.Eventually(t, "the event to be sent", func() bool {
			return testenv.Value[bool](t, db, `SELECT status = 'sent' FROM outbox.events WHERE id = $1`, id)
		})
		assert.Equal(t, id, rig.Take("billing").MessageId)
	}
	deliver(func() { testenv.NewRelay(t, rig.Env) })

	proxy.Refuse()
	ch := rig.Channel(t)
	_, err := ch.QueueDelete("billing", false, false, false)
	require.NoError(t, err)
	require.NoError(t, ch.ExchangeDelete("events", false, false))
	deliver(proxy.Restore)
}

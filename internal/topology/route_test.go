package topology_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/internal/topology/topologytest"
)

// sentences returns every sequence of up to n words.
func sentences(n int, words ...string) []string {
	all, last := []string{""}, words
	for range n {
		all = append(all, last...)
		var longer []string
		for _, start := range last {
			for _, word := range words {
				longer = append(longer, start+"."+word)
			}
		}
		last = longer
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// drain returns the ids in a queue whose messages have all been confirmed.
func drain(t *testing.T, ch *amqp.Channel, queue string) (ids []string) {
	t.Helper()
	for {
		d, found, err := ch.Get(queue, true)
		require.NoError(t, err)
		if !found {
			return ids
		}
		ids = append(ids, d.MessageId)
	}
}

func TestMatchTopicAgreesWithTheBroker(t *testing.T) {
	t.Parallel()
	rig := topologytest.New(t, "")
	ch := rig.Channel(t)
	patterns := append(sentences(3, "a", "*", "#"), "#.a.b.#", "#.a.#.b", "a..b", "a.", "a*")
	for i, pattern := range patterns {
		_, err := ch.QueueDeclare(strconv.Itoa(i), false, false, true, false, nil)
		require.NoError(t, err)
		require.NoError(t, ch.QueueBind(strconv.Itoa(i), pattern, "events", false, nil))
	}
	keys := append(sentences(3, "a", "b", ""), "a.a.b.a", "b.a.a.a.b")
	for _, key := range keys {
		rig.Publish("events", key, amqp.Publishing{MessageId: key})
	}
	for i, pattern := range patterns {
		matching := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !topology.MatchTopic(pattern, key) })
		assert.ElementsMatch(t, drain(t, ch, strconv.Itoa(i)), matching, "pattern %q", pattern)
	}
}

func TestMatchTopicEndsOnAPatternThatDefeatsBacktracking(t *testing.T) {
	t.Parallel()
	assert.False(t, topology.MatchTopic(strings.Repeat("#.a.", 60)+"b", strings.Repeat("a.", 127)+"a"))
}

// everyExchange has each type of exchange, a cycle between two, and an alternate exchange.
const everyExchange = `
exchanges:
  - {name: all, type: fanout, bindings: [{routing_key: "order.#"}, {exchange: loop}]}
  - {name: loop, type: fanout, internal: true, bindings: [{exchange: all}]}
  - {name: exact, type: direct, bindings: [{exchange: all}], arguments: {alternate-exchange: rest}}
  - {name: rest, type: fanout}
  - {name: tags, type: headers, bindings: [{routing_key: "#"}]}
queues:
  - {name: topic, bindings: [{routing_key: "*.created"}, {routing_key: "order.*"}]}
  - {name: direct, type: classic, bindings: [{exchange: exact, routing_key: order.paid}]}
  - {name: other, type: classic, bindings: [{exchange: rest}]}
  - {name: both, type: classic, bindings: [{exchange: tags, headers: {region: eu, version: 2}}]}
  - {name: either, type: classic, bindings: [{exchange: tags, match: any, headers: {vip: true, x-tier: gold}}]}
`

// assertRoutes checks that both Route and the broker send each message where everyExchange should.
func assertRoutes(t *testing.T, rig *topologytest.Rig) {
	t.Helper()
	expected := map[string][]string{"topic": nil, "direct": nil, "other": nil, "both": nil, "either": nil}
	for _, c := range []struct {
		key, headers, queues string
	}{
		{"order.paid", "", "direct topic"},
		{"order.created", "", "other topic"},
		{"user.created", "region=eu", "topic"},
		{"x", "region=eu version=2", "both"},
		{"x", `region=eu version="2"`, ""},
		{"x", "vip=true", "either"},
		{"x", "vip=false", ""},
		{"x", "x-tier=gold", "either"},
	} {
		headers, err := topology.ParseHeaders(strings.Fields(c.headers))
		require.NoError(t, err)
		reached, err := rig.Plan.Route("events", c.key, headers)
		require.NoError(t, err)
		var queues []string
		for _, d := range reached {
			queues = append(queues, d.Queue)
			expected[d.Queue] = append(expected[d.Queue], fmt.Sprint(c))
		}
		assert.Equal(t, c.queues, strings.Join(queues, " "), c)
		rig.Publish("events", c.key, amqp.Publishing{MessageId: fmt.Sprint(c), Headers: headers})
	}
	ch := rig.Channel(t)
	for queue := range maps.Keys(expected) {
		assert.Equal(t, expected[queue], drain(t, ch, queue), queue)
	}
}

func TestRouteAgreesWithTheBroker(t *testing.T) {
	t.Parallel()
	assertRoutes(t, topologytest.New(t, everyExchange))
}

func TestRouteSaysWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	plan := parse(t, "exchanges: [{name: h, type: x-consistent-hash}]\nqueues: [{name: q, bindings: [{exchange: h, routing_key: 1}]}]")
	_, err := plan.Route("h", "a", nil)
	require.ErrorContains(t, err, "only the broker knows")
	_, err = plan.Route("missing", "a", nil)
	require.ErrorContains(t, err, `no exchange "missing"`)
}

func TestHeadersOnTheCommandLineAreTypedAsInTheFile(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]any{
		"2": int64(2), "0": int64(0), "1.5": 1.5, "false": false, `"2"`: "2", "eu": "eu",
		"": "", "010": "010", "null": "null", "2 # two": "2 # two", "[1]": "[1]", "a: b": "a: b", "*": "*", "a=b": "a=b",
	} {
		headers, err := topology.ParseHeaders([]string{"h=" + written})
		require.NoError(t, err)
		assert.Equal(t, want, headers["h"], written)
	}
}

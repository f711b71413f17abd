package topology_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology"
)

func parse(t *testing.T, file string) *topology.Plan {
	t.Helper()
	plan, err := topology.Parse("t.yaml", []byte(file), "events")
	require.NoError(t, err)
	return plan
}

func TestEachMistakeIsReportedOnceWithItsLine(t *testing.T) {
	t.Parallel()
	const queue = "queues:\n  - name: q\n"
	const bound = queue + "    bindings:\n      - "
	for file, want := range map[string]string{
		"queus: []":                   `1: unknown field "queus" in the file; did you mean "queues"?`,
		"- name: q":                   "1: the file must be a mapping",
		"queues:\n  name: q":          "1: queues must be a list",
		"queues:\n  - billing":        `2: a queue must be a mapping of names to values, not "billing"`,
		"queues:\n  - type: classic":  "2: the queue needs a name",
		"queues:\n  - name: amq.q":    `2: names that start with "amq."`,
		"queues:\n  - name: q\u00a0x": "2: the name \"q\\u00a0x\" has an invisible character",
		"queues:\n  - name: q\n    type:\u00a0stream\n    retry: []": `3: not valid YAML: could not find expected ':', near "    type:\u00a0stream"`,
		"queues:\n\t- name: q":                                               "2: not valid YAML",
		"queues: []\n---\nqueues: []":                                        "2: a second YAML document",
		"queues:\n  - name: " + strings.Repeat("q", 252):                     "2: the name leaves no room",
		"queues:\n  - name: " + strings.Repeat("q", 256):                     "2: name has 256 bytes",
		"exchanges:\n  - {name: e}":                                          "2: an exchange needs a type",
		"exchanges:\n  - {name: e, type: topik}":                             `2: type must be fanout, direct, topic or headers, not "topik"`,
		"exchanges:\n  - {name: events, type: topic, internal: true}":        "2: \"events\" is RELAY_EXCHANGE",
		"exchanges:\n  - {name: e, type: fanout, bindings: [{exchange: e}]}": `2: exchange "e" is bound to itself`,

		queue + "    retyr:\n      - 1s":                       `3: unknown field "retyr" in a queue; did you mean "retry"?`,
		queue + "    retry: [1s, 2s\n":                         "4: not valid YAML: did not find expected ',' or ']' in what starts on line 3;",
		queue + "    name: r":                                  `3: not valid YAML: mapping key "name" already defined`,
		queue + "  - {name: q, type: stream}":                  `3: queue "q" is already declared on line 2`,
		queue + "  - {name: q.dlq, type: stream}":              `3: queue "q.dlq" is already declared as a helper of queue "q"`,
		queue + "    retry: 1s":                                "3: retry must be a list",
		queue + "    retry:\n      - 1s\n      - 10":           `5: a retry delay must be a duration with its unit`,
		queue + "    retry: [0s]":                              "3: a retry delay must be from 1ms",
		queue + "    retry: [-1s]":                             "3: a retry delay must be from 1ms",
		queue + "    retry: [1500us]":                          "3: a retry delay must be from 1ms",
		queue + "    message_ttl: 9999d":                       "3: message_ttl must be from 1ms to 3650d",
		queue + "    message_ttl: 65000d":                      "3: message_ttl must be from 1ms to 3650d",
		queue + "    max_length: 1.5":                          "3: max_length must be a whole number",
		queue + "    max_length: 010":                          "3: max_length must be a whole number",
		queue + "    max_length_bytes: 1,5GB":                  "3: max_length_bytes must be a size",
		queue + "    delivery_limit: -1":                       "3: delivery_limit must be a whole number from 0",
		queue + "    single_active_consumer: maybe":            "3: single_active_consumer must be true or false",
		queue + "    max_priority: 5":                          "3: a quorum queue cannot have max_priority; remove it, or set type: classic",
		queue + "    type: classic\n    delivery_limit: 3":     "4: a classic queue cannot have delivery_limit",
		queue + "    type: stream\n    retry: [1s]":            "4: a stream cannot have retry",
		queue + "    type: stream\n    message_ttl: 1s":        "4: a stream queue cannot have message_ttl",
		queue + "    external: true\n    retry: [1s]":          "4: retry cannot be set on an external queue",
		queue + "    arguments:\n      x-max-length: 1":        "4: set the queue's field max_length instead",
		queue + "    arguments: {x-dead-letter-exchange: e}":   "3: x-dead-letter-exchange cannot be set",
		queue + "    arguments: {x-max-priority: 1}":           "3: set the queue's field max_priority",
		queue + "    arguments: {a: }":                         "3: a value in arguments is empty",
		queue + "    arguments: {zip: 01234}":                  `3: "01234" in arguments is not a plain decimal number`,
		bound + "{exchange: evnts, routing_key: a}":            `4: unknown exchange "evnts"; did you mean "events"?`,
		bound + "{exchange: q.dlx}":                            `4: unknown exchange "q.dlx"`,
		bound + "{exchange: '', routing_key: a}":               "4: the default exchange takes no bindings",
		bound + "{exchange: events}":                           "4: a binding to the topic exchange \"events\" needs a routing_key",
		bound + "{routingKey: a}":                              `4: unknown field "routingKey" in a binding; did you mean "routing_key"?`,
		bound + "routing_key: #":                               "4: routing_key has no value; quote one that starts with #",
		bound + "routing_key: *.created":                       "4: not valid YAML",
		bound + "routing_key: [a, b]":                          "4: routing_key must be text, not a list",
		bound + "{routing_key: a, headers: {a: 1}}":            "4: headers cannot be set on a binding to the topic exchange",
		bound + "{exchange: amq.headers}":                      "4: a binding to the headers exchange \"amq.headers\" needs headers",
		bound + "{exchange: amq.match, headers: {x-match: a}}": "4: set the binding's field match",
	} {
		_, err := topology.Parse("t.yaml", []byte(file), "events")
		var invalid *topology.FileError
		if assert.ErrorAs(t, err, &invalid, file) {
			assert.Contains(t, err.Error(), "t.yaml:"+want, file)
			assert.Len(t, invalid.Findings, 1, file)
		}
	}
}

func TestAllMistakesAreReportedInOneRun(t *testing.T) {
	t.Parallel()
	_, err := topology.Parse("t.yaml", []byte("queues:\n- {name: a, bindings: [{exchange: no}]}\n- {name: b, tpye: classic}"), "events")
	assert.Regexp(t, `(?s)t.yaml:2: unknown exchange.*t.yaml:3: unknown field`, err.Error())
}

func TestLikelyMistakesAreWarnedOf(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"# nothing": "declares nothing",
		"queues: [{name: q, overflow: drop-head}]":                                   "at most once",
		"queues: [{name: q, bindings: [{routing_key: order*}]}]":                     "only as whole words",
		"queues: [{name: q, bindings: [{exchange: amq.direct, routing_key: a.*}]}]":  "patterns need a topic exchange",
		"queues: [{name: q, bindings: [{exchange: amq.fanout, routing_key: paid}]}]": "gets every message",
	} {
		warnings := parse(t, file).Warnings
		require.Len(t, warnings, 1, file)
		assert.Contains(t, warnings[0].Message, want)
	}
}

func TestFormsOfOneFileGiveOnePlan(t *testing.T) {
	t.Parallel()
	const file = "queues:\n  - name: q\n    retry: [1m, 1d]\n    bindings: [{exchange: events, routing_key: 1.10}]\n"
	want := parse(t, file)
	assert.Equal(t, []time.Duration{time.Minute, 24 * time.Hour}, want.WithDLQ()[0].Retry)
	assert.Equal(t, "1.10", want.Bindings[len(want.Bindings)-1].RoutingKey)
	for _, form := range []string{
		"\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"),
		"---\nexchanges:\n" + file + "---\n",
		`{"queues": [{"name": "q", "retry": ["60s", "24h"], "bindings": [{"routing_key": "1.10"}]}]}`,
		"x-slow: &slow {retry: [1m, 1d]}\nx-b: &b {routing_key: 1.10}\nqueues: [{<<: *slow, name: q, bindings: [*b]}]",
	} {
		assert.Equal(t, want, parse(t, form), form)
	}
}

func TestOversizedFilesAreRefused(t *testing.T) {
	t.Parallel()
	var bomb strings.Builder
	bomb.WriteString("x-0: &a0 [x]\n")
	for i := 1; i < 40; i++ {
		fmt.Fprintf(&bomb, "x-%d: &a%[1]d [*a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for file, want := range map[string]string{
		bomb.String() + "queues: [{name: q, arguments: {a: *a39}}]": "excessive aliasing",
		"queues: [{name: q, arguments: &a {a: *a}}]":                "contains itself",
		strings.Repeat("#", 1<<20+1):                                "larger than 1 MiB",
	} {
		_, err := topology.Parse("t.yaml", []byte(file), "events")
		assert.ErrorContains(t, err, want)
	}
}

func TestRetryListIsNoPartOfTheQueuesArguments(t *testing.T) {
	t.Parallel()
	want := amqp.Table{
		"x-queue-type": "quorum", "x-delivery-limit": int64(20), "x-overflow": "reject-publish",
		"x-dead-letter-exchange": "q.dlx", "x-dead-letter-strategy": "at-least-once",
	}
	assert.Equal(t, want, parse(t, "queues: [{name: q}]").WithDLQ()[0].Arguments)
	assert.Equal(t, want, parse(t, "queues: [{name: q, retry: [1s]}]").WithDLQ()[0].Arguments)
}

func TestHelperNamesAreTheDocumentedOnes(t *testing.T) {
	t.Parallel()
	assert.ElementsMatch(t, []string{"q", "q.dlq", "q.rejected", "q.retry.1500ms", "q.retry.90s", "q.retry.1m", "q.retry.48h"},
		parse(t, "queues: [{name: q, retry: [1.5s, 1m30s, 60s, 1m, 2d]}]").QueueNames())
}

func TestSampleAndDocumentedFilesAreValid(t *testing.T) {
	t.Parallel()
	sample, err := topology.Load(filepath.Join(testenv.Root(), "deploy", "topology.yaml"), "events")
	require.NoError(t, err)
	assert.Empty(t, sample.Warnings)

	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "topology.md"))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.Empty(t, parse(t, string(block[1])).Warnings)
	}
}

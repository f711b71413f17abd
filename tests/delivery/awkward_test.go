package delivery_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// awkward is a value that fits in a row, and the statuses that its event may end in. There are two
// where versions of RabbitMQ differ.
type awkward struct {
	assignment string
	statuses   []string
}

func sent(assignment string) awkward     { return awkward{assignment, []string{"sent"}} }
func failed(assignment string) awkward   { return awkward{assignment, []string{"failed"}} }
func unrouted(assignment string) awkward { return awkward{assignment, []string{"unrouted"}} }
func refused(assignment string) awkward  { return awkward{assignment, []string{"pending"}} }
func either(assignment string) awkward   { return awkward{assignment, []string{"sent", "failed"}} }

var awkwardValues = []awkward{
	sent(`type = 'order.' || repeat('é', 124)`),
	sent(`type = E'order.\n\x1b[2J"%s*#'`),
	sent(`key = repeat('😀', 256)`),
	sent(`key = E'\'"\\{,}\n'`),
	sent(`key = 'NULL'`),
	sent(`id = '00000000-0000-0000-0000-000000000000'`),
	sent(`content_type = ''`),
	sent(`content_type = repeat('c', 255), correlation_id = repeat('c', 255), reply_to = repeat('r', 255)`),
	sent(`priority = 255`),
	sent(`ttl_ms = 0`),
	either(`ttl_ms = 9223372036854775807`),
	either(`ttl_ms = 4294967296`),
	sent(`created_at = 'infinity'`),
	sent(`created_at = '-infinity'`),
	sent(`created_at = '4000-01-01 BC'`),
	sent(`created_at = '1969-12-31'`),
	sent(`created_at = '294276-01-01'`),
	sent(`deliver_at = '-infinity'`),
	sent(`seq = 0`),
	sent(`seq = -9223372036854775808`),
	sent(`seq = 9223372036854775807`),
	sent(`attempts = 2147483647`),
	sent(`attempts = -1`),
	sent(`payload = (repeat('[', 5000) || repeat(']', 5000))::json`),

	sent(`headers = '{}'`),
	sent(`headers = '{"": "", "empty": {}, "list": [], "nulls": [null, [null]]}'`),
	sent(`headers = '{"huge": 1e400, "tiny": 1e-400, "wide": 18446744073709551616}'`),
	sent(`headers = '{"outbox-key": 5, "outbox-seq": "forged"}'`),
	sent(`headers = '{"traceparent": 5, "tracestate": {}}'`),
	sent(`headers = jsonb_build_object('long', repeat('v', 100000))`),
	sent(`headers = '{"CC": ["elsewhere"], "BCC": []}'`),
	either(`headers = '{"CC": [1, null, {}]}'`),
	either(`headers = '{"x-death": "text", "x-delivery-count": "many", "x-first-death-queue": 1}'`),
	either(`headers = '{"x-death": [1, {"count": "x"}]}'`),
	either(`headers = (repeat('{"a":', 2000) || '1' || repeat('}', 2000))::jsonb`),
	failed(`headers = '{"CC": "text"}'`),
	failed(`headers = '{"BCC": 1}'`),
	failed(`headers = jsonb_build_object(repeat('n', 256), 1)`),
	failed(`headers = jsonb_build_object('outer', jsonb_build_array(jsonb_build_object(repeat('n', 256), 1)))`),
	failed(`headers = jsonb_build_object('long', repeat('v', 200000))`),
	failed(`headers = jsonb_build_object('long', repeat('v', 20 << 20))`),
	failed(`headers = (SELECT jsonb_object_agg(n::text, n) FROM generate_series(1, 20000) n)`),

	unrouted(`routing_key = ''`),
	unrouted(`routing_key = repeat('.', 255)`),
	unrouted(`exchange = '', routing_key = 'no such queue'`),
	unrouted(`exchange = 'amq.headers'`),
	{`exchange = '', routing_key = 'amq.rabbitmq.reply-to.nonsense'`, []string{"sent", "unrouted"}},
	// RabbitMQ closes the whole connection when it fails to quote this name in its refusal.
	{`exchange = repeat('é', 127)`, []string{"pending", "failed"}},
	refused(`exchange = repeat('e', 255)`),
	refused(`exchange = E'line\nbreak'`),
	refused(`exchange = 'amq.rabbitmq.trace'`),
	refused(`exchange = 'missing', attempts = 2147483647`),
}

func TestNoRowValueStopsTheRelayOrAnotherKey(t *testing.T) {
	r := newRig(t)
	// The bodies are not read back, since a client library need not survive these headers.
	queue := r.declareQuorumQueue()
	broker := r.proxyBroker()
	ids := make([]string, len(awkwardValues))
	var good []string
	for i, value := range awkwardValues {
		id := r.write(1, events{key: fmt.Sprint("awkward", i)})[0]
		ids[i] = testenv.Value[string](t, r.db, `UPDATE outbox.events SET `+value.assignment+` WHERE id = $1 RETURNING id::text`, id)
		good = append(good, r.write(5, events{keys: 20})...)
	}
	r.db.Exec(t, `SELECT outbox.enqueue('order.never', '0', key => '1', deliver_at => at) FROM unnest('{infinity, 294276-01-01}'::timestamptz[]) at`)
	relay := r.start()

	r.awaitCount(len(good), "id = ANY ($1) AND status = 'sent' AND last_error IS NULL", good)
	r.awaitCount(0, "id = ANY ($1) AND status = 'pending' AND last_error IS NULL", ids)
	for i, value := range awkwardValues {
		got := r.row(ids[i])
		assert.Contains(t, value.statuses, got.status, "%s: %s", value.assignment, got.lastError)
		assert.Equal(t, got.status == "sent", got.lastError == "", "%s: %+v", value.assignment, got)
	}

	// The first retry opens a connection for suspects, and a row that kills it is tried ever more rarely.
	testenv.Eventually(t, "a retry", func() bool { return r.count("attempts BETWEEN 2 AND 100") > 0 })
	assert.Less(t, rate(func() int64 { return int64(broker.Accepted()) }), 0.3, "new connections a second")
	assert.NotContains(t, relay.Logs(), "unavailable")
	r.awaitStatus(r.write(1, events{key: "1"})[0], "sent")
	assert.Greater(t, r.vhost.Depth(t, queue), len(good))
	r.stop(relay)
}

func TestWhatAMQPCannotCarryIsRefusedAtInsert(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	const tooLong = `repeat('é', 128)`
	for column, value := range map[string]string{
		"exchange": tooLong, "routing_key": tooLong, "content_type": tooLong, "correlation_id": tooLong, "reply_to": tooLong,
		"headers": `'[1]'`, "priority": "256", "ttl_ms": "-1", "payload_bytes": `'both'`,
	} {
		_, err := db.Pool.Exec(t.Context(), fmt.Sprintf(`INSERT INTO outbox.events (type, payload, %s) VALUES ('t', '0', %s)`, column, value))
		require.ErrorContains(t, err, column)
	}
	_, err := db.Pool.Exec(t.Context(), `INSERT INTO outbox.events (type, payload) VALUES (`+tooLong+`, '0')`)
	require.ErrorContains(t, err, "type")
}

// Package delivery_test drives the relay binary against real servers, as its users do.
// docs/guarantees.md maps each promise to its tests.
package delivery_test

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// rig is an outbox, a vhost and the settings of the relays between them.
//
// The payload of each event that it writes is the next number of a counter, so order is checked
// without trusting the relay's seq.
type rig struct {
	t       *testing.T
	db      *testenv.Database
	vhost   *testenv.Vhost
	env     testenv.Env
	written atomic.Int64
}

// newRig uses the shared servers, and makes the test parallel.
func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return newRigOn(t, testenv.NewDatabase(t), testenv.NewVhost(t))
}

func newRigOn(t *testing.T, db *testenv.Database, vhost *testenv.Vhost) *rig {
	r := &rig{t: t, db: db, vhost: vhost, env: testenv.RelayEnv(db, vhost)}
	// Payloads are all one size, because the relay awaits the confirm of one larger than any before.
	r.written.Store(1_000_000)
	return r
}

// events describes rows to write. The zero value is a keyless order.created for the default exchange.
type events struct {
	typ, exchange string
	key           string
	// keys, if set, spreads the rows over that many keys, which start with key.
	keys int
}

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func (r *rig) tryWrite(db querier, n int, e events) ([]string, error) {
	const insert = `
		INSERT INTO outbox.events (type, exchange, key, payload)
		SELECT coalesce(nullif($3, ''), 'order.created'), nullif($4, ''),
			$5 || coalesce((n % nullif($6, 0))::text, ''), to_json(n)
		FROM generate_series($1::bigint, $2) n ORDER BY n
		RETURNING id::text`
	last := r.written.Add(int64(n))
	rows, _ := db.Query(r.t.Context(), insert, last-int64(n)+1, last, e.typ, e.exchange, e.key, e.keys)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// write commits n events and returns their ids.
func (r *rig) write(n int, e events) []string {
	r.t.Helper()
	return r.writeIn(r.db.Pool, n, e)
}

func (r *rig) writeIn(db querier, n int, e events) []string {
	r.t.Helper()
	ids, err := r.tryWrite(db, n, e)
	require.NoError(r.t, err)
	return ids
}

// subscribe collects all order events from the default exchange.
func (r *rig) subscribe() *testenv.Collector {
	r.t.Helper()
	return r.vhost.Subscribe(r.t, "events", "order.#")
}

// declareQuorumQueue is subscribe for tests that kill the broker: they collect from the queue afterwards.
func (r *rig) declareQuorumQueue() string {
	r.t.Helper()
	r.vhost.DeclareQueue(r.t, "orders", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	r.vhost.Bind(r.t, "orders", "events", "order.#")
	return "orders"
}

func (r *rig) start() *testenv.Relay {
	r.t.Helper()
	return testenv.NewRelay(r.t, r.env)
}

// startPlain starts a relay without the race detector, for tests of size.
func (r *rig) startPlain() *testenv.Relay {
	r.t.Helper()
	binary, err := testenv.PlainRelayBinary()
	require.NoError(r.t, err)
	return testenv.NewRelayFrom(r.t, binary, r.env)
}

func (r *rig) startActive() *testenv.Relay {
	r.t.Helper()
	relay := r.start()
	relay.WaitLog(r.t, "active: delivering")
	return relay
}

func (r *rig) startStandby() *testenv.Relay {
	r.t.Helper()
	relay := r.start()
	relay.WaitLog(r.t, "standby: another relay is active")
	return relay
}

// stop sends SIGTERM and requires a clean exit.
func (r *rig) stop(relay *testenv.Relay) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), gracePeriod)
	defer cancel()
	require.NoError(r.t, relay.Stop(ctx))
}

// proxyBroker and proxyDatabase put a proxy between later relays and a server.
func (r *rig) proxyBroker() *testenv.Proxy   { return r.proxy("RELAY_AMQP_URL") }
func (r *rig) proxyDatabase() *testenv.Proxy { return r.proxy("RELAY_DATABASE_URL") }

func (r *rig) proxy(setting string) (proxy *testenv.Proxy) {
	r.t.Helper()
	proxy, r.env[setting] = testenv.NewProxy(r.t, r.env[setting])
	return proxy
}

// countPublishes counts, on the wire, the messages of later relays that mention text.
func (r *rig) countPublishes(text string) *atomic.Int64 {
	var mentions atomic.Int64
	r.proxyBroker().Tap(func(sent []byte) {
		// In a basic.publish frame, the routing key is followed by the mandatory flag and the frame's end.
		mentions.Add(int64(bytes.Count(sent, []byte(text+"\x01\xce"))))
	})
	return &mentions
}

// count returns the number of rows that meet a SQL condition.
func (r *rig) count(condition string, args ...any) int {
	r.t.Helper()
	return testenv.Value[int](r.t, r.db, "SELECT count(*) FROM outbox.events WHERE "+condition, args...)
}

func (r *rig) awaitCount(want int, condition string, args ...any) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprintf("%d rows with %s", want, condition), func() bool { return r.count(condition, args...) == want })
}

type row struct {
	status, lastError string
	attempts          int
}

func (r *rig) row(id string) (got row) {
	r.t.Helper()
	const query = `SELECT status, coalesce(last_error, ''), attempts FROM outbox.events WHERE id = $1`
	require.NoError(r.t, r.db.Pool.QueryRow(r.t.Context(), query, id).Scan(&got.status, &got.lastError, &got.attempts))
	return got
}

func (r *rig) awaitStatus(id, status string) row {
	r.t.Helper()
	r.awaitCount(1, "id = $1 AND status = '"+status+"'", id)
	return r.row(id)
}

// awaitAttempts waits until the broker has refused an event at least n times.
func (r *rig) awaitAttempts(id string, n int) row {
	r.t.Helper()
	r.awaitCount(1, "id = $1 AND attempts >= "+strconv.Itoa(n), id)
	return r.row(id)
}

// roundTrip sends one more event through. Whatever the relay was free to send before, it has had its turn.
func (r *rig) roundTrip(got *testenv.Collector) {
	r.t.Helper()
	id := r.write(1, events{})[0]
	got.WaitFor(r.t, id)
	r.awaitStatus(id, "sent")
}

// requireAllDelivered waits until every row is sent, and requires that exactly those arrived, each key in order.
func (r *rig) requireAllDelivered(got *testenv.Collector) {
	r.t.Helper()
	r.awaitCount(0, "status <> 'sent'")
	ids := testenv.Column[string](r.t, r.db, "SELECT id::text FROM outbox.events")
	first := firstDeliveries(got.WaitFor(r.t, ids...))
	require.Equal(r.t, len(ids), len(first), "distinct messages, against rows")
	requireKeyOrder(r.t, first)
}

func firstDeliveries(messages []amqp.Delivery) (first []amqp.Delivery) {
	seen := map[string]bool{}
	for _, m := range messages {
		if !seen[m.MessageId] {
			seen[m.MessageId] = true
			first = append(first, m)
		}
	}
	return first
}

func requireKeyOrder(t *testing.T, messages []amqp.Delivery) {
	t.Helper()
	last := map[string]int{}
	for _, m := range firstDeliveries(messages) {
		key, keyed := m.Headers["outbox-key"].(string)
		if !keyed {
			continue
		}
		n, err := strconv.Atoi(string(m.Body))
		require.NoError(t, err)
		require.Greater(t, n, last[key], "order of key %q", key)
		last[key] = n
	}
}

func idsOf(messages []amqp.Delivery) (ids []string) {
	for _, m := range messages {
		ids = append(ids, m.MessageId)
	}
	return ids
}

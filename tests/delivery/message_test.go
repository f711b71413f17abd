package delivery_test

import (
	"math"
	"strings"
	"testing"
	"time"
	"uuid"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestEveryWriterColumnReachesTheMessage(t *testing.T) {
	r := newRig(t)
	got := r.vhost.Subscribe(t, "billing", "invoices.eu")
	r.env["RELAY_SOURCE"] = "shop"
	r.start()

	id, created := uuid.New().String(), time.Date(2024, 2, 29, 12, 30, 45, 0, time.UTC)
	r.db.Exec(t, `
		INSERT INTO outbox.events (id, type, key, payload, content_type, headers, exchange, routing_key,
			correlation_id, reply_to, priority, ttl_ms, deliver_at, created_at)
		VALUES ($1, 'invoice.issued', 'invoice-7', '{"n": 7}', 'application/vnd.invoice+json',
			'{"max": 9223372036854775807, "min": -9223372036854775808, "ratio": 0.25, "none": null,
			  "nested": {"list": [1, "two", true, {"odd": 9007199254740993}]}}',
			'billing', 'invoices.eu', 'request-9', 'replies', 200, 86400000, now(), $2)`, id, created)

	m := got.Wait(t, 1)[0]
	assert.Equal(t, amqp.Delivery{
		Acknowledger: m.Acknowledger, ConsumerTag: m.ConsumerTag, DeliveryTag: 1,

		MessageId: id, Type: "invoice.issued", Body: []byte(`{"n": 7}`), ContentType: "application/vnd.invoice+json",
		Exchange: "billing", RoutingKey: "invoices.eu", CorrelationId: "request-9", ReplyTo: "replies",
		Priority: 200, Expiration: "86400000", Timestamp: created.Local(), AppId: "shop", DeliveryMode: amqp.Persistent,
		Headers: amqp.Table{
			"outbox-key": "invoice-7", "outbox-seq": int64(1),
			"max": int64(math.MaxInt64), "min": int64(math.MinInt64), "ratio": 0.25, "none": nil,
			"nested": amqp.Table{"list": []any{int64(1), "two", true, amqp.Table{"odd": int64(9007199254740993)}}},
		},
	}, m)
	r.awaitCount(1, "status = 'sent' AND sent_at IS NOT NULL AND last_error IS NULL")
}

func TestOmittedColumnsTakeTheirDefaults(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.start()
	r.db.Exec(t, `SELECT outbox.enqueue('order.json', '{}'), outbox.enqueue('order.bytes', payload_bytes => '\x00', key => '')`)

	contentTypes := map[string]string{}
	for _, m := range got.Wait(t, 2) {
		contentTypes[m.Type] = m.ContentType
		assert.Equal(t, "events", m.Exchange)
		assert.Equal(t, m.Type, m.RoutingKey)
		assert.Equal(t, r.db.Name, m.AppId)
		assert.Equal(t, amqp.Persistent, m.DeliveryMode)
		assert.NotContains(t, m.Headers, "outbox-key")
		assert.Empty(t, m.Expiration+m.CorrelationId+m.ReplyTo)
		assert.WithinDuration(t, time.Now(), m.Timestamp, 2*testenv.Patience)
	}
	assert.Equal(t, map[string]string{"order.json": "application/json", "order.bytes": "application/octet-stream"}, contentTypes)
}

func TestEmptyExchangeIsTheBrokersDefault(t *testing.T) {
	r := newRig(t)
	r.vhost.DeclareQueue(t, "jobs", nil)
	r.start()
	r.db.Exec(t, `SELECT outbox.enqueue('job.queued', '1', exchange => '', routing_key => 'jobs')`)
	r.requireAllDelivered(r.vhost.Collect(t, "jobs"))
}

func TestRelayExchangeIsDeclaredIfMissing(t *testing.T) {
	r := newRig(t)
	r.env["RELAY_EXCHANGE"] = "shop"
	r.startActive()
	require.NoError(t, r.vhost.Channel(t).ExchangeDeclarePassive("shop", amqp.ExchangeTopic, true, false, false, false, nil))
	got := r.vhost.Subscribe(t, "shop", "#") // This fails unless it is a durable topic exchange.
	r.roundTrip(got)
}

func TestPromiseExactBytes(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.start()

	want := map[string]string{}
	for _, payload := range []string{
		` { "z":1,"a" : 2, "a":3 }` + "\r\n\t", `1499.900`, `123456789012345678901234567890e-400`, `null`,
		`"\u0000 \ud83d\ude00 \\n \/ <&> é 😀"`, `"` + strings.Repeat("compressible ", 30_000) + `"`,
	} {
		want[testenv.Value[string](t, r.db, `SELECT outbox.enqueue('order.json', $1::text)::text`, payload)] = payload
	}
	everyByte := make([]byte, 300_000)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	for _, payload := range [][]byte{{}, {0}, []byte(`\x00\\`), everyByte} {
		want[testenv.Value[string](t, r.db, `SELECT outbox.enqueue('order.bytes', payload_bytes => $1)::text`, payload)] = string(payload)
	}
	for _, m := range got.Wait(t, len(want)) {
		assert.True(t, want[m.MessageId] == string(m.Body), "wrote %.80q, got %.80q", want[m.MessageId], m.Body)
	}
}

func TestDelayedEventWaitsAndHoldsNothing(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.env["RELAY_POLL_INTERVAL"] = "1h"
	r.startActive()
	const delay = `SELECT outbox.enqueue('order.due', '0', key => 'k', deliver_at => clock_timestamp() + $1::interval)::text`
	tomorrow := testenv.Value[string](t, r.db, delay, "1 day")
	soon := testenv.Value[string](t, r.db, delay, "2 seconds")

	got.WaitFor(t, r.write(1, events{key: "k"})...)
	got.WaitFor(t, soon)
	assert.Equal(t, 1, r.count("id = $1 AND deliver_at <= clock_timestamp()", soon), "it arrived early")
	r.awaitStatus(soon, "sent")
	t.Log("sent after its time by", testenv.Value[string](t, r.db, `SELECT (sent_at - deliver_at)::text FROM outbox.events WHERE id = $1`, soon))
	assert.False(t, got.Has(tomorrow))
	assert.Equal(t, row{status: "pending"}, r.row(tomorrow))
}

func TestDelayedEventSurvivesARestart(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	relay := r.startActive()
	r.db.Exec(t, `SELECT outbox.enqueue('order.due', '0', deliver_at => clock_timestamp() + '3 seconds')`)
	r.roundTrip(got)
	relay.Kill()
	r.start()
	r.requireAllDelivered(got)
}

func TestHealthyRunHasNoDuplicatesAndNoLogLinePerEvent(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	relay := r.startActive()
	for range 20 {
		r.write(100, events{keys: 50})
		r.write(10, events{})
	}
	r.requireAllDelivered(got)
	r.stop(relay)
	assert.Equal(t, 2200, got.Len())
	assert.Less(t, strings.Count(relay.Logs(), "\n"), 15, relay.Logs())
}

package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// waitForPage waits until path has every one of texts, and returns its status and body.
func waitForPage(t *testing.T, relay *testenv.Relay, path string, texts ...string) (status int, body string) {
	t.Helper()
	for _, text := range texts {
		testenv.Eventually(t, path+" to say "+text, func() bool {
			status, body = relay.Get(t, path)
			return strings.Contains(body, text)
		})
	}
	return status, body
}

func TestOutageMakesARelayUnreadyButNeverUnhealthy(t *testing.T) {
	t.Parallel()
	db := testenv.NewBareDatabase(t)
	database, databaseURL := testenv.NewProxy(t, db.URL)
	broker, brokerURL := testenv.NewProxy(t, testenv.NewVhost(t).URL)
	database.Refuse()
	broker.Refuse()
	env := testenv.Env{"RELAY_DATABASE_URL": databaseURL, "RELAY_AMQP_URL": brokerURL, "RELAY_TOPOLOGY": sampleTopology()}
	relay := testenv.NewRelay(t, env)
	probe := testenv.Env{"RELAY_HTTP_ADDR": testenv.Addr(relay.URL)}

	status, _ := waitForPage(t, relay, "/readyz", `"database":"down`, `"broker":"down`)
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Equal(t, "ok\n", testenv.MustCLI(t, probe, "healthcheck"))
	assert.Contains(t, testenv.CLI(t, probe, "healthcheck", "--ready").Stderr, `"broker":"down`)
	_, page := waitForPage(t, relay, "/metrics", `outbox_scrape_ok{server="database"} 0`, `outbox_connected{server="broker"} 0`)
	assert.NotContains(t, page, "outbox_failed_events", "a zero would clear an alert")

	database.Restore()
	waitForPage(t, relay, "/readyz", "relay migrate")
	testenv.MustCLI(t, env, "migrate")
	status, _ = waitForPage(t, relay, "/readyz", `"database":"ok","broker":"down`)
	assert.Equal(t, http.StatusServiceUnavailable, status)
	broker.Restore()
	relay.WaitReady(t)
	testenv.MustCLI(t, probe, "healthcheck", "--ready")

	env["RELAY_HTTP_ADDR"] = probe["RELAY_HTTP_ADDR"]
	assert.Contains(t, testenv.CLI(t, env, "run").Stderr, "RELAY_HTTP_ADDR")
	require.NoError(t, relay.Stop(t.Context()))
	gone := testenv.CLI(t, probe, "healthcheck")
	assert.Equal(t, 1, gone.Code)
	assert.Contains(t, gone.Stderr, "no relay answers")
}

func TestRelayWithoutAnOutboxIsObservable(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	vhost.DeclareQueue(t, "shipping", nil)
	broker, url := testenv.NewProxy(t, vhost.URL)
	relay := testenv.NewRelay(t, testenv.Env{"RELAY_AMQP_URL": url, "RELAY_TOPOLOGY": sampleTopology()}, "--no-outbox")
	relay.WaitReady(t)
	_, page := waitForPage(t, relay, "/metrics", `outbox_dlq_messages{queue="billing"} 0`, "outbox_topology_problems 1")
	assert.NotContains(t, page, "outbox_leader")
	waitForPage(t, relay, "/api/status", `"status":null`)
	broker.Refuse()
	waitForPage(t, relay, "/readyz", `{"ready":false,"broker":"down`)
}

func TestRetentionUnderLoadWithThreeRelays(t *testing.T) {
	t.Parallel()
	db, vhost := testenv.NewDatabase(t), testenv.NewVhost(t)
	consumer := vhost.Subscribe(t, "events", "live")
	db.Exec(t, `INSERT INTO outbox.events (type, key, payload, status, created_at, sent_at, deliver_at)
		SELECT 'old', 'old' || n, '{}', status, at, CASE status WHEN 'sent' THEN at END, CASE status WHEN 'pending' THEN now() + '1 day' END
		FROM generate_series(1, 50000) n, LATERAL (SELECT now() - interval '30 days' + n * interval '1 ms' AS at,
			coalesce(('{failed,unrouted,pending,discarded}'::text[])[n % 5000], 'sent') AS status) e`)
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_RETENTION"] = "1s"
	relays := []*testenv.Relay{testenv.NewRelay(t, env), testenv.NewRelay(t, env), testenv.NewRelay(t, env)}

	written := 0
	testenv.Eventually(t, "the old rows to go while events flow", func() bool {
		db.Exec(t, `INSERT INTO outbox.events (type, key, payload) SELECT 'live', 'k' || n, '{}' FROM generate_series(1, 50) n`)
		written += 50
		consumer.Wait(t, written)
		return testenv.Value[int](t, db, `SELECT count(*) FROM outbox.events WHERE type = 'old'`) <= 30
	})
	waitForRows(t, db, 0, `status IN ('sent', 'discarded') OR type = 'live'`)
	waitForRows(t, db, 30, `status IN ('failed', 'unrouted', 'pending')`)
	for _, relay := range relays {
		assert.NotRegexp(t, "deadlock|retention failed", relay.Logs())
	}
}

package main

import (
	"context"
	"flag"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/outbox-relay/relay/internal/config"
	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/web"
)

var retentionRows = flag.Int("retention-rows", 50_000, "how many old rows TestRetentionUnderLoadWithThreeRelays starts with")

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

// A port of the test's own stands in for the default one, where a developer's relay may be running.
func TestTakenDefaultAddressIsServedOnceFree(t *testing.T) {
	t.Setenv("RELAY_HTTP_ADDR", "")
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	core, logs := observer.New(zap.WarnLevel)
	a := &app{log: zap.New(core), config: config.Config{HTTPAddr: taken.Addr().String(), Exchange: "events", AMQPURL: config.Secret(testenv.NewVhost(t).URL)}}
	broker, err := a.broker()
	require.NoError(t, err)
	side, err := a.brokerSide(broker, false)
	require.NoError(t, err)
	m, err := a.newMonitor(t.Context(), broker, side)
	require.NoError(t, err)
	assert.Equal(t, 1, logs.FilterMessageSnippet("set RELAY_HTTP_ADDR").Len())

	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	serving.Go(func() { m.serve(ctx) })
	brief, stop := context.WithTimeout(ctx, 100*time.Millisecond)
	defer stop()
	_, err = web.Probe(brief, a.config.HTTPAddr, "/")
	require.Error(t, err, "nothing is served while the address is taken")
	require.NoError(t, taken.Close())
	testenv.Eventually(t, "the dashboard", func() bool {
		_, err := web.Probe(ctx, a.config.HTTPAddr, "/")
		return err == nil
	})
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
		FROM generate_series(1, $1::int) n, LATERAL (SELECT now() - interval '30 days' + n * interval '1 ms' AS at,
			coalesce(('{failed,unrouted,pending,discarded}'::text[])[n % 5000], 'sent') AS status) e`, *retentionRows)
	const isUnsent = `status IN ('failed', 'unrouted', 'pending')`
	unsent := testenv.Value[int](t, db, `SELECT count(*) FROM outbox.events WHERE `+isUnsent)
	require.Positive(t, unsent)
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_RETENTION"] = "1s"
	relays := []*testenv.Relay{testenv.NewRelay(t, env), testenv.NewRelay(t, env), testenv.NewRelay(t, env)}

	written := 0
	testenv.Within(t, testenv.Patience+time.Duration(*retentionRows)*100*time.Microsecond, "the old rows to go while events flow", func() bool {
		db.Exec(t, `INSERT INTO outbox.events (type, key, payload) SELECT 'live', 'k' || n, '{}' FROM generate_series(1, 50) n`)
		written += 50
		consumer.Wait(t, written)
		return testenv.Value[int](t, db, `SELECT count(*) FROM outbox.events WHERE type = 'old'`) <= unsent
	})
	waitForRows(t, db, 0, `status IN ('sent', 'discarded') OR type = 'live'`)
	waitForRows(t, db, unsent, isUnsent)
	for _, relay := range relays {
		assert.NotRegexp(t, "deadlock|retention failed", relay.Logs())
	}
}

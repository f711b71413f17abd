package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

const (
	alertsFile  = "deploy/monitoring/alerts.yml"
	grafanaFile = "deploy/monitoring/grafana.json"
	runbookFile = "docs/operations.md"
)

func projectFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	require.NoError(t, err)
	return string(content)
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Dir, cmd.Stdin = testenv.Root(), strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestMetricsAreTrueAndAreThoseThatTheFilesName(t *testing.T) {
	t.Parallel()
	db, vhost := testenv.NewDatabase(t), testenv.NewVhost(t)
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_TOPOLOGY"], env["RELAY_MAX_MESSAGE_BYTES"] = sampleTopology(), "100"
	db.Exec(t, `INSERT INTO outbox.events (type, key, payload) VALUES ('order.created', 'a', '1'), ('order.created', 'a', '2'),
		('order.created', 'secret', to_json(repeat('x', 200))), ('order.created', 'secret', '3')`)
	active := testenv.NewRelay(t, env)
	_, page := waitForPage(t, active, "/metrics", "outbox_leader 1", `outbox_publishes_total{outcome="confirmed"} 2`,
		"outbox_delivery_latency_seconds_count 2", `outbox_queue_messages{queue="billing"} 2`, "outbox_held_keys 1")
	assert.NotRegexp(t, `secret|order\.created`, page)
	promtool(t, page, "check", "metrics")

	require.NoError(t, vhost.Channel(t).Publish("", "billing.dlq", false, false, amqp.Publishing{}))
	standby := testenv.NewRelay(t, env)
	standby.WaitReady(t)
	waitForPage(t, standby, "/metrics", "outbox_leader 0", "outbox_failed_events 1", "outbox_pending_events 1", `outbox_dlq_messages{queue="billing"} 1`)

	for _, file := range []string{alertsFile, grafanaFile, runbookFile} {
		for _, name := range regexp.MustCompile(`\boutbox_\w+`).FindAllString(projectFile(t, file), -1) {
			assert.Regexp(t, `(?m)^(# TYPE )?`+name+`[ {]`, page, "%s names a metric that does not exist", file)
		}
	}
	for _, family := range regexp.MustCompile(`# TYPE (outbox_\w+)`).FindAllStringSubmatch(page, -1) {
		assert.True(t, strings.Contains(projectFile(t, runbookFile), "`"+family[1]), "%s lacks %s", runbookFile, family[1])
	}
}

func TestAlertsFireAndHaveARunbook(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertsFile)
	promtool(t, "", "test", "rules", "deploy/monitoring/alerts_test.yml")
	rules := projectFile(t, alertsFile)
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		assert.Contains(t, projectFile(t, runbookFile), "\n### "+alert[1]+"\n")
		assert.Contains(t, rules, runbookFile+"#"+strings.ToLower(alert[1])+"\n")
	}
}

func TestGrafanaQueriesParse(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(projectFile(t, grafanaFile)), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	rules := "groups:\n- name: panels\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	path := filepath.Join(t.TempDir(), "panels.yml")
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "", "check", "rules", path)
}

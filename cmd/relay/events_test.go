package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/internal/testenv"
)

func jsonOf[T any](t *testing.T, env testenv.Env, args ...string) (report T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(testenv.MustCLI(t, env, append(args, "--json")...)), &report))
	return report
}

func waitForRows(t *testing.T, db *testenv.Database, n int, where string) {
	t.Helper()
	testenv.Eventually(t, "rows with "+where, func() bool {
		return testenv.Value[int](t, db, `SELECT count(*) FROM outbox.events WHERE `+where) == n
	})
}

func arrivedIDs(t *testing.T, c *testenv.Collector, n int) (ids []string) {
	t.Helper()
	for _, message := range c.Wait(t, n) {
		ids = append(ids, message.MessageId)
	}
	return ids
}

func TestOperatorMendsStuckKeysWithoutSQL(t *testing.T) {
	t.Parallel()
	db, vhost := testenv.NewDatabase(t), testenv.NewVhost(t)
	consumer := vhost.Subscribe(t, "events", "#")
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_MAX_MESSAGE_BYTES"] = "100"
	ids := testenv.Column[string](t, db, `INSERT INTO outbox.events (type, key, payload)
		SELECT 't', key, to_json(repeat('x', size)) FROM unnest('{a,a,b,b}'::text[], '{200,1,200,1}'::int[]) e (key, size) RETURNING id::text`)
	testenv.NewRelay(t, env)
	waitForRows(t, db, 4, `status = 'failed' OR waits_for = 'predecessor'`)

	status := jsonOf[ops.Report](t, env, "status")
	assert.Equal(t, []int64{2, 2, 2}, []int64{status.Failed, status.Pending, status.HeldKeys})
	assert.True(t, status.Relay.Active)
	assert.Contains(t, testenv.MustCLI(t, env, "status"), status.Reasons[0].Reason)
	assert.Len(t, jsonOf[[]store.Summary](t, env, "events", "list", "--status", "stuck", "--since", "1h"), 2)
	assert.Regexp(t, `held by +`+ids[0], testenv.MustCLI(t, env, "events", "show", ids[1]))

	assert.Equal(t, "2 events would be discarded.\n", testenv.MustCLI(t, env, "events", "discard", "--all", "--dry-run"))
	db.Exec(t, `UPDATE outbox.events SET payload = '1' WHERE id = $1`, ids[0])
	assert.Equal(t, "1 event retried.\n", testenv.MustCLI(t, env, "events", "retry", ids[0]))
	assert.Equal(t, ids[:2], arrivedIDs(t, consumer, 2), "a retried event goes before its successors")
	assert.EqualValues(t, 1, jsonOf[changeReport](t, env, "events", "discard", "--key", "b").Changed)
	assert.Equal(t, []string{ids[0], ids[1], ids[3]}, arrivedIDs(t, consumer, 3))
}

func TestReplayKeepsIDsAndOrderAndCanTargetOneQueue(t *testing.T) {
	t.Parallel()
	db, vhost := testenv.NewDatabase(t), testenv.NewVhost(t)
	vhost.DeclareQueue(t, "billing", nil)
	vhost.Bind(t, "billing", "events", "#")
	billing, other := vhost.Collect(t, "billing"), vhost.Subscribe(t, "events", "#")
	env := testenv.RelayEnv(db, vhost)
	ids := testenv.Column[string](t, db, `INSERT INTO outbox.events (type, key, payload)
		SELECT 'order.created', 'k', '{}' FROM generate_series(1, 20) RETURNING id::text`)
	testenv.NewRelay(t, env)
	waitForRows(t, db, 20, `status = 'sent'`)

	for _, queue := range []string{"biling", ""} {
		assert.Contains(t, testenv.CLI(t, env, "events", "replay", "--all", "--queue", queue).Stderr, "there is no queue")
	}
	testenv.MustCLI(t, env, "events", "replay", "--key", "k", "--queue", "billing")
	assert.Equal(t, ids, arrivedIDs(t, billing, 40)[20:])
	assert.Equal(t, "order.created", billing.Messages()[39].RoutingKey)
	waitForRows(t, db, 20, `status = 'sent'`)

	testenv.MustCLI(t, env, "events", "replay", ids[7])
	assert.Equal(t, ids[7:8], arrivedIDs(t, other, 21)[20:], "the other queue gets only the second replay")
}

func TestEventsCommandsRefuseBadInput(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	env := testenv.Env{"RELAY_DATABASE_URL": db.URL}
	id := testenv.Value[string](t, db, `INSERT INTO outbox.events (type, payload, status) VALUES ('t', '{}', 'failed') RETURNING id::text`)
	for command, want := range map[string]string{
		"discard":                                   "or --all",
		"discard --key= --status=failed":            "--key is empty",
		"discard order-1042":                        "not an event id",
		"discard --status=faild":                    "unknown status",
		"discard --since=yesterday":                 "such as 90m",
		"list --limit=0":                            "limit must be",
		"replay " + id:                              "is failed",
		"show 0195c1f2-7a3e-7c41-9d52-3b8e6f1a2c47": "no such event",
		"lsit": "unknown command",
	} {
		result := testenv.CLI(t, env, strings.Fields("events "+command)...)
		assert.Equal(t, 1, result.Code, command)
		assert.Contains(t, result.Stderr, want)
	}
	waitForRows(t, db, 1, `status = 'failed'`)
	env["RELAY_SCHEMA"] = "other"
	assert.Contains(t, testenv.CLI(t, env, "status").Stderr, "relay migrate")
}

func TestEventTextCannotControlTheTerminal(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	env := testenv.Env{"RELAY_DATABASE_URL": db.URL}
	const odd, payload = "\x1b[2J\r\u009b\u202eé", "{\"n\":  12345678901234567890, \"s\": \"\u009b\"}"
	id := testenv.Value[string](t, db, `INSERT INTO outbox.events (type, key, last_error, payload, status)
		VALUES ($1::text, $1::text, $1::text, $2, 'failed') RETURNING id::text`, odd, payload)
	for _, args := range [][]string{{"status"}, {"doctor"}, {"events", "list"}, {"events", "show", id}} {
		out := testenv.CLI(t, env, args...).Stdout
		assert.Contains(t, out, `\x1b[2J\r\u009b\u202eé`, args)
		assert.False(t, strings.ContainsAny(out, "\x1b\r\u009b\u202e"), args)
	}
	assert.Equal(t, payload, testenv.MustCLI(t, env, "events", "show", id, "--payload"))

	assert.False(t, strings.ContainsAny(testenv.MustCLI(t, env, "events", "show", id, "--json"), "\x1b\r\u009b\u202e"))
	db.Exec(t, `UPDATE outbox.events SET key = $1`, odd+"\U000e0001")
	assert.Equal(t, odd+"\U000e0001", jsonOf[store.Detail](t, env, "events", "show", id).Key, "escaping changes no value")
	assert.Contains(t, testenv.CLI(t, env, "events", "list", "--"+odd).Stderr, `\x1b[2J\r\u009b\u202eé`)
}

func TestLongChangeShowsProgress(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	db.Exec(t, `INSERT INTO outbox.events (type, payload, status) SELECT 't', '{}', 'failed' FROM generate_series(1, 4500)`)
	assert.Equal(t, testenv.Result{Stdout: "4,500 events retried.\n", Stderr: "retried 2,000 of 4,500\nretried 4,000 of 4,500\n"},
		testenv.CLI(t, testenv.Env{"RELAY_DATABASE_URL": db.URL}, "events", "retry", "--all"))
}

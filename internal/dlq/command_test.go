package dlq_test

import (
	"encoding/json"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology/topologytest"
)

func withoutFile(rig *topologytest.Rig) testenv.Env { return testenv.Env{"RELAY_AMQP_URL": rig.URL} }

func TestPeekAndListShowWhatDied(t *testing.T) {
	t.Parallel()
	rig := topologytest.New(t, oneQueue)
	for _, m := range []amqp.Publishing{
		{MessageId: "text\x1b[2J", Body: []byte("é\x1b]0;title\a\r\n")},
		{MessageId: "bytes", Body: []byte{0xff, 0}, Headers: amqp.Table{"times": []any{time.Unix(time.Now().UnixMilli(), 0)}}},
	} {
		rig.Publish("events", "order.created", m)
		rig.Reject("q")
	}
	rig.WaitDepth("q.dlq", 2)

	text := testenv.MustCLI(t, withoutFile(rig), "dlq", "peek", "q")
	assert.Regexp(t, `order.created\n  rejected at 20\S+, after 1 attempt\n  é`, text)
	assert.NotRegexp(t, "[\x1b\a\r]", text)

	var letters []dlq.Letter
	require.NoError(t, json.Unmarshal([]byte(testenv.MustCLI(t, withoutFile(rig), "dlq", "peek", "q", "--id", "bytes", "--json")), &letters))
	require.Len(t, letters, 1)
	assert.Equal(t, []byte{0xff, 0}, letters[0].Binary)
	assert.WithinDuration(t, time.Now(), letters[0].DiedAt, 5*testenv.Patience)

	assert.Regexp(t, `\nq +2 +0 +0 +0\n`, testenv.MustCLI(t, rig.Env, "dlq", "list"))
	assert.Contains(t, testenv.MustCLI(t, withoutFile(rig), "dlq", "list", "q", "--json"), `"dead": 2`)
}

func TestMistakenCommandsChangeNothing(t *testing.T) {
	t.Parallel()
	rig := withDead(t, oneQueue, 3)
	for want, args := range map[string][]string{
		`give the work queue's name, "q"`: {"redrive", "q.dlq"},
		`there is no queue "typo.dlq"`:    {"purge", "typo", "--yes"},
		"--id is empty":                   {"redrive", "q", "--id", ""},
		"--limit must be at least 1":      {"redrive", "q", "--limit", "0"},
		`not in the DLQ: ["7"]`:           {"redrive", "q", "--id", "7"},
		"nothing was deleted":             {"purge", "q"},
		"name the queues":                 {"list"},
	} {
		result := testenv.CLI(t, withoutFile(rig), append([]string{"dlq"}, args...)...)
		assert.Equal(t, 1, result.Code, args)
		assert.Contains(t, result.Stderr, want)
	}
	assert.Contains(t, testenv.MustCLI(t, withoutFile(rig), "dlq", "redrive", "q", "--dry-run"), "Would redrive 3 of 3")
	assert.Contains(t, testenv.MustCLI(t, withoutFile(rig), "dlq", "purge", "q", "--dry-run", "--yes"), "Would delete 3")
	rig.WaitDepth("q.dlq", 3)
}

func TestPurgeAsksFirst(t *testing.T) {
	t.Parallel()
	rig := withDead(t, oneQueue, 3)
	assert.Equal(t, 1, testenv.CLIWithInput(t, withoutFile(rig), "n\n", "dlq", "purge", "q").Code)
	assert.Equal(t, 3, rig.Depth(t, "q.dlq"))
	result := testenv.CLIWithInput(t, withoutFile(rig), "yes\n", "dlq", "purge", "q")
	assert.Equal(t, testenv.Result{Stderr: "Delete 3 dead letters of q for good? [y/N] ", Stdout: "Deleted 3 dead letters of q.\n"}, result)
	assert.Zero(t, rig.Depth(t, "q.dlq"))
}

func TestRedriveShowsProgressAndAKillHalfwayLosesNothing(t *testing.T) {
	t.Parallel()
	const n = 6000
	rig := withDead(t, oneQueue, n)
	proxy, url := testenv.NewProxy(t, rig.URL)
	proxy.SetDelay(100 * time.Millisecond)
	binary, err := testenv.RelayBinary()
	require.NoError(t, err)
	redrive, err := testenv.StartProcess(testenv.RelayCommand(t.Context(), binary, testenv.Env{"RELAY_AMQP_URL": url}, "dlq", "redrive", "q"))
	require.NoError(t, err)
	t.Cleanup(redrive.Kill)
	redrive.WaitLog(t, "of 6000, redriven")
	testenv.Eventually(t, "some messages to arrive", func() bool { return rig.Depth(t, "q") > 100 })
	redrive.Kill()
	proxy.Cut()
	require.Less(t, rig.Depth(t, "q"), n)
	assertAllArriveOnRedrive(t, rig, n)
}

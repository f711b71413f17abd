package examples_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestPython(t *testing.T) {
	t.Parallel()
	produceAndConsume(t, "python", "python3", "python/producer.py", "python/consumer.py")
}

func TestNode(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "npm", "ci", "--prefix", "node", "--prefer-offline", "--no-audit", "--no-fund").CombinedOutput()
	require.NoError(t, err, "%s", output)
	produceAndConsume(t, "node", "node", "node/producer.js", "node/consumer.js")
}

// produceAndConsume sends a payment, a duplicate of it, a message that cannot be handled, and another payment.
func produceAndConsume(t *testing.T, language, interpreter, producer, consumer string) {
	db, vhost := testenv.NewDatabase(t), testenv.NewVhost(t)
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_TOPOLOGY"] = "shop/topology.yaml"
	testenv.MustCLI(t, env, "migrate", "--inbox")
	testenv.MustCLI(t, env, "topology", "apply")
	observer := vhost.Subscribe(t, "events", "#")
	testenv.NewRelay(t, env)
	pay := func() string {
		output, err := testenv.RelayCommand(t.Context(), interpreter, env, producer, "order-é").CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.TrimSpace(string(output))
	}

	first := pay()
	message := observer.WaitFor(t, first)[0]
	assert.JSONEq(t, `{"order":"order-é","cents":1499}`, string(message.Body))
	assert.Subset(t, message.Headers, map[string]any{"outbox-key": "order-é", "language": language})

	consuming, err := testenv.StartProcess(testenv.RelayCommand(t.Context(), interpreter, env, consumer))
	require.NoError(t, err)
	t.Cleanup(consuming.Kill)
	consuming.WaitLog(t, "applied "+first)
	testenv.MustCLI(t, env, "events", "replay", first)
	consuming.WaitLog(t, "skipped "+first)

	bad := testenv.Value[string](t, db, `SELECT outbox.enqueue('order.paid', '{"order":"order-é"}')::text`)
	consuming.WaitLog(t, "applied "+pay())
	vhost.Collect(t, "billing.dlq").WaitFor(t, bad)
	assert.Equal(t, []int{2998, 2998, 2}, testenv.Value[[]int](t, db,
		`SELECT ARRAY[paid, cents, (SELECT count(*) FROM inbox.claims)] FROM example_orders, example_revenue`))
}

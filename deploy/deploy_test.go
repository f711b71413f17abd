// The files in deploy/ are tested without a container engine, a kubelet or a running systemd: what they
// say is read, and the real binary is run with the command and the settings that they give.
package deploy_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

const sampleTopology = "../examples/shop/topology.yaml"

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// output runs a program that must succeed, in dir and with env added, and returns its stdout.
func output(t *testing.T, dir string, env testenv.Env, name string, args ...string) string {
	cmd := testenv.RelayCommand(t.Context(), name, env, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return string(stdout)
}

// startRelay runs the relay as a deployment file says, but with its HTTP server on a free loopback port.
func startRelay(t *testing.T, env testenv.Env, args []string) *testenv.Relay {
	require.Equal(t, "run", args[0])
	env = maps.Clone(env)
	delete(env, "RELAY_HTTP_ADDR")
	relay := testenv.NewRelay(t, env, args[1:]...)
	t.Cleanup(func() { assert.NotContains(t, relay.Logs(), "unknown setting") })
	return relay
}

// requireDelivery commits an event, and waits for it in the sample topology's queue.
func requireDelivery(t *testing.T, db *testenv.Database, vhost *testenv.Vhost) {
	id := testenv.Value[string](t, db, `SELECT outbox.enqueue('order.noted', '{}')::text`)
	testenv.Eventually(t, "the event to be sent", func() bool {
		return testenv.Value[bool](t, db, `SELECT status = 'sent' FROM outbox.events WHERE id = $1`, id)
	})
	vhost.Collect(t, "billing").WaitFor(t, id)
}

func TestTheSystemdUnitRunsTheRelay(t *testing.T) {
	t.Parallel()
	db, vhost, credentials := testenv.NewDatabase(t), testenv.NewVhost(t), t.TempDir()
	unit := read(t, "systemd/relay.service")
	secrets := map[string]string{"database-url": db.URL, "amqp-url": vhost.URL}
	for _, match := range regexp.MustCompile(`(?m)^LoadCredential=(.+):`).FindAllStringSubmatch(unit, -1) {
		require.NoError(t, os.WriteFile(filepath.Join(credentials, match[1]), []byte(secrets[match[1]]+"\n"), 0o600))
	}
	env := testenv.Env{"RELAY_TOPOLOGY": sampleTopology}
	for _, match := range regexp.MustCompile(`(?m)^Environment=(\w+)=(.*)`).FindAllStringSubmatch(unit, -1) {
		env[match[1]] = strings.ReplaceAll(match[2], "%d", credentials)
	}
	relay := startRelay(t, env, strings.Fields(regexp.MustCompile(`(?m)^ExecStart=\S+(.*)`).FindStringSubmatch(unit)[1]))
	requireDelivery(t, db, vhost)
	require.NoError(t, relay.Stop(t.Context()))
}

func TestTheImageIsPinnedAndNotRoot(t *testing.T) {
	t.Parallel()
	dockerfile := read(t, "Dockerfile")
	assert.Regexp(t, `(?m)^USER [1-9]\d*:`, dockerfile)
	assert.Contains(t, dockerfile, "CGO_ENABLED=0")
	assert.Contains(t, dockerfile, "ENV RELAY_HTTP_ADDR=:9640")

	needed, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.GoVersion}}").Output()
	require.NoError(t, err)
	assert.Regexp(t, `golang:`+regexp.MustCompile(`^\d+\.\d+`).FindString(string(needed))+`\.\d+-`, dockerfile)
	for _, build := range regexp.MustCompile(`go build .* (\./\S+)`).FindAllStringSubmatch(dockerfile, -1) {
		assert.Contains(t, output(t, "..", nil, "go", "list", "-f", "{{.Name}}", build[1]), "main")
	}
}

package testenv

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// RelayEnv returns the settings of a relay between db and vhost.
func RelayEnv(db *Database, vhost *Vhost) Env {
	return Env{"RELAY_DATABASE_URL": db.URL, "RELAY_AMQP_URL": vhost.URL}
}

// NewRelay starts `relay run` with args, and does not wait for it to be ready. When the test ends it
// is killed, and its log is shown if the test failed. A data race or a panic in it fails the test.
func NewRelay(t testing.TB, env Env, args ...string) *Relay {
	t.Helper()
	binary, err := RelayBinary()
	require.NoError(t, err)
	return NewRelayFrom(t, binary, env, args...)
}

// NewRelayFrom is NewRelay with a binary of the caller's choice.
func NewRelayFrom(t testing.TB, binary string, env Env, args ...string) *Relay {
	t.Helper()
	relay, err := StartRelay(binary, env, args...)
	require.NoError(t, err)
	t.Cleanup(func() {
		relay.Kill()
		failIfCrashed(t, relay.Logs())
		if t.Failed() {
			t.Logf("log of relay %d:\n%s", relay.PID(), tail(relay.Logs()))
		}
	})
	return relay
}

// Get fetches a path from the relay's HTTP server. The status is 0 if there was no answer.
func (r *Relay) Get(t testing.TB, path string) (status int, body string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL+path, http.NoBody)
	require.NoError(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

// WaitReady waits until /readyz answers 200.
func (r *Relay) WaitReady(t testing.TB) {
	t.Helper()
	Eventually(t, "the relay to be ready", func() bool {
		require.False(t, r.Exited(), "the relay exited")
		status, _ := r.Get(t, "/readyz")
		return status == http.StatusOK
	})
}

// WaitLog waits until the log contains text.
func (p *Process) WaitLog(t testing.TB, text string) {
	t.Helper()
	Eventually(t, "the log to say "+text, func() bool { return strings.Contains(p.Logs(), text) })
}

// CLI runs the relay binary to its end. The exit code is the caller's to check.
func CLI(t testing.TB, env Env, args ...string) Result {
	t.Helper()
	return CLIWithInput(t, env, "", args...)
}

// CLIWithInput is CLI with text on stdin.
func CLIWithInput(t testing.TB, env Env, stdin string, args ...string) Result {
	t.Helper()
	binary, err := RelayBinary()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := RelayCommand(ctx, binary, env, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err = cmd.Run()
	require.True(t, cmd.ProcessState != nil && cmd.ProcessState.Exited(), "relay %v: %v\n%s", args, err, &stderr)
	failIfCrashed(t, stderr.String())
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// MustCLI runs the relay binary, which must succeed, and returns its stdout.
func MustCLI(t testing.TB, env Env, args ...string) string {
	t.Helper()
	result := CLI(t, env, args...)
	require.Zero(t, result.Code, "relay %v:\n%s", args, result.Stderr)
	return result.Stdout
}

func failIfCrashed(t testing.TB, log string) {
	t.Helper()
	for _, sign := range []string{"\nWARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if _, report, found := strings.Cut("\n"+log, sign); found {
			t.Errorf("the relay reported:%s%.6000s", sign, report)
		}
	}
}

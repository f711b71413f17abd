package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// EnvRelay names a relay binary to test. `make test` sets it to one built with the race detector.
const EnvRelay = "TESTENV_RELAY"

// Env holds environment variables for a relay process.
type Env map[string]string

// RelayBinary returns the path of the binary under test: that in TESTENV_RELAY, or else PlainRelayBinary.
func RelayBinary() (string, error) {
	if path := os.Getenv(EnvRelay); path != "" {
		return path, nil
	}
	return PlainRelayBinary()
}

// PlainRelayBinary builds the checkout without the race detector, to measure its speed or memory.
func PlainRelayBinary() (string, error) { return buildRelay() }

var buildRelay = sync.OnceValues(func() (string, error) {
	path := filepath.Join(Root(), ".cache", "relay")
	// Test packages run side by side, and must not start a binary that another is still writing.
	lock, err := os.Open(Root())
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/relay")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the relay: %w\n%s", err, output)
	}
	return path, nil
})

// RelayCommand prepares a run of binary that sees env, and none of the user's own relay, libpq or
// OpenTelemetry settings.
func RelayCommand(ctx context.Context, binary string, env Env, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "RELAY_") || strings.HasPrefix(entry, "PG") || strings.HasPrefix(entry, "OTEL_")
	})
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Relay is a running `relay run`, with Signal, Kill, Freeze, Thaw, Wait and Logs.
type Relay struct {
	*Process
	// URL is the root of its HTTP server.
	URL string
}

// StartRelay starts `relay run` with args, and does not wait for it to be ready. Unless env says
// otherwise, it serves HTTP on a free loopback port.
func StartRelay(binary string, env Env, args ...string) (*Relay, error) {
	addr := env["RELAY_HTTP_ADDR"]
	if addr == "" {
		port, err := ReservePort()
		if err != nil {
			return nil, err
		}
		addr = localAddr(port)
	}
	cmd := RelayCommand(context.Background(), binary, env, append([]string{"run"}, args...)...)
	cmd.Env = append(cmd.Env, "RELAY_HTTP_ADDR="+addr)
	process, err := StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	return &Relay{Process: process, URL: "http://" + addr}, nil
}

// Stop sends SIGTERM and waits for the exit, which must be clean.
func (r *Relay) Stop(ctx context.Context) error {
	r.Signal(syscall.SIGTERM)
	code, err := r.Wait(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("the relay exited with code %d\n%s", code, tail(r.Logs()))
	}
	return err
}

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/outbox-relay/relay/internal/testenv"
)

// stage is a running relay, and the settings with which programs reach it and its servers.
type stage struct {
	out         io.Writer
	env         testenv.Env
	relay       *testenv.Relay
	relayBinary string
	programs    string // the directory of the built examples
}

func (o options) topology() string {
	return filepath.Join(testenv.Root(), "examples", o.example, "topology.yaml")
}

// perform runs the example on an empty database and vhost.
func (o options) perform(ctx context.Context, out io.Writer, databaseURL, amqpURL string) (err error) {
	s := &stage{out: &sharedWriter{w: out}, env: testenv.Env{
		"RELAY_DATABASE_URL": databaseURL, "RELAY_AMQP_URL": amqpURL,
		"RELAY_TOPOLOGY": o.topology(), "RELAY_ADMIN_TOKEN": rand.Text(),
	}}
	if s.programs, err = os.MkdirTemp("", "relay-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.programs)
	if err := s.build(ctx, o.example); err != nil {
		return err
	}
	if err := s.show(ctx, "migrate"); err != nil {
		return err
	}
	fmt.Fprintln(s.out, "$ relay run &")
	if s.relay, err = testenv.StartRelay(s.relayBinary, s.env); err != nil {
		return err
	}
	defer s.relay.Kill()
	if err := s.awaitRelay(ctx); err != nil {
		return err
	}
	if o.example == shop {
		return s.playShop(ctx, o.stay)
	}
	fmt.Fprintf(s.out, "$ go run ./examples/%s\n", o.example)
	if err := s.program(ctx, o.example).Run(); err != nil || !o.stay {
		return err
	}
	s.invite()
	<-ctx.Done()
	return nil
}

func (s *stage) build(ctx context.Context, example string) (err error) {
	fmt.Fprintln(s.out, "== Building the relay and examples/"+example)
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", s.programs, "./examples/"+example+"/...")
	build.Dir = testenv.Root()
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the example: %w\n%s", err, output)
	}
	s.relayBinary, err = testenv.RelayBinary()
	return err
}

func (s *stage) awaitRelay(ctx context.Context) error {
	s.env["RELAY_HTTP_ADDR"] = strings.TrimPrefix(s.relay.URL, "http://")
	if err := await(ctx, "the relay to be ready", func() bool { return s.ask(ctx, "healthcheck", "--ready") != "" }); err != nil {
		return fmt.Errorf("%w\n%s", err, s.relay.Logs())
	}
	return nil
}

// invite prints credentials that were made for this run, and that end with it.
func (s *stage) invite() {
	fmt.Fprintf(s.out, `
== Running until Ctrl-C
Dashboard: %s/#token=%[2]s
Token:     %[2]s

To try commands such as status and dlq list in another terminal:
  export RELAY_DATABASE_URL='%s'
  export RELAY_AMQP_URL='%s'
  export RELAY_TOPOLOGY='%s'
  '%s' status
`, s.relay.URL, s.env["RELAY_ADMIN_TOKEN"], s.env["RELAY_DATABASE_URL"], s.env["RELAY_AMQP_URL"], s.env["RELAY_TOPOLOGY"], s.relayBinary)
}

// program prepares a built example, whose output is shown. Its log is shown only if it fails.
func (s *stage) program(ctx context.Context, name string, args ...string) program {
	cmd := testenv.RelayCommand(ctx, filepath.Join(s.programs, name), s.env, args...)
	cmd.Stdout = s.out
	return program{cmd}
}

type program struct{ cmd *exec.Cmd }

func (p program) Run() error {
	var log strings.Builder
	p.cmd.Stderr = &log
	if err := p.cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), err, &log)
	}
	return nil
}

// show runs a relay command as a user would see it.
func (s *stage) show(ctx context.Context, args ...string) error {
	fmt.Fprintln(s.out, "\n$ relay", strings.Join(args, " "))
	cmd := testenv.RelayCommand(ctx, s.relayBinary, s.env, args...)
	cmd.Stdout = s.out
	return program{cmd}.Run()
}

// ask returns the output of a relay command, or "" if it failed.
func (s *stage) ask(ctx context.Context, args ...string) string {
	output, err := testenv.RelayCommand(ctx, s.relayBinary, s.env, args...).Output()
	if err != nil {
		return ""
	}
	return string(output)
}

func await(ctx context.Context, what string, done func() bool) error {
	_, err := backoff.Retry(ctx, func() (bool, error) {
		if done() {
			return true, nil
		}
		return false, errors.New("gave up waiting for " + what)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(testenv.Patience))
	return backoff.LastError(err)
}

// sharedWriter lets several programs write to one place.
type sharedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sharedWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}

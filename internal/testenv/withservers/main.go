// Command withservers starts a private PostgreSQL and RabbitMQ, runs a command with their URLs in its
// environment, and removes them. Use it through scripts/with-servers, which finds the server programs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/internal/testenv"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: scripts/with-servers COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	err := run(os.Args[1:])
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Only the command's own exit is unwrapped.
		os.Exit(max(exit.ExitCode(), 1))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "with-servers:", err)
		os.Exit(1)
	}
}

func run(argv []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var servers pair
	defer servers.close()
	if err := servers.start(ctx); err != nil {
		return fmt.Errorf("start the servers: %w", err)
	}

	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(),
		testenv.EnvPostgresURL+"="+servers.postgres.URL,
		testenv.EnvAMQPURL+"="+servers.rabbitmq.URL,
		testenv.EnvManagementURL+"="+servers.rabbitmq.ManagementURL)
	// The command gets time to finish while the servers are still up.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	if err := cmd.Run(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

type pair struct {
	postgres *testenv.Postgres
	rabbitmq *testenv.RabbitMQ
}

func (p *pair) start(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		p.postgres, err = testenv.StartPostgres(ctx, testenv.PostgresOptions{})
		return err
	})
	group.Go(func() (err error) {
		p.rabbitmq, err = testenv.StartRabbitMQ(ctx, testenv.RabbitMQOptions{})
		return err
	})
	return group.Wait()
}

func (p *pair) close() {
	var err error
	if p.postgres != nil {
		err = p.postgres.Close()
	}
	if p.rabbitmq != nil {
		err = errors.Join(err, p.rabbitmq.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "with-servers: clean up:", err)
	}
}

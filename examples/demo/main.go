// Command demo runs the relay and an example against a private PostgreSQL and RabbitMQ on loopback, and
// removes them afterwards. Start it with `make demo`, which provides the servers' programs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/outbox-relay/relay/internal/testenv"
)

type options struct {
	example string
	stay    bool
}

func main() {
	var o options
	flag.StringVar(&o.example, "example", shop, "the directory in examples/ to run")
	flag.BoolVar(&o.stay, "stay", false, "keep running until Ctrl-C, and print how to reach the dashboard")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, o options) (err error) {
	if _, err := os.Stat(o.topology()); err != nil {
		return fmt.Errorf("there is no example %q; examples/README.md lists them", o.example)
	}
	fmt.Fprintln(out, "== Starting a private PostgreSQL and RabbitMQ")
	postgres, err := testenv.StartPostgres(ctx, testenv.PostgresOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Close()) }()
	rabbit, err := testenv.StartRabbitMQ(ctx, testenv.RabbitMQOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rabbit.Close()) }()
	databaseURL, err := postgres.CreateDatabase(ctx, "shop")
	if err != nil {
		return err
	}
	defer fmt.Fprintln(out, "\n== Stopping the servers and deleting their files")
	return o.perform(ctx, out, databaseURL, rabbit.URL)
}

// Package example is the set-up that the Go examples share.
package example

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/outbox"
)

// Servers is a database that has an inbox, and a broker.
type Servers struct {
	DB      *pgxpool.Pool
	AMQPURL string
}

// Main calls run with the servers in RELAY_DATABASE_URL and RELAY_AMQP_URL, and a context that ends on
// Ctrl-C. It exits with 1 if run fails.
func Main(run func(context.Context, Servers) error) {
	if err := withServers(run); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withServers(run func(context.Context, Servers) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	databaseURL, amqpURL := os.Getenv("RELAY_DATABASE_URL"), os.Getenv("RELAY_AMQP_URL")
	if databaseURL == "" || amqpURL == "" {
		return errors.New("set RELAY_DATABASE_URL and RELAY_AMQP_URL, or see examples/README.md for a way to run this with no set-up")
	}
	db, err := pgxpool.New(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := inbox.Install(ctx, db); err != nil {
		return err
	}
	return run(ctx, Servers{DB: db, AMQPURL: amqpURL})
}

// Enqueue commits events. A real service enqueues in the transaction of its business change, after that
// change, as examples/shop/orders does.
func (s Servers) Enqueue(ctx context.Context, events ...outbox.Event) error {
	return pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		_, err := outbox.Enqueue(ctx, tx, events...)
		return err
	})
}

// Consume runs handle on a queue until it has been called n times, so that an example can end.
func (s Servers) Consume(ctx context.Context, queue string, n int64, handle inbox.Handler) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var calls atomic.Int64
	return inbox.Consumer{
		AMQPURL: s.AMQPURL, Queue: queue, DB: s.DB,
		Handle: func(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
			if calls.Add(1) == n {
				stop() // The running message is still finished.
			}
			return handle(ctx, tx, m)
		},
	}.Run(ctx)
}

// Print returns a handler that shows what who received.
func Print(who string) inbox.Handler {
	return func(_ context.Context, _ pgx.Tx, m inbox.Message) error {
		fmt.Printf("%s got %s %s\n", who, m.Type, m.Body)
		return nil
	}
}

package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/publisher"
)

const (
	defaultPrefetch        = 100
	maxPrefetch            = 65535 // AMQP carries it in 16 bits.
	defaultShutdownTimeout = 10 * time.Second
	cleanUpInterval        = time.Hour
)

// Handler applies a message within tx, which it must neither commit nor roll back. Its context carries
// the producer's trace. An error or a panic rolls tx back and rejects the message, which then takes
// the queue's retries and finally its dead-letter queue.
type Handler func(ctx context.Context, tx pgx.Tx, m Message) error

// Consumer runs a Handler once for each distinct message in a queue. It needs AMQPURL, Queue, DB and Handle.
type Consumer struct {
	// AMQPURL is amqp://... or amqps://...; for a cluster, several with commas between them.
	AMQPURL string
	// Queue is consumed but never declared. The consumer waits for it to exist.
	Queue string
	// DB holds the inbox and the handler's tables.
	DB *pgxpool.Pool
	// Handle applies a message.
	Handle Handler

	// Name is what the ids are recorded under. It defaults to Queue; after a change, duplicates of
	// earlier messages take effect again.
	Name string
	// Workers is how many messages are handled at once, each on a connection from DB. Those of one key
	// stay in order. The default is 1.
	Workers int
	// Prefetch is how many messages the broker sends ahead. The default is 100, or Workers if greater.
	Prefetch int
	// ShutdownTimeout is how long a running handler has to finish before its context is cancelled.
	// The default is 10 seconds.
	ShutdownTimeout time.Duration
	// Logger hears of outages and rejections. The default is slog.Default().
	Logger *slog.Logger
}

// Run consumes until ctx is cancelled, lets running handlers finish, and returns nil. It waits out outages
// of either server without rejecting anything. It returns an error only for what waiting cannot mend:
// a bad field, or an inbox that is not installed or not granted.
func (c Consumer) Run(ctx context.Context) error {
	if err := c.prepare(); err != nil {
		return fmt.Errorf("inbox: %w", err)
	}
	broker, err := publisher.NewBroker(publisher.SplitURLs(c.AMQPURL), c.Name)
	if err != nil {
		return fmt.Errorf("inbox: AMQPURL: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.keepClean(ctx) })
	group.Go(func() error { return c.keepConsuming(ctx, broker) })
	return group.Wait()
}

func (c *Consumer) prepare() error {
	if c.AMQPURL == "" || c.Queue == "" || c.DB == nil || c.Handle == nil {
		return errors.New("a Consumer needs AMQPURL, Queue, DB and Handle")
	}
	c.Name = cmp.Or(c.Name, c.Queue)
	c.Workers = cmp.Or(c.Workers, 1)
	c.Prefetch = cmp.Or(c.Prefetch, max(defaultPrefetch, c.Workers))
	c.ShutdownTimeout = cmp.Or(c.ShutdownTimeout, defaultShutdownTimeout)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("queue", c.Queue)
	switch {
	case !isName(c.Queue) || !isName(c.Name):
		return errors.New("a Consumer's Queue and Name must be text of at most 255 bytes")
	case c.Workers < 1 || c.Prefetch < c.Workers || c.Prefetch > maxPrefetch:
		return fmt.Errorf("a Consumer needs 1 <= Workers <= Prefetch <= %d", maxPrefetch)
	}
	return nil
}

func (c *Consumer) keepConsuming(ctx context.Context, broker *publisher.Broker) error {
	pause := newBackOff()
	for {
		err := c.consume(ctx, broker, pause.Reset)
		if errors.Is(err, ErrNotSetUp) {
			return err
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Being stopped is no failure.
		}
		c.Logger.Warn("inbox: cannot consume; will try again", "error", err)
		sleep(ctx, pause.NextBackOff())
	}
}

// keepClean covers what inbox.claim's own clean-up leaves: quiet queues and strict isolation levels.
func (c *Consumer) keepClean(ctx context.Context) error {
	for ctx.Err() == nil {
		err := c.diagnose(CleanUp(ctx, c.DB))
		if errors.Is(err, ErrNotSetUp) {
			return err
		}
		if err != nil && ctx.Err() == nil {
			c.Logger.Warn("inbox: cannot delete old ids; will try again", "error", err)
		}
		sleep(ctx, cleanUpInterval)
	}
	return nil
}

func newBackOff() *backoff.ExponentialBackOff {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval, b.MaxInterval = 50*time.Millisecond, 5*time.Second
	return b
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

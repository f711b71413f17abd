// Command workqueue shows competing consumers: each job is done by one of several workers.
package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/examples/internal/example"
	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/outbox"
)

const jobs, workers = 9, 3

func main() { example.Main(run) }

func run(ctx context.Context, s example.Servers) error {
	uploads := make([]outbox.Event, jobs)
	for i := range uploads {
		// Jobs have no key, because their order does not matter.
		uploads[i] = outbox.Event{Type: "image.uploaded", Payload: fmt.Appendf(nil, `{"image":%d}`, i+1)}
	}
	if err := s.Enqueue(ctx, uploads...); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var finished atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		// Each of these could be a process on another machine.
		consumer := inbox.Consumer{
			AMQPURL: s.AMQPURL, Queue: "thumbnails", DB: s.DB,
			Prefetch: 1, // A busy worker leaves the next job to an idle one.
			Handle: func(_ context.Context, _ pgx.Tx, m inbox.Message) error {
				time.Sleep(100 * time.Millisecond)
				fmt.Printf("worker %d resized %s\n", worker+1, m.Body)
				if finished.Add(1) == jobs {
					stop()
				}
				return nil
			},
		}
		group.Go(func() error { return consumer.Run(ctx) })
	}
	return group.Wait()
}

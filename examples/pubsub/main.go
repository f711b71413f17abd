// Command pubsub shows publish/subscribe: the producer knows no subscriber, and each gets its own copy.
package main

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/examples/internal/example"
	"github.com/outbox-relay/relay/outbox"
)

func main() { example.Main(run) }

func run(ctx context.Context, s example.Servers) error {
	err := s.Enqueue(ctx,
		outbox.Event{Type: "user.registered", Key: "user-1", Payload: []byte(`{"user":1}`)},
		outbox.Event{Type: "user.renamed", Key: "user-1", Payload: []byte(`{"user":1}`)},
	)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.Consume(ctx, "mailer", 1, example.Print("mailer")) })
	group.Go(func() error { return s.Consume(ctx, "analytics", 2, example.Print("analytics")) })
	return group.Wait()
}

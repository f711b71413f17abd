// Command headers shows routing on several attributes at once, through a headers exchange.
package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/examples/internal/example"
	"github.com/outbox-relay/relay/outbox"
)

func main() { example.Main(run) }

func run(ctx context.Context, s example.Servers) error {
	err := s.Enqueue(ctx,
		invoice(1, map[string]any{"region": "us", "customer": "business"}),
		invoice(2, map[string]any{"region": "eu", "customer": "business"}),
		invoice(3, map[string]any{"region": "eu", "customer": "private", "flagged": true}),
	)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.Consume(ctx, "eu-business", 1, example.Print("eu-business")) })
	group.Go(func() error { return s.Consume(ctx, "review", 2, example.Print("review")) })
	return group.Wait()
}

func invoice(number int, headers map[string]any) outbox.Event {
	return outbox.Event{Type: "invoice.issued", Headers: headers, Payload: fmt.Appendf(nil, `{"invoice":%d}`, number)}
}

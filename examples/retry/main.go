// Command retry shows delayed retries: one message succeeds at its second attempt, and another uses up
// its attempts and ends in the dead-letter queue. The consumer only returns errors.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/examples/internal/example"
	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/outbox"
)

func main() { example.Main(run) }

func run(ctx context.Context, s example.Servers) error {
	err := s.Enqueue(ctx,
		outbox.Event{Type: "webhook.due", Key: "flaky", Payload: []byte(`{}`)},
		outbox.Event{Type: "webhook.due", Key: "gone", Payload: []byte(`{}`)},
	)
	if err != nil {
		return err
	}
	const attempts = 2 + 3
	if err := s.Consume(ctx, "webhooks", attempts, deliver); err != nil {
		return err
	}
	fmt.Println("`relay dlq peek webhooks` shows the dead letter, and `relay dlq redrive webhooks` sends it again")
	return nil
}

func deliver(_ context.Context, _ pgx.Tx, m inbox.Message) error {
	if m.Key == "gone" || m.Attempt == 1 {
		fmt.Printf("%s: attempt %d failed\n", m.Key, m.Attempt)
		return errors.New("the endpoint answered 503")
	}
	fmt.Printf("%s: attempt %d succeeded\n", m.Key, m.Attempt)
	return nil
}

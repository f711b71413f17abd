// Command requestreply shows scatter-gather: one request reaches several services, each replies through
// the outbox, and the requester takes the best reply that came in time.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/examples/internal/example"
	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/outbox"
)

const (
	replyQueue = "checkout.quotes"
	deadline   = 30 * time.Second
)

type quote struct {
	Carrier string `json:"carrier"`
	Cents   int    `json:"cents"`
}

var carriers = []quote{{"air", 4900}, {"rail", 1200}, {"road", 1800}}

func main() { example.Main(run) }

func run(ctx context.Context, s example.Servers) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, offer := range carriers {
		group.Go(func() error { return s.Consume(ctx, "carrier."+offer.Carrier, 1, offer.reply) })
	}
	group.Go(func() error { return ask(ctx, s) })
	return group.Wait()
}

// reply enqueues in the transaction that claims the request, so a duplicate request gets no second reply.
func (q quote) reply(ctx context.Context, tx pgx.Tx, request inbox.Message) error {
	payload, err := json.Marshal(q)
	if err != nil {
		return err
	}
	_, err = outbox.Enqueue(ctx, tx, outbox.Event{
		Type: "quote.offered", Payload: payload,
		Exchange: new(""), RoutingKey: &request.ReplyTo, CorrelationID: request.CorrelationID,
	})
	return err
}

func ask(ctx context.Context, s example.Servers) error {
	request := outbox.Event{
		Type: "quote.requested", Payload: []byte(`{"kilograms":12}`),
		CorrelationID: uuid.New().String(), ReplyTo: replyQueue, TTL: deadline,
	}
	if err := s.Enqueue(ctx, request); err != nil {
		return err
	}
	quotes, err := gather(ctx, s, request.CorrelationID)
	if err != nil {
		return err
	}
	if len(quotes) == 0 {
		return errors.New("no carrier replied in time")
	}
	best := slices.MinFunc(quotes, func(a, b quote) int { return a.Cents - b.Cents })
	fmt.Printf("best of %d quotes: %s at %d cents\n", len(quotes), best.Carrier, best.Cents)
	return nil
}

// gather returns when every carrier has replied, or at the deadline.
func gather(ctx context.Context, s example.Servers, correlationID string) (quotes []quote, err error) {
	ctx, stop := context.WithTimeout(ctx, deadline)
	defer stop()
	err = inbox.Consumer{
		AMQPURL: s.AMQPURL, Queue: replyQueue, DB: s.DB,
		Handle: func(_ context.Context, _ pgx.Tx, m inbox.Message) error {
			if m.CorrelationID != correlationID {
				return nil // It is a late reply to an earlier request.
			}
			var q quote
			if err := json.Unmarshal(m.Body, &q); err != nil {
				return err
			}
			fmt.Printf("%s offers %d cents\n", q.Carrier, q.Cents)
			if quotes = append(quotes, q); len(quotes) == len(carriers) {
				stop()
			}
			return nil
		},
	}.Run(ctx)
	return quotes, err
}

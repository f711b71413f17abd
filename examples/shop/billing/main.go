// Command billing consumes the order service's events, and charges each confirmed order exactly once.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/examples/internal/example"
	"github.com/outbox-relay/relay/inbox"
)

type order struct {
	ID    int64  `json:"id"`
	Cents int64  `json:"cents"`
	Card  string `json:"card"`
}

func main() { example.Main(run) }

func run(ctx context.Context, s example.Servers) error {
	const table = `CREATE TABLE IF NOT EXISTS shop_invoices (order_id bigint NOT NULL, cents bigint NOT NULL, paid boolean NOT NULL DEFAULT false);
		CREATE INDEX IF NOT EXISTS shop_invoices_order ON shop_invoices (order_id)`
	if _, err := s.DB.Exec(ctx, table); err != nil {
		return err
	}
	return inbox.Consumer{
		AMQPURL: s.AMQPURL, Queue: "billing", DB: s.DB, Handle: handle,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}.Run(ctx)
}

// handle needs no check for duplicates: the inbox never calls it twice for a message that it committed.
func handle(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
	var o order
	if err := json.Unmarshal(m.Body, &o); err != nil {
		return err
	}
	var err error
	switch m.Type {
	case "order.created":
		_, err = tx.Exec(ctx, `INSERT INTO shop_invoices (order_id, cents) VALUES ($1, $2)`, o.ID, o.Cents)
	case "order.confirmed":
		err = charge(ctx, tx, o, m.Attempt)
	}
	result := "done"
	if err != nil {
		result = "rejected: " + err.Error()
	}
	fmt.Printf("billing: order %d %s, attempt %d: %s\n", o.ID, m.Type, m.Attempt, result)
	return err
}

func charge(ctx context.Context, tx pgx.Tx, o order, attempt int) error {
	switch {
	case o.Card == "expired":
		return errors.New("the card has expired")
	case o.Card == "flaky" && attempt == 1:
		return errors.New("the bank did not answer")
	}
	_, err := tx.Exec(ctx, `UPDATE shop_invoices SET paid = true WHERE order_id = $1`, o.ID)
	return err
}

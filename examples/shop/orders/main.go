// Command orders is a small order service. Each change to an order and its event share one transaction.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/examples/internal/example"
	"github.com/outbox-relay/relay/outbox"
)

var (
	count    = flag.Int("count", 0, "stop after this many orders; 0 is never")
	interval = flag.Duration("interval", 200*time.Millisecond, "the time between orders")

	errOutOfStock = errors.New("out of stock")
)

type order struct {
	ID    int64  `json:"id"`
	Cents int64  `json:"cents"`
	Card  string `json:"card"`
}

func main() {
	flag.Parse()
	example.Main(run)
}

func run(ctx context.Context, s example.Servers) error {
	const table = `CREATE TABLE IF NOT EXISTS shop_orders (
		id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, cents bigint NOT NULL, status text NOT NULL DEFAULT 'new')`
	if _, err := s.DB.Exec(ctx, table); err != nil {
		return err
	}
	for n := 0; *count == 0 || n < *count; n++ {
		var o order
		err := pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error { return o.create(ctx, tx) })
		if err == nil {
			err = pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error { return o.confirm(ctx, tx) })
		}
		switch {
		case errors.Is(err, errOutOfStock):
			fmt.Printf("orders:  order %d rolled back after its event was enqueued: %v\n", o.ID, err)
		case err != nil:
			return err
		default:
			fmt.Printf("orders:  order %d committed\n", o.ID)
		}
		time.Sleep(*interval)
	}
	return nil
}

func (o *order) create(ctx context.Context, tx pgx.Tx) error {
	const insert = `INSERT INTO shop_orders (cents) VALUES (500 + random() * 20000) RETURNING id, cents`
	if err := tx.QueryRow(ctx, insert).Scan(&o.ID, &o.Cents); err != nil {
		return err
	}
	if err := o.announce(ctx, tx, "order.created"); err != nil {
		return err
	}
	if o.ID%50 == 2 {
		return errOutOfStock // The rollback takes the event with it.
	}
	return nil
}

func (o *order) confirm(ctx context.Context, tx pgx.Tx) error {
	// Update first. The row's lock then makes concurrent changes to this order enqueue in commit order.
	if _, err := tx.Exec(ctx, `UPDATE shop_orders SET status = 'confirmed' WHERE id = $1`, o.ID); err != nil {
		return err
	}
	return o.announce(ctx, tx, "order.confirmed")
}

func (o *order) announce(ctx context.Context, tx pgx.Tx, eventType string) error {
	o.Card = card(o.ID)
	payload, err := json.Marshal(o)
	if err != nil {
		return err
	}
	_, err = outbox.Enqueue(ctx, tx, outbox.Event{Type: eventType, Key: fmt.Sprint("order-", o.ID), Payload: payload})
	return err
}

// card gives a few orders a card that billing will have trouble with.
func card(id int64) string {
	switch {
	case id%50 == 4:
		return "flaky"
	case id%500 == 5:
		return "expired"
	}
	return "good"
}

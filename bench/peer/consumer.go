package peer

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

// ProcessedTable is where Consume records ids.
const ProcessedTable = `CREATE TABLE processed (id text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now())`

// Consume is the usual home-made idempotent consumer: for each message, record its id, handle it, commit
// and ack. Its workers keep no order. It runs until ctx ends.
func Consume(ctx context.Context, url, queue string, db *pgxpool.Pool, workers int, handle func(context.Context, pgx.Tx, string) error) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	qosErr := channel.Qos(100, 0, false)
	deliveries, err := channel.ConsumeWithContext(ctx, queue, "", false, false, false, false, nil)
	if err = errors.Join(qosErr, err); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	var group errgroup.Group
	for range workers {
		group.Go(func() error {
			for d := range deliveries {
				err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
					claimed, err := tx.Exec(ctx, `INSERT INTO processed (id) VALUES ($1) ON CONFLICT DO NOTHING`, d.MessageId)
					if err != nil || claimed.RowsAffected() == 0 {
						return err
					}
					return handle(ctx, tx, d.MessageId)
				})
				if err != nil {
					return err
				}
				if err := d.Ack(false); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

package peer

import (
	"context"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/bench/workload"
)

// The loop gets a lean table of its own, and so pays for none of the relay's indexes.
const createLoopTable = `
CREATE TABLE loop_outbox (
    seq        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         uuid NOT NULL,
    type       text NOT NULL,
    key        text,
    payload    json NOT NULL,
    headers    jsonb,
    created_at timestamptz NOT NULL,
    sent_at    timestamptz
);
CREATE INDEX ON loop_outbox (seq) WHERE sent_at IS NULL`

const (
	claimBatch = `SELECT seq, id, type, key, payload, headers, created_at FROM loop_outbox
		WHERE sent_at IS NULL ORDER BY seq LIMIT 100 FOR UPDATE SKIP LOCKED`
	markBatch = `UPDATE loop_outbox SET sent_at = now() WHERE seq = ANY ($1)`
)

// LoadLoop creates and fills the table that SkipLocked drains.
func LoadLoop(ctx context.Context, conn *pgx.Conn, events []workload.Event) error {
	if _, err := conn.Exec(ctx, createLoopTable); err != nil {
		return err
	}
	return workload.Copy(ctx, conn, pgx.Identifier{"loop_outbox"}, events)
}

// SkipLocked is the usual home-made relay: lock 100 rows, publish them, await the confirms, mark them and
// commit. It returns when the table is drained.
func (c *Channel) SkipLocked(ctx context.Context, databaseURL string) error {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	for more := true; more && err == nil; {
		err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			seqs, err := c.publishBatch(ctx, tx)
			if more = len(seqs) > 0; more && err == nil {
				_, err = tx.Exec(ctx, markBatch, seqs)
			}
			return err
		})
	}
	return err
}

func (c *Channel) publishBatch(ctx context.Context, tx pgx.Tx) ([]int64, error) {
	var (
		seq      int64
		e        workload.Event
		seqs     []int64
		confirms []*amqp.DeferredConfirmation
	)
	rows, _ := tx.Query(ctx, claimBatch)
	columns := []any{&seq, (*[16]byte)(&e.ID), &e.Type, &e.Key, &e.Payload, &e.Headers, &e.Created}
	_, err := pgx.ForEachRow(rows, columns, func() error {
		confirm, err := c.Publish(e.Message(seq, ""))
		seqs, confirms = append(seqs, seq), append(confirms, confirm)
		return err
	})
	if err != nil {
		return nil, err
	}
	return seqs, awaitAll(confirms)
}

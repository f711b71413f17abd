// Package app plays the application: writers that commit an order and its event.
package app

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/bench/workload"
	"github.com/outbox-relay/relay/outbox"
)

// Tables creates the business table, and a twin of the outbox that lacks only its trigger.
const Tables = `
CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer text NOT NULL, total numeric NOT NULL);
CREATE TABLE plain_events (LIKE outbox.events INCLUDING ALL)`

// Way writes an event within a transaction.
type Way func(context.Context, pgx.Tx, workload.Event) error

func statement(sql string) Way {
	return func(ctx context.Context, tx pgx.Tx, e workload.Event) error {
		_, err := tx.Exec(ctx, sql, [16]byte(e.ID), e.Type, e.Key, string(e.Payload))
		return err
	}
}

// The ways that are one SQL statement.
var (
	Insert      = statement(`INSERT INTO outbox.events (id, type, key, payload) VALUES ($1, $2, $3, $4)`)
	Function    = statement(`SELECT outbox.enqueue($2, $4::text, key => $3, id => $1)`)
	TriggerFree = statement(`INSERT INTO plain_events (id, type, key, payload) VALUES ($1, $2, $3, $4)`)
)

// Go writes through the outbox package.
func Go(ctx context.Context, tx pgx.Tx, e workload.Event) error {
	_, err := outbox.Enqueue(ctx, tx, outbox.Event{ID: e.ID, Type: e.Type, Key: e.Key, Payload: e.Payload})
	return err
}

// Nowhere writes no event, as an application without an outbox.
func Nowhere(context.Context, pgx.Tx, workload.Event) error { return nil }

// Writers is connections that each run one transaction at a time.
type Writers []*pgx.Conn

// Connect opens count connections.
func Connect(ctx context.Context, url string, count int) (Writers, error) {
	var writers Writers
	for range count {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			writers.Close(ctx)
			return nil, fmt.Errorf("connect a writer: %w", err)
		}
		writers = append(writers, conn)
	}
	return writers, nil
}

// Close disconnects.
func (w Writers) Close(ctx context.Context) {
	for _, conn := range w {
		_ = conn.Close(ctx)
	}
}

// Load is a series of transactions, one for each event.
type Load struct {
	Events []workload.Event
	Way    Way
	// Due, if set, holds how long after the start each transaction begins. Otherwise none waits.
	Due []time.Duration
	// After, if set, is called on the writer's goroutine when the nth event is committed, with the time at
	// which its COMMIT was about to be sent.
	After func(n int, committing time.Time) error
}

// Run returns when the whole load is committed.
func (w Writers) Run(ctx context.Context, load Load) error {
	turns := make(chan int, len(load.Events))
	group, ctx := errgroup.WithContext(ctx)
	for _, conn := range w {
		group.Go(func() error {
			for n := range turns {
				if err := load.commit(ctx, conn, n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	start := time.Now()
	for n := range load.Events {
		if load.Due != nil && ctx.Err() == nil {
			time.Sleep(time.Until(start.Add(load.Due[n])))
		}
		turns <- n
	}
	close(turns)
	return group.Wait()
}

func (l Load) commit(ctx context.Context, conn *pgx.Conn, n int) error {
	var committing time.Time
	err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO orders (customer, total) VALUES ($1, 1499.90)`, l.Events[n].Key); err != nil {
			return err
		}
		err := l.Way(ctx, tx, l.Events[n])
		committing = time.Now()
		return err
	})
	if err != nil || l.After == nil {
		return err
	}
	return l.After(n, committing)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/relay/bench/peer"
	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
	"github.com/outbox-relay/relay/inbox"
)

type handler = func(ctx context.Context, tx pgx.Tx, id string) error

// consumer runs until ctx ends.
type consumer func(ctx context.Context, url, queue string, db *pgxpool.Pool, workers int, handle handler) error

func inboxConsumer(ctx context.Context, url, queue string, db *pgxpool.Pool, workers int, handle handler) error {
	return inbox.Consumer{
		AMQPURL: url, Queue: queue, DB: db, Workers: workers,
		Handle: func(ctx context.Context, tx pgx.Tx, m inbox.Message) error { return handle(ctx, tx, m.ID) },
	}.Run(ctx)
}

func (b *bench) inbox(ctx context.Context) error {
	for _, c := range []struct{ workers, count int }{{1, b.count(2000)}, {8, b.count(5000)}} {
		results, err := alternate(ctx, b.rounds, b.consuming(inboxConsumer, c.workers, c.count), b.consuming(peer.Consume, c.workers, c.count))
		if err != nil {
			return err
		}
		b.add(rateLine(fmt.Sprintf("inbox, Workers: %d", c.workers), results[0], "home-made consumer", results[1], report.Target{}))
	}
	return nil
}

// consuming times a consumer from its start until its handler has written the last of count rows.
func (b *bench) consuming(consume consumer, workers, count int) contender[drain] {
	spec := workload.Spec{Count: count}
	return func(ctx context.Context) (drain, error) {
		return rig.WithSite(ctx, b.rig, spec, func(s *rig.Site) (drain, error) {
			db, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d", s.DatabaseURL, workers+1))
			if err != nil {
				return drain{}, err
			}
			defer db.Close()
			if err := prepareConsumer(ctx, s, spec); err != nil {
				return drain{}, err
			}
			d, err := b.timed(count, func() (time.Time, error) {
				ctx, stop := context.WithTimeout(ctx, 5*time.Minute)
				defer stop()
				var end time.Time
				handle := recordEffect(count, func() { end = time.Now(); stop() })
				err := consume(ctx, s.AMQPURL, workload.Queue(0), db, workers, handle)
				return end, err
			})
			return d, errors.Join(err, expectEffects(ctx, s, count))
		})
	}
}

func prepareConsumer(ctx context.Context, s *rig.Site, spec workload.Spec) error {
	plan := peer.NewPlan(workload.Messages(spec.Events(), ""))
	_, fillErr := publishing(s, func(c *peer.Channel) error { return c.Bare(ctx, plan) })()
	_, err := s.DB.Exec(ctx, peer.ProcessedTable+"; CREATE TABLE effects (id text NOT NULL)")
	return errors.Join(fillErr, err, inbox.Install(ctx, s.DB))
}

func recordEffect(count int, finished func()) handler {
	var handled atomic.Int64
	return func(ctx context.Context, tx pgx.Tx, id string) error {
		_, err := tx.Exec(ctx, `INSERT INTO effects VALUES ($1)`, id)
		if handled.Add(1) == int64(count) {
			finished()
		}
		return err
	}
}

func expectEffects(ctx context.Context, s *rig.Site, want int) error {
	var all, distinct int
	if err := s.DB.QueryRow(ctx, `SELECT count(*), count(DISTINCT id) FROM effects`).Scan(&all, &distinct); err != nil {
		return err
	}
	if all != want || distinct != want {
		return fmt.Errorf("%d messages had %d effects, %d of them distinct", want, all, distinct)
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/chaos/check"
)

type result struct {
	check.Verdict
	seed    uint64
	plan    plan
	told    *receipts
	elapsed time.Duration
}

func (r *result) String() string {
	return fmt.Sprintf("seed %d, %s, %s%d events rolled back, %d in commits whose outcome the writer never learned\n\n%s",
		r.seed, r.elapsed.Round(time.Second), r.plan, r.told.rolledBack, r.told.unknown, r.Verdict)
}

// settle waits for the relays to finish, for as long as they make progress, and then stops them.
func (w *world) settle(ctx context.Context) error {
	err := w.withDatabase(ctx, func(conn *pgx.Conn) error {
		return errors.Join(settleLedger(ctx, conn), awaitAllSent(ctx, conn))
	})
	if dead := w.checkAlive(); dead != nil {
		return errors.Join(err, dead)
	}
	for _, n := range w.nodes {
		err = errors.Join(err, n.stop(ctx))
	}
	return err
}

// awaitAllSent takes the relay's word only for when to look. The verdict does not depend on it.
func awaitAllSent(ctx context.Context, conn *pgx.Conn) error {
	for unsent := math.MaxInt; unsent > 0; {
		before := unsent
		err := await(ctx, "the backlog to shrink", func() (bool, error) {
			sleep(ctx, time.Second/2)
			err := conn.QueryRow(ctx, `SELECT count(*) FROM outbox.events WHERE status <> 'sent'`).Scan(&unsent)
			return unsent < before, err
		})
		if err != nil {
			return fmt.Errorf("%d events are stuck: %w", unsent, err)
		}
	}
	return nil
}

// evidence returns what was committed and what a consumer got. The ledger, not the writers, says what was
// committed, because they never learned the outcome of some commits.
func (w *world) evidence(ctx context.Context) (committed []check.Event, got []check.Delivery, err error) {
	if got, err = w.broker.consume(ctx); err != nil {
		return nil, nil, fmt.Errorf("consume: %w", err)
	}
	err = w.withDatabase(ctx, func(conn *pgx.Conn) error {
		committed, err = readLedger(ctx, conn)
		return err
	})
	return committed, got, err
}

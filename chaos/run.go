package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/chaos/check"
)

// faultPace spreads the events over the faults. It is less than a fault takes with its recovery, because
// writers lose turns while the database is down.
const faultPace = 1250 * time.Millisecond

type options struct {
	events, faults int
	seed           uint64
	binary         string
	progress       io.Writer
}

// run returns an error unless every promise held. There is a result whenever the check was reached.
func run(ctx context.Context, o options) (r *result, err error) {
	start := time.Now()
	fmt.Fprintf(o.progress, "seed %d\n", o.seed)
	w := &world{}
	defer func() { err = errors.Join(err, w.close(err != nil)) }()
	if err := w.start(ctx, o.binary); err != nil {
		return nil, err
	}
	plan, told := newPlan(o.seed, o.faults), &receipts{}
	if err := w.storm(ctx, o, plan, told); err != nil {
		return nil, err
	}
	fmt.Fprintln(o.progress, "the faults are over; waiting for the backlog, then checking")
	// Events that are stuck count as lost, so the check goes ahead either way.
	settleErr := w.settle(ctx)
	committed, deliveries, err := w.evidence(ctx)
	if err != nil {
		return nil, errors.Join(settleErr, err)
	}
	r = &result{Verdict: check.Compare(committed, deliveries), seed: o.seed, plan: plan, told: told, elapsed: time.Since(start)}
	if !r.OK() {
		err = errors.New("a promise was broken")
	}
	return r, errors.Join(err, settleErr, told.checkKept(committed))
}

// storm keeps the writers going until the last fault is over and enough is committed.
func (w *world) storm(ctx context.Context, o options, plan plan, told *receipts) error {
	group, ctx := errgroup.WithContext(ctx)
	turns, over := make(chan struct{}), make(chan struct{})
	for n := range uint64(writers) {
		app := &writer{url: w.databaseURL, random: rand.New(rand.NewPCG(o.seed, n+1)), receipts: told}
		group.Go(func() error { return app.run(ctx, turns) })
	}
	group.Go(func() error {
		pace(turns, over, faultPace*time.Duration(o.faults*eventsPerCommit)/time.Duration(o.events))
		return nil
	})
	group.Go(func() error {
		defer close(over)
		for n, b := range plan {
			if err := told.await(ctx, o.events*n/len(plan)); err != nil {
				return err
			}
			fmt.Fprintf(o.progress, "%s %3d/%d %9d committed  %s\n", time.Now().Format(time.TimeOnly), n+1, len(plan), told.count(), b)
			if err := w.strike(ctx, b); err != nil {
				return fmt.Errorf("burst %d: %w", n+1, err)
			}
		}
		return told.await(ctx, o.events)
	})
	return group.Wait()
}

// pace hands out turns until over is closed. However few events are asked for, traffic stays dense enough
// for a fault to meet some.
func pace(turns chan<- struct{}, over <-chan struct{}, interval time.Duration) {
	defer close(turns)
	ticker := time.NewTicker(min(max(interval, time.Microsecond), 20*time.Millisecond))
	defer ticker.Stop()
	for range ticker.C {
		select {
		case turns <- struct{}{}:
		case <-over:
			return
		}
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outbox-relay/relay/bench/app"
	"github.com/outbox-relay/relay/bench/peer"
	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

func (b *bench) commits(ctx context.Context) error {
	return errors.Join(b.commitsOf(ctx, 8, b.count(4000), false), b.commitsOf(ctx, 32, b.count(10_000), true))
}

// commitsOf compares each way of writing with a trigger-free table. Where the writers fill the cores, the
// baseline has to publish too.
func (b *bench) commitsOf(ctx context.Context, count, events int, publishing bool) error {
	return b.withApplication(ctx, count, func(s *rig.Site, writers app.Writers) error {
		c := committers{b, s, writers, workload.Spec{Count: events}}
		against, base := "trigger-free table", c.unrelayed
		if publishing {
			against, base = "trigger-free table and a publisher", c.published
		}
		results, err := alternate(ctx, b.rounds, base, c.relayed(app.Insert), c.relayed(app.Function), c.relayed(app.Go))
		if err != nil {
			return err
		}
		for i, way := range []string{"INSERT", "outbox.enqueue", "Go"} {
			b.add(rateLine(fmt.Sprintf("Commits of %d writers, %s", count, way), results[i+1], against, results[0], report.AtLeast(0.85)))
		}
		return nil
	}, "commit_delay = 1000", "commit_siblings = 0")
}

type committers struct {
	bench   *bench
	site    *rig.Site
	writers app.Writers
	spec    workload.Spec
}

func (c committers) time(ctx context.Context, load app.Load) (drain, error) {
	return c.bench.timed(len(load.Events), func() (time.Time, error) {
		err := c.writers.Run(ctx, load)
		return time.Now(), err
	})
}

func (c committers) unrelayed(ctx context.Context) (drain, error) {
	return c.time(ctx, app.Load{Events: c.spec.Events(), Way: app.TriggerFree})
}

// published hands each committed event to a publisher, for which no writer waits.
func (c committers) published(ctx context.Context) (drain, error) {
	channel, err := peer.Dial(c.site.AMQPURL)
	if err != nil {
		return drain{}, err
	}
	defer channel.Close()
	events := c.spec.Events()
	committed, result := make(chan workload.Event, len(events)), make(chan error)
	go func() { result <- channel.Follow(committed) }()
	d, err := c.time(ctx, app.Load{Events: events, Way: app.TriggerFree, After: func(n int, _ time.Time) error {
		committed <- events[n]
		return nil
	}})
	close(committed)
	return d, errors.Join(err, <-result, c.site.ExpectCount(len(events)))
}

func (c committers) relayed(way app.Way) contender[drain] {
	return func(ctx context.Context) (d drain, err error) {
		// The writers lock no business row, so two events of one key have no order to check.
		err = whileRelaying(ctx, c.site, func() error {
			if d, err = c.time(ctx, app.Load{Events: c.spec.Events(), Way: way}); err != nil {
				return err
			}
			_, err := c.site.AwaitSent(ctx, rig.Everything)
			return errors.Join(err, c.site.ExpectCount(c.spec.Count))
		})
		return d, err
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

func (b *bench) headline(ctx context.Context) error {
	spec := workload.Spec{Count: b.count(100_000)}
	return b.compare(ctx, "Drain "+comma(spec.Count)+" × 256 B, 10,000 keys", b.relay(spec, nil),
		baseline{barePublisher, b.bare(spec), report.AtLeast(1)},
		baseline{"SKIP LOCKED loop, batches of 100", b.skipLocked(spec), report.AtLeast(2)},
		baseline{"Watermill, tuned", b.watermill(workload.Spec{Count: b.count(4000)}), report.AtLeast(15)})
}

// startUp shows how much of every drain's time is the start of the process.
func (b *bench) startUp(ctx context.Context) error {
	results, err := alternate(ctx, b.rounds, b.relay(workload.Spec{Count: 1}, nil))
	if err == nil {
		b.add(report.Line{
			Workload: "Start to first event sent (part of each drain)", Unit: report.Millis,
			Relay: series(results[0], func(d drain) float64 { return millis(d.elapsed) }),
		})
	}
	return err
}

// shape is a row that compares the relay with a bare publisher of the same messages.
func shape(title string, full workload.Spec) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		spec := full
		spec.Count = b.count(full.Count)
		return b.compare(ctx, fmt.Sprintf("Drain %s, %s", comma(spec.Count), title), b.relay(spec, nil),
			baseline{barePublisher, b.bare(spec), report.AtLeast(0.8)})
	}
}

func (b *bench) hotKey(ctx context.Context) error {
	spec := workload.Spec{Count: b.count(4000), Keys: workload.Uniform(1)}
	return b.compare(ctx, "Drain "+comma(spec.Count)+", one hot key", b.relay(spec, nil),
		baseline{"a confirm at a time", b.oneByOne(spec), report.AtLeast(0.9)})
}

// network sends both runs through the proxies, so that only the delay differs.
func (b *bench) network(ctx context.Context) error {
	spec := workload.Spec{Count: b.count(60_000)}
	delayed := func(roundTrip time.Duration) contender[drain] {
		return b.relay(spec, func(_ context.Context, s *rig.Site) error {
			proxies, err := s.AddProxies()
			for _, proxy := range proxies {
				proxy.SetDelay(roundTrip)
			}
			return err
		})
	}
	return b.compare(ctx, "Drain "+comma(spec.Count)+", 2 ms added to round trips", delayed(2*time.Millisecond),
		baseline{"no delay", delayed(0), report.AtLeast(0.8)})
}

// One event for a missing exchange with many behind it on its key, and many that nobody subscribes to.
const insertStuck = `
INSERT INTO outbox.events (type, key, exchange, payload)
SELECT $1, 'held', CASE WHEN n = 1 THEN 'missing' END, '{}'::json FROM generate_series(1, $2) n
UNION ALL
SELECT 'nobody.listens', 'order-' || n % 10000, NULL, '{}' FROM generate_series(1, $2) n`

// besideStuck times healthy events behind stuck ones that an earlier relay has already met.
func (b *bench) besideStuck(ctx context.Context) error {
	spec, stuck := workload.Spec{Count: b.count(50_000)}, b.count(25_000)
	prepare := func(ctx context.Context, s *rig.Site) error {
		_, insertErr := s.DB.Exec(ctx, insertStuck, workload.Queue(0), stuck)
		if _, err := s.StartRelay(); insertErr != nil || err != nil {
			return errors.Join(insertErr, err)
		}
		const unmet = `SELECT EXISTS (SELECT FROM outbox.events WHERE status = 'pending' AND waits_for IS NULL AND key <> 'held')`
		if _, err := s.AwaitFalse(ctx, unmet); err != nil {
			return err
		}
		_, err := s.StopRelay(ctx)
		return err
	}
	return b.compare(ctx, fmt.Sprintf("Drain %s beside %s held or unrouted", comma(spec.Count), comma(2*stuck)),
		b.relay(spec, prepare), baseline{"nothing stuck", b.relay(spec, nil), report.AtLeast(0.8)})
}

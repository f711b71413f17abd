package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/bench/app"
	"github.com/outbox-relay/relay/bench/peer"
	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

const latencyWriters = 8

// traffic is a steady trickle or stream of single-event transactions.
type traffic struct{ perSecond, events int }

func (b *bench) latency(ctx context.Context) error {
	return b.withApplication(ctx, latencyWriters, func(s *rig.Site, writers app.Writers) error {
		for _, t := range []traffic{{5, b.count(20)}, {200, b.count(400)}, {2000, b.count(3000)}} {
			results, err := alternate(ctx, b.rounds,
				func(ctx context.Context) (delays report.Series, err error) {
					err = whileRelaying(ctx, s, func() error {
						delays, err = t.throughRelay(ctx, s, writers)
						return err
					})
					return delays, err
				},
				func(ctx context.Context) (report.Series, error) { return t.direct(ctx, s, writers) })
			if err != nil {
				return err
			}
			title, against := fmt.Sprintf("Commit to consumer at %s/s", comma(t.perSecond)), "commit, then publish"
			b.add(latencyLine(title, 50, results[0], against, results[1], 1.5), latencyLine(title, 99, results[0], against, results[1], 3))
		}
		return nil
	})
}

func latencyLine(title string, percentile float64, relay []report.Series, against string, other []report.Series, limit float64) report.Line {
	pick := func(delays report.Series) float64 { return delays.Quantile(percentile / 100) }
	return report.Line{
		Workload: fmt.Sprintf("%s, p%g", title, percentile), Unit: report.Millis, Relay: series(relay, pick),
		Against: against, Baseline: series(other, pick), Target: report.AtMost(limit),
	}
}

// throughRelay needs a running relay.
func (t traffic) throughRelay(ctx context.Context, s *rig.Site, writers app.Writers) (report.Series, error) {
	return t.measure(ctx, s, writers, app.Insert, func(workload.Event) error { return nil })
}

// direct has each writer publish as soon as its commit returns. It has no outbox, and waits for no confirm.
func (t traffic) direct(ctx context.Context, s *rig.Site, writers app.Writers) (report.Series, error) {
	channel, err := peer.Dial(s.AMQPURL)
	if err != nil {
		return nil, err
	}
	defer channel.Close()
	return t.measure(ctx, s, writers, app.Nowhere, func(e workload.Event) error {
		_, err := channel.Publish(e.Message(1, ""))
		return err
	})
}

// measure returns each event's milliseconds from its COMMIT to its consumer. An opening burst, which is not
// counted, warms every connection.
func (t traffic) measure(ctx context.Context, s *rig.Site, writers app.Writers, way app.Way,
	committed func(workload.Event) error,
) (report.Series, error) {
	warmUp := 2 * len(writers)
	events := workload.Spec{Count: warmUp + t.events}.Events()
	sent, arrived := make([]time.Time, len(events)), make(map[string]time.Time, len(events))
	var consumer errgroup.Group
	consumer.Go(func() error {
		return s.Consume(workload.Queue(0), len(events), func(d amqp.Delivery) error {
			arrived[d.MessageId] = time.Now()
			return nil
		})
	})
	err := writers.Run(ctx, app.Load{Events: events, Way: way, Due: t.schedule(warmUp), After: func(n int, at time.Time) error {
		sent[n] = at
		return committed(events[n])
	}})
	if err = errors.Join(err, consumer.Wait()); err != nil {
		return nil, err
	}
	var delays report.Series
	for n, e := range events {
		at, ok := arrived[e.ID.String()]
		if !ok {
			return nil, fmt.Errorf("event %s did not arrive", e.ID)
		}
		delays = append(delays, millis(at.Sub(sent[n])))
	}
	return delays[warmUp:], nil
}

// schedule spaces events at random, as independent users would, so that they cannot fall in step with a poll.
func (t traffic) schedule(warmUp int) []time.Duration {
	random, due, at := rand.New(rand.NewPCG(3, 4)), make([]time.Duration, warmUp+t.events), 100*time.Millisecond
	for n := range t.events {
		at += time.Duration(random.ExpFloat64() * float64(time.Second) / float64(t.perSecond))
		due[warmUp+n] = at
	}
	return due
}

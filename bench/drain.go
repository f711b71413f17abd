package main

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

// drain is one timed delivery of a backlog.
type drain struct {
	events  int
	start   time.Time
	elapsed time.Duration
	sender  time.Duration // processor time
	cpu     rig.CPU
	peakRSS float64
}

func (d drain) rate() float64   { return float64(d.events) / d.elapsed.Seconds() }
func (d drain) memory() float64 { return d.peakRSS }

func rates(drains []drain) report.Series { return series(drains, drain.rate) }

// timed runs work, which says when it was done, with the clock and the processor meters on.
func (b *bench) timed(events int, work timedWork) (drain, error) {
	runtime.GC()
	before, beforeErr := b.rig.CPU()
	start := time.Now()
	end, err := work()
	after, afterErr := b.rig.CPU()
	return drain{
		events: events, start: start, elapsed: end.Sub(start), sender: after.Harness - before.Harness,
		cpu: rig.CPU{Postgres: after.Postgres - before.Postgres, Broker: after.Broker - before.Broker},
	}, errors.Join(err, beforeErr, afterErr)
}

// relay drains a workload on a new site, once prepare, if there is one, has had its way with that.
func (b *bench) relay(spec workload.Spec, prepare func(context.Context, *rig.Site) error) contender[drain] {
	return func(ctx context.Context) (drain, error) {
		return rig.WithSite(ctx, b.rig, spec, func(s *rig.Site) (drain, error) {
			if prepare != nil {
				if err := prepare(ctx, s); err != nil {
					return drain{}, err
				}
			}
			events := spec.Events()
			span, err := loadSpan(ctx, s, events)
			if err = errors.Join(err, s.Settle(ctx, "outbox.events")); err != nil {
				return drain{}, err
			}
			d, err := b.coldDrain(ctx, s, span, len(events), nil)
			if err != nil {
				return d, err
			}
			return d, s.Expect(events)
		})
	}
}

func loadSpan(ctx context.Context, s *rig.Site, events []workload.Event) (rig.Span, error) {
	after, err := s.LastSeq(ctx)
	return rig.Span{After: after, Last: after + int64(len(events))}, errors.Join(err, s.Load(ctx, events))
}

// coldDrain times a relay from the start of its process until the span is marked sent, and stops it.
// The visitor, if there is one, runs meanwhile.
func (b *bench) coldDrain(ctx context.Context, s *rig.Site, span rig.Span, events int, visitor visitor) (drain, error) {
	d, err := b.timed(events, func() (time.Time, error) {
		relay, err := s.StartRelay()
		if err != nil {
			return time.Time{}, err
		}
		leave := visitor.start(ctx, relay.URL)
		end, err := s.AwaitSent(ctx, span)
		return end, errors.Join(err, leave())
	})
	if err != nil {
		return d, err
	}
	usage, err := s.StopRelay(ctx)
	d.sender, d.peakRSS = usage.CPU, usage.PeakRSS
	return d, err
}

// visitor uses a relay's HTTP server until done is closed.
type visitor func(ctx context.Context, url string, done <-chan struct{}) error

// start runs the visitor, if there is one, until leave is called.
func (v visitor) start(ctx context.Context, url string) (leave func() error) {
	if v == nil {
		return func() error { return nil }
	}
	done, result := make(chan struct{}), make(chan error)
	go func() { result <- v(ctx, url, done) }()
	return func() error {
		close(done)
		return <-result
	}
}

// baseline is something to compare a drain with, and the ratio to reach.
type baseline struct {
	name   string
	run    contender[drain]
	target report.Target
}

// compare alternates the relay with its baselines, and reports their rates and costs.
func (b *bench) compare(ctx context.Context, title string, relay contender[drain], baselines ...baseline) error {
	contenders := []contender[drain]{relay}
	for _, other := range baselines {
		contenders = append(contenders, other.run)
	}
	results, err := alternate(ctx, b.rounds, contenders...)
	if err != nil {
		return err
	}
	b.addCost(title, "relay", results[0])
	for i, other := range baselines {
		b.add(rateLine(title, results[0], other.name, results[i+1], other.target))
		b.addCost(title, other.name, results[i+1])
	}
	return nil
}

func rateLine(title string, relay []drain, against string, other []drain, target report.Target) report.Line {
	return report.Line{
		Workload: title, Unit: report.PerSecond, Relay: rates(relay), Against: against, Baseline: rates(other), Target: target,
	}
}

func (b *bench) addCost(title, sender string, drains []drain) {
	perEvent := func(part func(drain) time.Duration) report.Series {
		return series(drains, func(d drain) float64 { return part(d).Seconds() * 1e6 / float64(d.events) })
	}
	cost := report.Cost{
		Workload: title, Sender: sender,
		SenderCPU:   perEvent(func(d drain) time.Duration { return d.sender }),
		PostgresCPU: perEvent(func(d drain) time.Duration { return d.cpu.Postgres }),
		QueueCPU:    perEvent(func(d drain) time.Duration { return d.cpu.Broker }),
	}
	if drains[0].peakRSS > 0 {
		cost.PeakRSS = series(drains, drain.memory)
	}
	b.report.Costs = append(b.report.Costs, cost)
}

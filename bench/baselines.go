package main

import (
	"context"
	"errors"
	"time"

	"github.com/outbox-relay/relay/bench/peer"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

const barePublisher = "bare publisher"

// timedWork is the part of a peer's run that is on the clock. It returns when it was done.
type timedWork func() (time.Time, error)

// peer measures on a new site the work that prepare returns, and checks that every event arrived.
func (b *bench) peer(spec workload.Spec, prepare func(context.Context, *rig.Site) (timedWork, error)) contender[drain] {
	return func(ctx context.Context) (drain, error) {
		return rig.WithSite(ctx, b.rig, spec, func(s *rig.Site) (drain, error) {
			work, err := prepare(ctx, s)
			if err != nil {
				return drain{}, err
			}
			d, err := b.timed(spec.Count, work)
			if err != nil {
				return d, err
			}
			return d, s.ExpectCount(spec.Count)
		})
	}
}

// publishing connects and then publishes. Like the relay, it does both on the clock.
func publishing(s *rig.Site, publish func(*peer.Channel) error) timedWork {
	return func() (time.Time, error) {
		channel, err := peer.Dial(s.AMQPURL)
		if err != nil {
			return time.Time{}, err
		}
		defer channel.Close()
		err = publish(channel)
		return time.Now(), err
	}
}

func (b *bench) bare(spec workload.Spec) contender[drain] {
	return b.peer(spec, func(ctx context.Context, s *rig.Site) (timedWork, error) {
		plan := peer.NewPlan(workload.Messages(spec.Events(), spec.Format))
		return publishing(s, func(c *peer.Channel) error { return c.Bare(ctx, plan) }), nil
	})
}

func (b *bench) oneByOne(spec workload.Spec) contender[drain] {
	return b.peer(spec, func(_ context.Context, s *rig.Site) (timedWork, error) {
		messages := workload.Messages(spec.Events(), spec.Format)
		return publishing(s, func(c *peer.Channel) error { return c.OneByOne(messages) }), nil
	})
}

func (b *bench) skipLocked(spec workload.Spec) contender[drain] {
	return b.peer(spec, func(ctx context.Context, s *rig.Site) (timedWork, error) {
		return publishing(s, func(c *peer.Channel) error { return c.SkipLocked(ctx, s.DatabaseURL) }),
			errors.Join(peer.LoadLoop(ctx, s.DB, spec.Events()), s.Settle(ctx, "loop_outbox"))
	})
}

func (b *bench) watermill(spec workload.Spec) contender[drain] {
	return b.peer(spec, func(ctx context.Context, s *rig.Site) (timedWork, error) {
		return func() (time.Time, error) { return peer.Watermill(ctx, s.DatabaseURL, s.AMQPURL, spec.Count) },
			errors.Join(peer.LoadWatermill(s.DB, spec.Events()), s.Settle(ctx, "watermill_outbox"))
	})
}

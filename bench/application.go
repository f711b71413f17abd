package main

import (
	"context"
	"errors"

	"github.com/outbox-relay/relay/bench/app"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

// withSite lends a site with one queue to a row that keeps it for all its rounds.
func (b *bench) withSite(ctx context.Context, use func(*rig.Site) error) error {
	_, err := rig.WithSite(ctx, b.rig, workload.Spec{}, func(s *rig.Site) (struct{}, error) { return struct{}{}, use(s) })
	return err
}

// withApplication adds the application's tables and its connected writers. Each setting is "name = value",
// and applies to all who connect to the database, the relay too.
func (b *bench) withApplication(ctx context.Context, count int, use func(*rig.Site, app.Writers) error, settings ...string) error {
	return b.withSite(ctx, func(s *rig.Site) error {
		setUp := app.Tables
		for _, setting := range settings {
			setUp += "; ALTER DATABASE " + s.Name + " SET " + setting
		}
		if _, err := s.DB.Exec(ctx, setUp); err != nil {
			return err
		}
		writers, err := app.Connect(ctx, s.DatabaseURL, count)
		if err != nil {
			return err
		}
		defer writers.Close(ctx)
		return use(s, writers)
	})
}

// whileRelaying does work between the first delivery of a new relay and its stop.
func whileRelaying(ctx context.Context, s *rig.Site, work func() error) error {
	if _, err := startDelivering(ctx, s); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	_, err := s.StopRelay(ctx)
	return err
}

// startDelivering starts a relay, and returns its process id once it has delivered an event.
func startDelivering(ctx context.Context, s *rig.Site) (pid int, err error) {
	events := workload.Spec{Count: 1}.Events()
	span, loadErr := loadSpan(ctx, s, events)
	relay, err := s.StartRelay()
	if err = errors.Join(loadErr, err); err != nil {
		return 0, err
	}
	if _, err := s.AwaitSent(ctx, span); err != nil {
		return 0, err
	}
	return relay.PID(), s.Expect(events)
}

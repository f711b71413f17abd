package main

import (
	"context"
	"errors"
	"time"

	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

const (
	retentionRate = 10_000 // events a second
	retentionBeat = 50 * time.Millisecond
)

// retention asks whether the table still grows in the last third of a steady load. Were nothing reused, the
// ratio would be 1.5. Days are squeezed into seconds, for the relay and for autovacuum alike.
func (b *bench) retention(ctx context.Context) (err error) {
	if err := b.setNaptime(ctx, "'1s'"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.setNaptime(ctx, "DEFAULT")) }()
	return b.withSite(ctx, func(s *rig.Site) error {
		s.Env["RELAY_RETENTION"] = "2s"
		return whileRelaying(ctx, s, func() error {
			beats := b.count(int(12 * time.Second / retentionBeat))
			spec := workload.Spec{Count: int(retentionRate * retentionBeat / time.Second)}
			sizes := make(report.Series, 3)
			for third := range sizes {
				if sizes[third], err = sizeAfter(ctx, s, beats, spec); err != nil {
					return err
				}
			}
			b.add(report.Line{
				Workload: "Table and indexes after " + comma(3*beats*spec.Count) + " at " + comma(retentionRate) + "/s",
				Unit:     report.MiB, Relay: sizes[2:], Against: "two thirds of the way", Baseline: sizes[1:2], Target: report.AtMost(1.1),
			})
			return nil
		})
	})
}

func (b *bench) setNaptime(ctx context.Context, value string) error {
	return errors.Join(b.rig.Postgres.Exec(ctx, "ALTER SYSTEM SET autovacuum_naptime = "+value),
		b.rig.Postgres.Exec(ctx, "SELECT pg_reload_conf()"))
}

// sizeAfter loads spec on each of so many beats, and returns the table's size in MiB once all have arrived.
func sizeAfter(ctx context.Context, s *rig.Site, beats int, spec workload.Spec) (size float64, err error) {
	ticker := time.NewTicker(retentionBeat)
	defer ticker.Stop()
	for range beats {
		<-ticker.C
		if err := s.Load(ctx, spec.Events()); err != nil {
			return 0, err
		}
	}
	_, err = s.AwaitSent(ctx, rig.Everything)
	err = errors.Join(err, s.ExpectCount(beats*spec.Count),
		s.DB.QueryRow(ctx, `SELECT pg_total_relation_size('outbox.events') / 1048576.0`).Scan(&size))
	return size, err
}

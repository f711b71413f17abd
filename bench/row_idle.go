package main

import (
	"context"
	"errors"
	"time"

	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
)

// idle watches a relay that has delivered one event and has nothing more to do.
func (b *bench) idle(ctx context.Context) error {
	return b.withSite(ctx, func(s *rig.Site) error {
		pid, err := startDelivering(ctx, s)
		if err = errors.Join(err, sleep(ctx, time.Second)); err != nil {
			return err
		}
		var cpu, memory report.Series
		for range b.rounds {
			start := time.Now()
			before, beforeErr := rig.UsageOf(pid)
			sleepErr := sleep(ctx, b.duration(5*time.Second))
			after, afterErr := rig.UsageOf(pid)
			if err := errors.Join(beforeErr, sleepErr, afterErr); err != nil {
				return err
			}
			cpu, memory = append(cpu, 100*(after.CPU-before.CPU).Seconds()/time.Since(start).Seconds()), append(memory, after.RSS)
		}
		b.add(report.Line{Workload: "Idle, RSS", Unit: report.MiB, Relay: memory, Target: report.AtMost(30)},
			report.Line{Workload: "Idle, share of a core", Unit: report.Percent, Relay: cpu, Target: report.AtMost(0.5)})
		return nil
	})
}

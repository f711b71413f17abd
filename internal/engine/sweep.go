package engine

import (
	"context"
	"math"
	"time"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/schedule"
)

// sweepEvery bounds how long a change made by hand goes unnoticed.
const sweepEvery = 10 * time.Second

// scout sends the start of each sweep until ctx ends. The way to the head of the line passes every sent
// row that an old transaction keeps from vacuum, so it is walked here, where no new event waits for it.
func scout(ctx context.Context, t table, starts chan<- int64) {
	for sleep(ctx, sweepEvery) {
		select {
		case starts <- sweepStart(ctx, t):
		case <-ctx.Done():
		}
	}
}

func sweepStart(ctx context.Context, t table) int64 {
	head, err := t.HeadOfLine(ctx, math.MinInt64)
	if err != nil {
		return math.MinInt64 // The sweep goes the whole way, and reports the error if it lasts.
	}
	return head
}

// sweepFrom has the next pass look for rows that entered the line unannounced.
func (f *feeder) sweepFrom(start int64) { f.sweepStart, f.sweepDue = start, true }

func (f *feeder) sweep(ctx context.Context) error {
	if !f.sweepDue {
		return nil
	}
	f.sweepDue = false
	batch, err := f.table.Read(ctx, ask(f.line, func(s *schedule.Scheduler) event.Read { return s.PlanSweep(f.sweepStart) }))
	if err != nil {
		return err
	}
	f.line.with(func(s *schedule.Scheduler) { s.Swept(batch) })
	return nil
}

package engine

import (
	"context"
	"time"

	"github.com/outbox-relay/relay/internal/schedule"
)

// feed is the reading stage. It returns when ctx ends.
func (t *term) feed(ctx context.Context, pace *pacer, sweepStarts <-chan int64) {
	f := newFeeder(t.options.Line, t.line, time.Now)
	retry := newBackoff()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var pollAt time.Time
	for {
		t.beat()
		began := time.Now()
		report, err := f.pass(ctx)
		if ctx.Err() != nil {
			return
		}
		t.health.report(partReading, err)
		if err != nil {
			sleep(ctx, retry.NextBackOff())
			continue
		}
		retry.Reset()
		t.skew.Store(int64(f.skew))
		next := f.nextChore()
		if now := time.Now(); report.scanned {
			pollAt = now.Add(pace.scanned(report.found, began, now))
		}
		if !pollAt.IsZero() {
			next = earliest(next, pollAt)
		}
		timer.Reset(time.Until(next))
		select {
		case <-t.line.toRead:
		case <-timer.C:
		case start := <-sweepStarts:
			f.sweepFrom(start)
		case <-ctx.Done():
			return
		}
		if !pollAt.IsZero() && !time.Now().Before(pollAt) {
			pollAt = time.Time{}
			t.poll()
		}
	}
}

func (t *term) poll() { t.line.with((*schedule.Scheduler).Poll) }

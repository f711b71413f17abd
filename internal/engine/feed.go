package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/outbox-relay/relay/internal/schedule"
)

const (
	minPoll = time.Millisecond
	// busyPoll is for a rate at which larger reads matter more than a few milliseconds.
	busyPoll = 4 * time.Millisecond
	busyRate = 4000 // events a second
	// maxAwakePoll applies while a writer that will not notify keeps the relay from sleeping.
	maxAwakePoll = 50 * time.Millisecond
)

// pacer decides when to look for new rows.
type pacer struct {
	interval time.Duration
	// listening is true while there is a listener, and asleep while writers notify it.
	listening, asleep atomic.Bool
	// idle asks the listener to go to sleep.
	idle signal

	lastFound, lastScan time.Time
	rate                float64
}

func newPacer(interval time.Duration) *pacer {
	return &pacer{interval: interval, idle: newSignal(), lastFound: time.Now(), lastScan: time.Now()}
}

// scanned returns the pause before the next scan. It grows with the time since the last new row.
func (p *pacer) scanned(found int, now time.Time) time.Duration {
	const smoothing = 50 * time.Millisecond
	p.rate = (p.rate*smoothing.Seconds() + float64(found)) / (smoothing + now.Sub(p.lastScan)).Seconds()
	if p.lastScan = now; found > 0 {
		p.lastFound = now
	}
	if p.asleep.Load() {
		return p.interval
	}
	pause := max(now.Sub(p.lastFound)/8, minPoll)
	if p.rate > busyRate {
		pause = max(pause, busyPoll)
	} else if found == 0 {
		p.idle.raise()
	}
	if p.listening.Load() {
		pause = min(pause, maxAwakePoll)
	}
	return min(pause, p.interval)
}

// feed is the reading stage. It returns when ctx ends.
func (t *term) feed(ctx context.Context, pace *pacer) {
	f := newFeeder(t.options.Line, t.line, time.Now)
	retry := newBackoff()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var pollAt time.Time
	for {
		t.beat()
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
			pollAt = now.Add(pace.scanned(report.found, now))
		}
		if !pollAt.IsZero() {
			next = earliest(next, pollAt)
		}
		timer.Reset(time.Until(next))
		select {
		case <-t.line.toRead:
		case <-timer.C:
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

package engine

import (
	"sync/atomic"
	"time"
)

const (
	minPoll = time.Millisecond
	// busyPoll is for a rate at which larger reads matter more than a few milliseconds.
	busyPoll = 5 * time.Millisecond
	busyRate = 3000 // events a second
	// Above sleepRate, polling finds events about as soon as notifications would, and costs writers nothing.
	sleepRate = 400
	// maxAwakePoll applies while a writer that will not notify keeps the relay from sleeping.
	maxAwakePoll = 50 * time.Millisecond
)

// pacer decides when to look for new rows.
type pacer struct {
	interval time.Duration
	// listening is true while there is a listener, asleep while writers notify it, and brisk while
	// events come too fast for that.
	listening, asleep, brisk atomic.Bool
	// idle asks the listener to go to sleep.
	idle signal

	lastFound, lastScan time.Time
	rate                float64
}

func newPacer(interval time.Duration) *pacer {
	return &pacer{interval: interval, idle: newSignal(), lastFound: time.Now(), lastScan: time.Now()}
}

// scanned returns the pause before the next scan. It grows with the time since the last new row, and with
// the time that a scan takes, so that polling gives way on a loaded machine.
func (p *pacer) scanned(found int, began, now time.Time) time.Duration {
	const smoothing = 50 * time.Millisecond
	p.rate = (p.rate*smoothing.Seconds() + float64(found)) / (smoothing + now.Sub(p.lastScan)).Seconds()
	p.brisk.Store(p.rate > sleepRate)
	if p.lastScan = now; found > 0 {
		p.lastFound = now
	}
	if p.asleep.Load() {
		return p.interval
	}
	if found == 0 && p.rate <= sleepRate {
		p.idle.raise()
	}
	pause := max(now.Sub(p.lastFound)/8, min(now.Sub(began), busyPoll), minPoll)
	if p.rate > busyRate {
		pause = max(pause, busyPoll)
	}
	if p.listening.Load() {
		pause = min(pause, maxAwakePoll)
	}
	return min(pause, p.interval)
}

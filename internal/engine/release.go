package engine

import (
	"context"
	"math"
	"time"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/schedule"
)

const (
	probeEvery = time.Second
	// The most rows or keys that one statement goes through.
	duePage     = 1024
	walkPage    = 4096
	expirePage  = 8192
	waitersPage = 16384
)

// releaseWaiting puts rows back in line, for each of the reasons there are. Releasing a row too soon is
// harmless: it is checked when it is loaded, and marked to wait again.
func (f *feeder) releaseWaiting(ctx context.Context) error {
	f.catchUp()
	f.overdue = !f.now().Before(f.dueAt)
	for _, find := range [...]func(context.Context) ([]event.Version, error){f.due, f.walk, f.followers, f.recovered, f.rotated, f.probes} {
		if !ask(f.line, (*schedule.Scheduler).TakesMore) {
			return nil
		}
		waiting, err := find(ctx)
		if err == nil && len(waiting) > 0 {
			err = f.release(ctx, waiting)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) release(ctx context.Context, waiting []event.Version) error {
	rows, releases, err := f.table.Release(ctx, waiting)
	if err != nil {
		return err
	}
	if f.overdue && len(rows) == 0 { // Somebody has them locked.
		f.overdue, f.dueAt = false, f.now().Add(probeEvery)
	}
	f.line.with(func(s *schedule.Scheduler) { s.Released(rows, releases) })
	return nil
}

// catchUp brings chores forward for what has happened since the last pass.
func (f *feeder) catchUp() {
	now, l := f.now(), f.line
	l.mu.Lock()
	defer l.mu.Unlock()
	if rewinds := l.scheduler.Rewinds(); rewinds != f.rewinds {
		f.rewinds, f.dueAt, l.newWaiters = rewinds, now, true
		f.walkAt, f.walkAfter, f.walkAtOnce = now, "", true
	}
	if l.newWaiters {
		f.probeAt = earliest(f.probeAt, now.Add(probeEvery))
	}
	if !l.earliestDelay.IsZero() {
		f.dueAt = earliest(f.dueAt, now.Add(min(l.earliestDelay.Sub(now.Add(f.skew)), sweepEvery)))
	}
	l.newWaiters, l.earliestDelay = false, time.Time{}
}

func (f *feeder) due(ctx context.Context) ([]event.Version, error) {
	if f.now().Before(f.dueAt) {
		return nil, nil
	}
	due, next, err := f.table.Due(ctx, duePage)
	if f.overdue = len(due) == duePage; f.overdue {
		next = 0
	}
	f.dueAt = f.now().Add(min(next, sweepEvery))
	return due, err
}

// walk looks among all held keys for holds that have ended without the scheduler knowing: at once after
// a rewind, and otherwise at leisure.
func (f *feeder) walk(ctx context.Context) ([]event.Version, error) {
	if f.now().Before(f.walkAt) || ask(f.line, (*schedule.Scheduler).HasFreed) {
		return nil, nil
	}
	page, err := f.table.WalkHeldKeys(ctx, f.walkAfter, walkPage)
	if err != nil {
		return nil, err
	}
	f.line.with(func(s *schedule.Scheduler) { s.Free(page.Free) })
	if f.walkAfter = page.Next; page.Next != "" {
		if !f.walkAtOnce {
			f.walkAt = f.now().Add(probeEvery)
		}
		return nil, nil
	}
	keyless, err := f.table.KeylessFollowers(ctx, walkPage)
	if len(keyless) < walkPage {
		f.walkAt, f.walkAtOnce = f.now().Add(sweepEvery), false
	}
	return keyless, err
}

// followers finds the rows behind holds that have ended.
func (f *feeder) followers(ctx context.Context) ([]event.Version, error) {
	var each int
	keys := ask(f.line, func(s *schedule.Scheduler) (keys []string) {
		keys, each = s.TakeFreed()
		return keys
	})
	if len(keys) == 0 {
		return nil, nil
	}
	return f.table.Followers(ctx, keys, each)
}

// recovered spends the credit that successful retries have earned: on their own routes first, and what
// is left on probing others.
func (f *feeder) recovered(ctx context.Context) ([]event.Version, error) {
	r := ask(f.line, func(s *schedule.Scheduler) schedule.Recovery { return s.Retries.TakeRecovered() })
	if r.Credit == 0 {
		return nil, nil
	}
	waiters, err := f.table.Waiters(ctx, r.From, min(r.Credit, max(waitersPage/len(r.From), 1)), r.Credit)
	if err != nil {
		return nil, err
	}
	if len(waiters) == 0 {
		return f.probe(ctx, r.Onward)
	}
	release := make([]event.Version, len(waiters))
	for i, w := range waiters {
		release[i] = w.Version
	}
	return release, nil
}

func (f *feeder) rotated(ctx context.Context) ([]event.Version, error) {
	rotation := ask(f.line, func(s *schedule.Scheduler) schedule.Rotation { return s.Retries.PlanRotation() })
	if len(rotation.From) == 0 {
		return nil, nil
	}
	waiters, err := f.table.Waiters(ctx, rotation.From, rotation.Each, waitersPage)
	if err != nil {
		return nil, err
	}
	return ask(f.line, func(s *schedule.Scheduler) []event.Version { return s.Retries.Rotate(rotation, waiters) }), nil
}

// probes starts a round of retries.
func (f *feeder) probes(ctx context.Context) (release []event.Version, err error) {
	if f.now().Before(f.probeAt) {
		return nil, nil
	}
	f.probeAt = f.now().Add(sweepEvery)
	if f.expireAfter, err = f.table.ExpireUnrouted(ctx, f.expireAfter, expirePage); err != nil {
		return nil, err
	}
	for _, survey := range ask(f.line, func(s *schedule.Scheduler) []event.Survey { return s.Retries.StartRound() }) {
		probes, err := f.probe(ctx, survey)
		if err != nil {
			return nil, err
		}
		release = append(release, probes...)
	}
	return release, nil
}

func (f *feeder) probe(ctx context.Context, survey event.Survey) ([]event.Version, error) {
	oldest, err := f.table.OldestWaiters(ctx, survey)
	if err != nil {
		return nil, err
	}
	if len(oldest) > 0 || survey.From.Route != math.MinInt64 {
		f.probeAt = earliest(f.probeAt, f.now().Add(probeEvery))
	}
	return ask(f.line, func(s *schedule.Scheduler) []event.Version { return s.Retries.Probe(survey, oldest) }), nil
}

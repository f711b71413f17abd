package engine

import (
	"context"
	"math"
	"time"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/schedule"
)

const writersEvery = 100 * time.Millisecond

// table is what the feeder needs of the outbox. store.Line documents the methods.
type table interface {
	Read(ctx context.Context, read event.Read) (event.Batch, error)
	HeadOfLine(ctx context.Context, from int64) (int64, error)
	Writers(ctx context.Context) (event.Writers, error)
	Release(ctx context.Context, waiting []event.Version) ([]*event.Row, int64, error)
	Due(ctx context.Context, limit int) ([]event.Version, time.Duration, error)
	Followers(ctx context.Context, keys []string, each int) ([]event.Version, error)
	WalkHeldKeys(ctx context.Context, after string, limit int) (event.KeyPage, error)
	KeylessFollowers(ctx context.Context, limit int) ([]event.Version, error)
	OldestWaiters(ctx context.Context, survey event.Survey) ([]event.Waiter, error)
	Waiters(ctx context.Context, from []event.Cursor, each, limit int) ([]event.Waiter, error)
	ExpireUnrouted(ctx context.Context, after int64, limit int) (int64, error)
}

// feeder is the reading stage's work: it brings rows from the table into the scheduler, one statement
// at a time, and puts waiting rows back in line when their turn comes.
type feeder struct {
	table table
	line  *line
	now   func() time.Time
	// skew is how far the database's clock is ahead of now.
	skew    time.Duration
	rewinds int

	// When each chore is next due.
	writersAt, dueAt, probeAt, walkAt time.Time
	sweepDue                          bool
	sweepStart                        int64
	// Where the chores that take several turns have got to.
	overdue     bool // delayed rows may be due and still out of line
	expireAfter int64
	walkAfter   string
	walkAtOnce  bool
}

func newFeeder(t table, l *line, now func() time.Time) *feeder {
	return &feeder{table: t, line: l, now: now, expireAfter: math.MinInt64}
}

// scanReport is what a pass learnt about new rows.
type scanReport struct {
	scanned bool
	found   int
}

// pass does what is due, each thing once. Waiting rows come first: a read takes all the room there is.
func (f *feeder) pass(ctx context.Context) (report scanReport, err error) {
	for _, chore := range [...]func(context.Context) error{f.sweep, f.releaseWaiting, f.sampleWriters} {
		if err == nil {
			err = chore(ctx)
		}
	}
	if err == nil {
		report, err = f.read(ctx)
	}
	if err != nil {
		// A statement may have taken effect unseen, or the server may be another one by now.
		f.line.with((*schedule.Scheduler).Rewind)
	}
	return report, err
}

// nextChore is the latest time for the next pass, even if nobody asks for a read.
func (f *feeder) nextChore() time.Time {
	next := f.now().Add(sweepEvery)
	if ask(f.line, (*schedule.Scheduler).TakesMore) {
		next = earliest(next, earliest(f.dueAt, earliest(f.probeAt, f.walkAt)))
	}
	return next
}

func (f *feeder) read(ctx context.Context) (report scanReport, err error) {
	if !ask(f.line, (*schedule.Scheduler).WantsRead) {
		return report, nil
	}
	// An event that is due goes before those that were written since.
	read := ask(f.line, func(s *schedule.Scheduler) event.Read { return s.Plan(!f.overdue) })
	batch, err := f.table.Read(ctx, read)
	if err != nil {
		return report, err
	}
	f.skew = batch.Now.Sub(f.now())
	f.line.with(func(s *schedule.Scheduler) { report = scanReport{read.Limit > 0, s.Admit(read, batch)} })
	return report, nil
}

func (f *feeder) sampleWriters(ctx context.Context) error {
	if f.now().Before(f.writersAt) || !ask(f.line, (*schedule.Scheduler).WantsWriters) {
		return nil
	}
	writers, err := f.table.Writers(ctx)
	if err != nil {
		return err
	}
	f.writersAt = f.now().Add(writersEvery)
	f.line.with(func(s *schedule.Scheduler) { s.SawWriters(writers) })
	return nil
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

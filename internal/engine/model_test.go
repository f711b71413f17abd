package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/outbox-relay/relay/internal/event"
)

// modelRow is a row of the model's table, with what the checks need to know of its past.
type modelRow struct {
	event.Version
	seq       int64
	key       string
	route     string
	size      int
	deliverAt time.Time
	poison    bool

	status   event.Status
	wait     event.Wait
	attempts int32
	retryAt  time.Time

	committed   int // the tick of its commit
	delivered   int // the tick of its first delivery
	wasUnrouted bool
}

func (r *modelRow) inLine() bool      { return r.wait == "" && r.unsent() }
func (r *modelRow) unsent() bool      { return r.status == event.Pending || r.status == event.Unrouted }
func (r *modelRow) awaitsRetry() bool { return r.wait == event.ForRetry && r.unsent() }
func (r *modelRow) follows() bool     { return r.status == event.Pending && r.wait == event.ForPredecessor }
func (r *modelRow) holds() bool {
	return r.key != "" && (r.status == event.Failed || r.status == event.Pending && r.wait == event.ForRetry || r.follows())
}
func (r *modelRow) content() *event.Content { return &event.Content{RoutingKey: r.route} }

func (r *modelRow) row(loaded bool, now time.Time) *event.Row {
	row := &event.Row{
		Version: r.Version, Seq: r.seq, Key: r.key, Size: r.size, Attempts: r.attempts,
		DeliverAt: r.deliverAt, Early: r.deliverAt.After(now), Retry: !r.retryAt.IsZero(), Unrouted: r.status == event.Unrouted,
	}
	if loaded {
		row.Content = r.content()
	}
	return row
}

// modelTable does in memory what package store does in SQL. The rest of the world moves on between any
// two of its statements, and any of them can fail before or after it takes effect.
type modelTable struct {
	rows    []*modelRow // committed, by seq
	open    map[int][]*modelRow
	lastSeq int64
	changes int64
	edits   int64
	now     time.Time
	// meanwhile lets the world move, and reports whether the connection broke.
	meanwhile func() (broke bool)
}

var errBroke = errors.New("the connection broke")

func statement[T any](m *modelTable, run func() T) (result T, err error) {
	if m.meanwhile() {
		return result, errBroke
	}
	answer := run()
	if m.meanwhile() {
		return result, errBroke
	}
	return answer, nil
}

func (m *modelTable) where(limit int, match func(*modelRow) bool) (rows []*modelRow) {
	for _, r := range m.rows {
		if len(rows) < limit && match(r) {
			rows = append(rows, r)
		}
	}
	return rows
}

func (m *modelTable) find(v event.Version) *modelRow {
	if rows := m.where(1, func(r *modelRow) bool { return r.Version == v }); len(rows) > 0 {
		return rows[0]
	}
	return nil
}

func (m *modelTable) Read(_ context.Context, read event.Read) (batch event.Batch, err error) {
	loaded, err := statement(m, func() (rows []*event.Row) {
		for _, r := range m.where(len(read.Load), func(r *modelRow) bool { return r.inLine() && slices.Contains(read.Load, r.seq) }) {
			rows = append(rows, r.row(true, m.now))
		}
		return rows
	})
	if err != nil {
		return batch, err
	}
	scanned, err := statement(m, func() (rows []*event.Row) {
		for _, r := range m.where(read.Limit, func(r *modelRow) bool {
			return r.inLine() && slices.ContainsFunc(read.Scan, func(s event.Range) bool { return s.Lo <= r.seq && r.seq <= s.Hi })
		}) {
			rows = append(rows, r.row(r.size <= read.Inline, m.now))
		}
		return rows
	})
	if err != nil {
		return batch, err
	}
	return statement(m, func() event.Batch {
		for _, row := range slices.Concat(loaded, scanned) {
			m.findHolds(row)
		}
		return event.Batch{Loaded: loaded, Scanned: scanned, Epoch: event.Epoch{Releases: m.changes, Edits: m.edits, Server: 1}, LastSeq: m.lastSeq, Now: m.now}
	})
}

func (m *modelTable) HeadOfLine(_ context.Context, from int64) (int64, error) {
	return statement(m, func() int64 {
		if head := m.where(1, func(r *modelRow) bool { return r.inLine() && r.seq >= from }); len(head) > 0 {
			return head[0].seq
		}
		return math.MaxInt64
	})
}

func (m *modelTable) findHolds(row *event.Row) {
	if row.Content == nil || row.Key == "" {
		return
	}
	for _, r := range m.rows {
		if r.key == row.Key && r.seq < row.Seq {
			row.Held = row.Held || r.holds()
			row.BehindUnrouted = row.BehindUnrouted || r.status == event.Unrouted && r.awaitsRetry() && r.route == row.Content.RoutingKey
		}
	}
}

func (m *modelTable) Writers(context.Context) (event.Writers, error) {
	last := m.lastSeq
	return statement(m, func() event.Writers {
		w := event.Writers{LastSeq: last}
		for tx := range m.open {
			w.Open = append(w.Open, strconv.Itoa(tx))
		}
		return w
	})
}

func (m *modelTable) Release(_ context.Context, waiting []event.Version) (rows []*event.Row, changes int64, err error) {
	rows, err = statement(m, func() (rows []*event.Row) {
		for _, r := range m.where(len(waiting), func(r *modelRow) bool { return r.wait != "" && r.unsent() && slices.Contains(waiting, r.Version) }) {
			r.wait = ""
			r.Revision++
			rows = append(rows, &event.Row{Version: r.Version, Seq: r.seq, Key: r.key, Size: r.size})
		}
		if len(rows) > 0 {
			m.changes++
		}
		changes = m.changes
		return rows
	})
	return rows, changes, err
}

func versionsOf(rows []*modelRow) (versions []event.Version) {
	for _, r := range rows {
		versions = append(versions, r.Version)
	}
	return versions
}

func (m *modelTable) Due(_ context.Context, limit int) (due []event.Version, next time.Duration, err error) {
	due, err = statement(m, func() []event.Version {
		next = time.Hour
		return versionsOf(m.where(limit, func(r *modelRow) bool {
			scheduled := r.wait == event.ForTime && r.unsent()
			if scheduled && r.deliverAt.After(m.now) {
				next = min(next, r.deliverAt.Sub(m.now))
			}
			return scheduled && !r.deliverAt.After(m.now)
		}))
	})
	return due, next, err
}

func (m *modelTable) Followers(_ context.Context, keys []string, each int) ([]event.Version, error) {
	return statement(m, func() (followers []event.Version) {
		for _, key := range keys {
			rows := m.where(each, func(r *modelRow) bool { return r.key == key && r.holds() })
			if len(rows) > 0 && rows[0].follows() {
				followers = append(followers, versionsOf(slices.DeleteFunc(rows, func(r *modelRow) bool { return !r.follows() }))...)
			}
		}
		return followers
	})
}

func (m *modelTable) WalkHeldKeys(context.Context, string, int) (event.KeyPage, error) {
	return statement(m, func() (page event.KeyPage) {
		seen := map[string]bool{}
		for _, r := range m.where(len(m.rows), (*modelRow).holds) {
			if !seen[r.key] && r.follows() {
				page.Free = append(page.Free, r.key)
			}
			seen[r.key] = true
		}
		return page
	})
}

func (m *modelTable) waiter(r *modelRow) event.Waiter {
	return event.Waiter{Version: r.Version, Seq: r.seq, Pile: event.Pile{Status: r.status, Route: r.content().Route()}, Ready: !r.retryAt.After(m.now)}
}

func (m *modelTable) KeylessFollowers(context.Context, int) ([]event.Version, error) {
	return nil, nil
}

func (m *modelTable) OldestWaiters(_ context.Context, survey event.Survey) ([]event.Waiter, error) {
	return statement(m, func() []event.Waiter {
		oldest := map[event.Route]event.Waiter{}
		for _, r := range slices.Backward(m.where(len(m.rows), (*modelRow).awaitsRetry)) {
			if w := m.waiter(r); w.Status == survey.From.Status && w.Route >= survey.From.Route {
				oldest[w.Route] = w
			}
		}
		waiters := slices.SortedFunc(maps.Values(oldest), func(a, b event.Waiter) int { return cmp.Compare(a.Route, b.Route) })
		return waiters[:min(survey.Limit, len(waiters))]
	})
}

func (m *modelTable) Waiters(_ context.Context, from []event.Cursor, each, limit int) ([]event.Waiter, error) {
	return statement(m, func() (waiters []event.Waiter) {
		for _, c := range from {
			for _, r := range m.where(each, func(r *modelRow) bool { return r.awaitsRetry() && r.seq > c.After && m.waiter(r).Pile == c.Pile }) {
				waiters = append(waiters, m.waiter(r))
			}
		}
		slices.SortFunc(waiters, func(a, b event.Waiter) int { return cmp.Compare(a.Seq, b.Seq) })
		return waiters[:min(limit, len(waiters))]
	})
}

func (m *modelTable) ExpireUnrouted(_ context.Context, after int64, _ int) (int64, error) {
	return after, nil
}

func (m *modelTable) mark(marks []event.Mark) {
	for _, mark := range marks {
		r := m.find(mark.Version)
		if r == nil || r.status == event.Sent || mark.Status != event.Sent && !r.inLine() {
			continue
		}
		r.status, r.wait, r.retryAt = mark.Status, mark.Wait, time.Time{}
		if mark.Wait == event.ForRetry {
			r.retryAt = m.now.Add(mark.Backoff)
		}
		if mark.Charged {
			r.attempts++
		}
		r.wasUnrouted = r.wasUnrouted || mark.Status == event.Unrouted
	}
}

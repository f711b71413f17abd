package engine

import (
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/schedule"
	"github.com/outbox-relay/relay/publisher"
)

var seeds = flag.Int("seeds", 300, "how many seeded worlds the property test runs")

// Any interleaving of commits, confirms, returns, refusals, lost connections, operators' edits and
// restarts loses nothing, keeps each key's order, and lets a bad event hold up only its own key.
func TestSchedulerKeepsPromises(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			w := newWorld(t, uint64(seed))
			for range 250 {
				w.pass()
			}
			w.calmDown()
			w.requireDelivered(w.blockedForGood)
			w.mendEverything()
			w.requireDelivered(func(*modelRow) bool { return false })
		})
	}
}

var modelRoutes = []string{"a", "b", "c"}

// world is writers, a table, a broker, an operator and a relay, all driven by one seed.
type world struct {
	t      *testing.T
	rand   *rand.Rand
	tick   int
	table  *modelTable
	limits schedule.Limits
	keys   int
	calm   bool
	// answers is what the broker does with each route.
	answers map[string]publisher.Outcome

	line    *line
	feeder  *feeder
	sweptAt time.Time
	flights []*modelFlight
	// strays were published by a relay that has since died, and may still arrive.
	strays  []*modelFlight
	decided []*schedule.Event
	// The marker's statement: taken, then committed, then acknowledged.
	marking   []*schedule.Event
	marks     []event.Mark
	committed bool
	lateMarks [][]event.Mark
	lost      bool
}

type modelFlight struct {
	event   *schedule.Event
	row     *modelRow
	arrived bool
	outcome publisher.Outcome
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, rand: rand.New(rand.NewPCG(seed, 1)), answers: map[string]publisher.Outcome{}}
	batch := 2 + w.rand.IntN(12)
	w.limits = schedule.Limits{Events: batch * (2 + w.rand.IntN(4)), Bytes: 600, InFlight: 1 + w.rand.IntN(10), Batch: batch, Inline: 10, Deferred: 40}
	w.keys = 1 + w.rand.IntN(8)
	w.table = &modelTable{open: map[int][]*modelRow{}, now: time.Unix(1e9, 0), meanwhile: w.meanwhile}
	for _, route := range modelRoutes {
		w.answers[route] = publisher.Confirmed
	}
	w.restart()
	return w
}

func (w *world) chance(oneIn int) bool { return !w.calm && w.rand.IntN(oneIn) == 0 }

func (w *world) restart() {
	if w.line != nil {
		w.checkDecisions()
	}
	w.decided = nil
	w.strays = append(w.strays, w.flights...)
	if w.marks != nil && !w.committed {
		w.lateMarks = append(w.lateMarks, w.marks)
	}
	w.flights, w.marking, w.marks, w.committed, w.lost = nil, nil, nil, false, false
	w.line = newLine(schedule.New(w.limits, func(string) bool { return false }))
	w.feeder = newFeeder(w.table, w.line, func() time.Time { return w.table.now })
}

func (w *world) pass() {
	if w.lost && (w.calm || w.chance(3)) || w.chance(80) {
		w.restart()
	}
	if w.table.now.Sub(w.sweptAt) >= sweepEvery {
		w.sweptAt = w.table.now
		w.feeder.sweepFrom(sweepStart(w.t.Context(), w.table))
	}
	w.line.with((*schedule.Scheduler).Poll)
	_, _ = w.feeder.pass(w.t.Context()) // The errors are the world's own making.
	w.meanwhile()
}

func (w *world) meanwhile() (broke bool) {
	steps := []func(){w.write, w.endTransaction, w.publish, w.publish, w.arrive, w.arrive, w.answer, w.answer, w.mark, w.mark, w.disturb}
	for range w.rand.IntN(4) {
		w.tick++
		w.table.now = w.table.now.Add(time.Duration(w.rand.IntN(20)) * time.Millisecond)
		steps[w.rand.IntN(len(steps))]()
	}
	return w.chance(400)
}

func (w *world) write() {
	if !w.chance(2) {
		return
	}
	tx := w.tick
	if open := slices.Sorted(maps.Keys(w.table.open)); len(open) > 0 && w.chance(2) {
		tx = open[w.rand.IntN(len(open))]
	}
	for range 1 + w.rand.IntN(3) {
		w.table.lastSeq++
		r := &modelRow{
			seq: w.table.lastSeq, status: event.Pending, poison: w.chance(60),
			route: modelRoutes[w.rand.IntN(len(modelRoutes))], size: 1 + w.rand.IntN(10),
		}
		r.ID[0], r.ID[1] = byte(r.seq), byte(r.seq>>8)
		if !w.chance(8) {
			r.key = strconv.Itoa(min(w.rand.IntN(w.keys), w.rand.IntN(w.keys)))
		}
		if w.chance(10) {
			r.size = 11 + w.rand.IntN(200)
		}
		if w.chance(25) {
			r.deliverAt = w.table.now.Add(time.Duration(w.rand.IntN(3000)) * time.Millisecond)
		}
		w.table.open[tx] = append(w.table.open[tx], r)
	}
}

func (w *world) endTransaction() {
	open := slices.Sorted(maps.Keys(w.table.open))
	if len(open) == 0 || w.chance(3) {
		return
	}
	tx := open[w.rand.IntN(len(open))]
	if !w.chance(6) {
		for _, r := range w.table.open[tx] {
			r.committed = w.tick
			w.table.rows = append(w.table.rows, r)
		}
		slices.SortFunc(w.table.rows, func(a, b *modelRow) int { return cmp.Compare(a.seq, b.seq) })
	}
	delete(w.table.open, tx)
}

func (w *world) publish() {
	w.line.with(func(s *schedule.Scheduler) {
		for _, e := range s.Take(w.table.now) {
			row := w.table.where(1, func(r *modelRow) bool { return r.ID == e.ID })[0]
			require.False(w.t, row.deliverAt.After(w.table.now), "event %d was published early", row.seq)
			w.flights = append(w.flights, &modelFlight{event: e, row: row})
		}
		require.LessOrEqual(w.t, s.InFlight(), w.limits.InFlight)
	})
}

// arrive has the broker deal with any one message under way, so that no order is to be had from the wire.
func (w *world) arrive() {
	all := slices.DeleteFunc(slices.Concat(w.flights, w.strays), func(f *modelFlight) bool { return f.arrived })
	if len(all) == 0 {
		return
	}
	f := all[w.rand.IntN(len(all))]
	f.arrived, f.outcome = true, w.answers[f.row.route]
	switch {
	case f.row.poison:
		f.outcome = publisher.Rejected
	case w.chance(40):
		f.outcome = publisher.Nacked
	case f.outcome == publisher.Confirmed && f.row.delivered == 0:
		f.row.delivered = w.tick
		w.requireInOrder(f.row)
	}
}

func (w *world) answer() {
	if len(w.flights) == 0 {
		return
	}
	i := w.rand.IntN(len(w.flights))
	f := w.flights[i]
	outcome := f.outcome
	if w.chance(200) {
		outcome, w.lost, w.strays = publisher.Unknown, true, append(w.strays, f)
	} else if !f.arrived {
		return
	}
	f.row.wasUnrouted = f.row.wasUnrouted || outcome == publisher.Returned
	w.flights = slices.Delete(w.flights, i, i+1)
	w.line.with(func(s *schedule.Scheduler) { s.Settle(f.event, outcome, "because", w.table.now) })
}

// checkDecisions takes what the scheduler has decided, for the marker to store later.
func (w *world) checkDecisions() {
	events, marks := w.line.takeUnmarked()
	w.decided = append(w.decided, events...)
	for _, m := range marks {
		r := w.table.where(1, func(r *modelRow) bool { return r.ID == m.ID })[0]
		require.True(w.t, m.Status != event.Sent || r.delivered > 0, "event %d is marked sent and never arrived", r.seq)
		require.True(w.t, m.Status != event.Failed || r.poison || r.Revision > m.Revision, "sound event %d is marked failed", r.seq)
		r.wasUnrouted = r.wasUnrouted || m.Status == event.Unrouted
	}
}

func (w *world) mark() {
	switch {
	case len(w.marks) == 0:
		w.checkDecisions()
		w.marking, w.decided = w.decided, nil
		for _, e := range w.marking {
			w.marks = append(w.marks, e.Mark)
		}
	case !w.committed || w.chance(20):
		w.table.mark(w.marks)
		w.committed = true
	default:
		w.line.marked(w.marking)
		w.marking, w.marks, w.committed = nil, nil, false
	}
}

func (w *world) disturb() {
	switch {
	case w.chance(6):
		outcomes := []publisher.Outcome{publisher.Confirmed, publisher.Confirmed, publisher.Confirmed, publisher.Returned, publisher.Nacked, publisher.Refused}
		w.answers[modelRoutes[w.rand.IntN(len(modelRoutes))]] = outcomes[w.rand.IntN(len(outcomes))]
	case w.chance(5):
		for _, r := range w.table.where(1, func(r *modelRow) bool { return r.status == event.Failed }) {
			w.mend(r)
		}
	case len(w.lateMarks) > 0 && w.chance(3):
		w.table.mark(w.lateMarks[0])
		w.lateMarks = w.lateMarks[1:]
	}
}

// mend is an operator dealing with a bad event.
func (w *world) mend(r *modelRow) {
	r.poison, r.status, r.wait, r.retryAt = false, event.Pending, "", time.Time{}
	if w.rand.IntN(2) == 0 {
		r.status = event.Discarded
	}
	r.Revision++
	w.table.edits++
}

// precedes reports whether promise 3 puts a before b.
func precedes(a, b *modelRow) bool {
	return a.key != "" && a.key == b.key && a.seq < b.seq && a.committed <= b.committed && a.deliverAt.IsZero() &&
		a.status != event.Discarded && b.status != event.Discarded && (!a.wasUnrouted || a.route == b.route)
}

func (w *world) requireInOrder(b *modelRow) {
	w.checkDecisions()
	for _, a := range w.table.rows {
		if a.delivered == 0 && precedes(a, b) {
			w.t.Fatalf("event %d arrived before %d:\n%+v\n%+v", b.seq, a.seq, b, a)
		}
	}
}

// calmDown ends the faults and the writing, but leaves the bad events and one refusing route.
func (w *world) calmDown() {
	w.calm = true
	for _, route := range modelRoutes {
		w.answers[route] = publisher.Confirmed
	}
	w.answers["c"] = publisher.Refused
	for len(w.table.open) > 0 {
		w.endTransaction()
	}
}

func (w *world) blockedForGood(r *modelRow) bool {
	bad := func(r *modelRow) bool { return r.poison || r.route == "c" }
	return bad(r) || r.key != "" && slices.ContainsFunc(w.table.rows, func(other *modelRow) bool {
		return other.key == r.key && bad(other) && other.status != event.Sent && other.status != event.Discarded
	})
}

func (w *world) mendEverything() {
	w.answers["c"] = publisher.Confirmed
	for _, r := range w.table.rows {
		if r.poison {
			w.mend(r)
		}
	}
}

func (w *world) requireDelivered(excused func(*modelRow) bool) {
	outstanding := func(r *modelRow) bool { return r.status != event.Sent && r.status != event.Discarded && !excused(r) }
	for range 20_000 {
		if !slices.ContainsFunc(w.table.rows, outstanding) {
			return
		}
		w.pass()
	}
	require.Failf(w.t, "stuck", "%+v", w.table.where(1, outstanding)[0])
}

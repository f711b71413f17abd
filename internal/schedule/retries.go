package schedule

import (
	"math"

	"github.com/google/uuid"

	"github.com/outbox-relay/relay/internal/event"
)

// What each round of probes may publish. With a round a second, retries that fail stay under 100 a
// second however many rows wait.
const (
	ProbesPerRound    = 60
	rotationsPerRound = 30
)

const (
	// Each success earns this many further retries, so a route that works again drains at full speed. A
	// return costs nobody anything, whereas a nack can leave a duplicate.
	unroutedGain = 16
	refusedGain  = 2
	maxCredit    = 4096
	// rotationSpan is how many waiters a round looks through for other headers.
	rotationSpan = 2048
	maxRotations = 4096
)

// Retries picks the waiting rows that get another turn. Each round probes the oldest row of some routes.
// A probe that fails is followed by rows with other headers, which a headers exchange may route
// differently. A success is followed by more and more of its route. The zero value is ready.
type Retries struct {
	probes    map[uuid.UUID]event.Waiter
	failed    map[event.Route]event.Waiter // probes that await their rotation
	rotations int                          // what is left of this round's allowance
	rotatedTo map[event.Route]int64

	recovered map[event.Route]int64 // the highest seq that succeeded
	credit    int
}

// StartRound renews the allowance for rotations.
func (r *Retries) StartRound() { r.probes, r.rotations = nil, rotationsPerRound }

// Probe takes the oldest waiter of each of some routes, and returns those to release.
func (r *Retries) Probe(oldest []event.Waiter) (release []event.Version) {
	for _, w := range oldest {
		if w.Ready {
			put(&r.probes, w.ID, w)
			release = append(release, w.Version)
		}
	}
	return release
}

func (r *Retries) answered(e *Event, mark event.Mark) {
	probe, isProbe := r.probes[e.ID]
	delete(r.probes, e.ID)
	switch {
	case mark.Wait != event.ForRetry:
		route := e.Content.Route()
		if seq, ok := r.recovered[route]; !ok || seq < e.Seq {
			put(&r.recovered, route, e.Seq)
		}
		gain := refusedGain
		if e.Unrouted {
			gain = unroutedGain
		}
		r.credit = min(r.credit+gain, maxCredit)
	case isProbe:
		put(&r.failed, probe.Route, probe)
	case mark.Status == event.Pending:
		delete(r.recovered, mark.Route)
	}
}

// Recovering reports whether TakeRecovered has something.
func (r *Retries) Recovering() bool { return r.credit > 0 }

// TakeRecovered returns where routes work again, and how many of their waiters to release.
func (r *Retries) TakeRecovered() (from []event.Cursor, credit int) {
	for route, seq := range r.recovered {
		from = append(from, event.Cursor{Route: route, After: seq})
	}
	if len(from) > 0 {
		credit = r.credit
	}
	r.recovered, r.credit = nil, 0
	return from, credit
}

// Rotating reports whether PlanRotation has something.
func (r *Retries) Rotating() bool { return len(r.failed) > 0 }

// Rotation is a look at further waiters of routes whose probe failed.
type Rotation struct {
	From []event.Cursor
	// Each is how many waiters to fetch of each route.
	Each   int
	probes map[event.Route]event.Waiter
}

// PlanRotation starts a rotation, which Rotate ends.
func (r *Retries) PlanRotation() Rotation {
	rotation := Rotation{Each: max(rotationSpan/max(len(r.failed), 1), 1), probes: r.failed}
	for route, probe := range r.failed {
		after, ok := r.rotatedTo[route]
		if !ok {
			after = math.MinInt64
		}
		rotation.From = append(rotation.From, event.Cursor{Route: route, After: max(after, probe.Seq)})
	}
	r.failed = nil
	return rotation
}

// Rotate takes the waiters that a rotation asked for, by seq, and returns those to release.
func (r *Retries) Rotate(rotation Rotation, waiters []event.Waiter) (release []event.Version) {
	if len(r.rotatedTo) > maxRotations {
		r.rotatedTo = nil
	}
	byRoute := map[event.Route][]event.Waiter{}
	for _, w := range waiters {
		byRoute[w.Route] = append(byRoute[w.Route], w)
	}
	share := max(r.rotations/max(len(rotation.From), 1), 1)
	for _, from := range rotation.From {
		probe, waiters := rotation.probes[from.Route], byRoute[from.Route]
		allowed := min(share, r.rotations)
		if !probe.Unrouted {
			allowed = min(allowed, 1)
		}
		picked, passed := pickOtherHeaders(probe, waiters, allowed)
		release = append(release, picked...)
		r.rotations -= len(picked)
		if passed == len(waiters) && passed < rotation.Each {
			delete(r.rotatedTo, from.Route)
		} else if passed > 0 {
			put(&r.rotatedTo, from.Route, waiters[passed-1].Seq)
		}
	}
	return release
}

// pickOtherHeaders returns up to allowed waiters whose headers differ from the probe's and from each
// other's, and how many waiters it went through.
func pickOtherHeaders(probe event.Waiter, waiters []event.Waiter, allowed int) (picked []event.Version, passed int) {
	tried := map[int64]bool{probe.Headers: true}
	for ; passed < len(waiters) && len(picked) < allowed; passed++ {
		if w := waiters[passed]; w.Ready && !tried[w.Headers] {
			tried[w.Headers] = true
			picked = append(picked, w.Version)
		}
	}
	return picked, passed
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

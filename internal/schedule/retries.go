package schedule

import (
	"math"
	"slices"
	"uuid"

	"github.com/outbox-relay/relay/internal/event"
)

// What each round may publish: probes for each of its surveys, and rotations. With a round a second,
// retries that fail stay under 100 a second however many rows wait.
const (
	probesPerSurvey   = 22
	rotationsPerRound = 24
)

const (
	// Each success earns this many further retries, so a route that works again drains at full speed. A
	// return costs nobody anything, whereas a nack can leave a duplicate.
	unroutedGain = 16
	refusedGain  = 2
	maxCredit    = 4096
	// rotationSpan is how many waiters a round looks through for other addresses.
	rotationSpan = 2048
	maxRotations = 4096
)

// Retries picks the waiting rows that get another turn. Each round probes the oldest row of some piles.
// A probe that fails is followed by rows with another address, such as other headers, which a headers
// exchange may route differently. A success is followed by more and more of its pile.
type Retries struct {
	// surveys go round the piles side by side, so that no kind of pile can crowd out another.
	surveys   [3]event.Survey
	probes    map[uuid.UUID]event.Waiter
	failed    map[event.Pile]event.Waiter // probes that await their rotation
	rotations int                         // what is left of this round's allowance
	rotatedTo map[event.Pile]int64

	recovered map[event.Pile]int64 // the highest seq that succeeded
	credit    int
}

func newRetries() Retries {
	survey := func(status event.Status, skip event.Route) event.Survey {
		return event.Survey{From: event.Pile{Status: status, Route: math.MinInt64}, Skip: skip, Limit: probesPerSurvey}
	}
	return Retries{surveys: [...]event.Survey{survey(event.Pending, 0), survey(event.Unrouted, event.FamilyMask), survey(event.Unrouted, 0)}}
}

// StartRound returns the surveys whose answers go to Probe.
func (r *Retries) StartRound() []event.Survey {
	r.probes, r.rotations = nil, rotationsPerRound
	return slices.Clone(r.surveys[:])
}

// Probe takes the answer to a survey, and returns the waiters to release.
func (r *Retries) Probe(survey event.Survey, oldest []event.Waiter) (release []event.Version) {
	if i := slices.Index(r.surveys[:], survey); i >= 0 {
		if r.surveys[i].From.Route = math.MinInt64; len(oldest) == survey.Limit {
			r.surveys[i].From.Route = oldest[len(oldest)-1].Route | survey.Skip
			r.surveys[i].From.Route++
		}
	}
	for _, w := range oldest {
		if _, again := r.probes[w.ID]; w.Ready && !again {
			put(&r.probes, w.ID, w)
			release = append(release, w.Version)
		}
	}
	return release
}

func (r *Retries) answered(e *Event, mark event.Mark) {
	probe, isProbe := r.probes[e.ID]
	delete(r.probes, e.ID)
	pile, gain := event.Pile{Status: event.Pending, Route: e.Content.Route()}, refusedGain
	if e.Unrouted {
		pile.Status, gain = event.Unrouted, unroutedGain
	}
	switch {
	case mark.Wait != event.ForRetry:
		if seq, ok := r.recovered[pile]; !ok || seq < e.Seq {
			put(&r.recovered, pile, e.Seq)
		}
		r.credit = min(r.credit+gain, maxCredit)
	case isProbe:
		put(&r.failed, probe.Pile, probe)
	case mark.Status == event.Pending:
		delete(r.recovered, pile)
	}
}

// Recovering reports whether TakeRecovered has something.
func (r *Retries) Recovering() bool { return r.credit > 0 }

// Recovery is what successes have earned.
type Recovery struct {
	// From is where piles work again. Up to Credit of their waiters are to be released.
	From   []event.Cursor
	Credit int
	// Onward spends the credit on the next piles, if those are empty.
	Onward event.Survey
}

// TakeRecovered returns the credit earned since the last call.
func (r *Retries) TakeRecovered() (recovery Recovery) {
	for pile, seq := range r.recovered {
		recovery.From, recovery.Credit = append(recovery.From, event.Cursor{Pile: pile, After: seq}), r.credit
		if len(recovery.From) == 1 || pile.Route >= recovery.Onward.From.Route {
			recovery.Onward = event.Survey{From: event.Pile{Status: pile.Status, Route: pile.Route + 1}, Limit: r.credit}
		}
	}
	r.recovered, r.credit = nil, 0
	return recovery
}

// Rotating reports whether PlanRotation has something.
func (r *Retries) Rotating() bool { return len(r.failed) > 0 }

// Rotation is a look at further waiters of piles whose probe failed.
type Rotation struct {
	From []event.Cursor
	// Each is how many waiters to fetch of each pile.
	Each   int
	probes map[event.Pile]event.Waiter
}

// PlanRotation starts a rotation, which Rotate ends.
func (r *Retries) PlanRotation() Rotation {
	rotation := Rotation{Each: max(rotationSpan/max(len(r.failed), 1), 1), probes: r.failed}
	for pile, probe := range r.failed {
		after, ok := r.rotatedTo[pile]
		if !ok {
			after = math.MinInt64
		}
		rotation.From = append(rotation.From, event.Cursor{Pile: pile, After: max(after, probe.Seq)})
	}
	r.failed = nil
	return rotation
}

// Rotate takes the waiters that a rotation asked for, by seq, and returns those to release.
func (r *Retries) Rotate(rotation Rotation, waiters []event.Waiter) (release []event.Version) {
	if len(r.rotatedTo) > maxRotations {
		r.rotatedTo = nil
	}
	byPile := map[event.Pile][]event.Waiter{}
	for _, w := range waiters {
		byPile[w.Pile] = append(byPile[w.Pile], w)
	}
	share := max(r.rotations/max(len(rotation.From), 1), 1)
	for _, from := range rotation.From {
		probe, waiters := rotation.probes[from.Pile], byPile[from.Pile]
		allowed := min(share, r.rotations)
		if probe.Status != event.Unrouted {
			allowed = min(allowed, 1)
		}
		picked, passed := pickOtherAddresses(probe, waiters, allowed)
		release = append(release, picked...)
		r.rotations -= len(picked)
		if passed == len(waiters) && passed < rotation.Each {
			delete(r.rotatedTo, from.Pile)
		} else if passed > 0 {
			put(&r.rotatedTo, from.Pile, waiters[passed-1].Seq)
		}
	}
	return release
}

// pickOtherAddresses returns up to allowed waiters whose addresses differ from the probe's and from each
// other's, and how many waiters it went through.
func pickOtherAddresses(probe event.Waiter, waiters []event.Waiter, allowed int) (picked []event.Version, passed int) {
	tried := map[int64]bool{probe.Address: true}
	for ; passed < len(waiters) && len(picked) < allowed; passed++ {
		if w := waiters[passed]; w.Ready && !tried[w.Address] {
			tried[w.Address] = true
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

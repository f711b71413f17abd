package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"uuid"

	"github.com/outbox-relay/relay/internal/store"
)

// changeBatch is how many rows one transaction changes. It bounds how long the relay's marks can wait.
const changeBatch = 2000

// Action is one of Retry, Discard and Replay.
type Action struct {
	// Name is the verb, and Past its past participle.
	Name, Past string
	amendment  store.Amendment
	// accepts is the statuses that it applies to. Unless ids or statuses are given, it takes only the first.
	accepts     []string
	newestFirst bool
}

// Retry puts stuck or discarded events back in line.
func Retry() Action {
	return Action{Name: "retry", Past: "retried", amendment: store.Requeue(), accepts: []string{stuck, "discarded"}}
}

// Discard gives up unsent events. It goes from the newest, because discarding an event releases those behind
// it, and the relay would send them before their turn to be discarded came.
func Discard() Action {
	return Action{Name: "discard", Past: "discarded", amendment: store.GiveUp(), accepts: []string{stuck, "pending"}, newestFirst: true}
}

// Replay sends finished events again, through exchange if that is not empty.
func Replay(exchange string) Action {
	return Action{Name: "replay", Past: "replayed", amendment: store.Resend(exchange), accepts: []string{"sent", "discarded"}}
}

// Plan is the events that an action will change, fixed at the time of planning.
type Plan struct {
	outbox  *store.Store
	action  Action
	shelves []store.Shelf
	ids     []uuid.UUID
	// Skipped explains each id of the filter that is not in the plan.
	Skipped []string
}

// NewPlan finds the events to change, and changes nothing.
func NewPlan(ctx context.Context, outbox *store.Store, action Action, f Filter) (*Plan, error) {
	q, err := action.search(f)
	if err != nil {
		return nil, err
	}
	p := &Plan{outbox: outbox, action: action, shelves: q.Shelves, Skipped: []string{}}
	if p.ids, err = outbox.Match(ctx, q); err != nil {
		return nil, err
	}
	if action.newestFirst {
		slices.Reverse(p.ids)
	}
	return p, p.explainSkipped(ctx, f.IDs)
}

func (a Action) search(f Filter) (store.Search, error) {
	q, err := f.search()
	if err != nil {
		return q, err
	}
	var accepted []store.Shelf
	for _, name := range a.accepts {
		accepted = append(accepted, shelvesOf[name]...)
	}
	for _, name := range f.Statuses {
		if len(intersect(shelvesOf[name], accepted)) == 0 {
			return q, badRequest("%s events cannot be %s: %s", name, a.Past, a.scope())
		}
	}
	if len(f.IDs)+len(f.Statuses) == 0 {
		accepted = shelvesOf[a.accepts[0]]
	}
	q.Shelves = intersect(q.Shelves, accepted)
	return q, nil
}

func (a Action) scope() string {
	return a.Name + " takes " + strings.Replace(strings.Join(a.accepts, " and "), stuck, "failed, unrouted, refused", 1) + " events"
}

func (p *Plan) explainSkipped(ctx context.Context, asked []uuid.UUID) error {
	if len(asked) == 0 {
		return nil
	}
	seen := map[uuid.UUID]bool{}
	for _, id := range p.ids {
		seen[id] = true
	}
	for _, id := range asked {
		if seen[id] {
			continue
		}
		seen[id] = true
		row, err := p.outbox.Inspect(ctx, id, 0)
		switch {
		case errors.Is(err, store.ErrNoEvent):
			p.Skipped = append(p.Skipped, fmt.Sprintf("%s does not exist, or has been deleted by retention", id))
		case err != nil:
			return err
		default:
			p.Skipped = append(p.Skipped, fmt.Sprintf("%s is %s; %s that match the filter", id, State(row.Summary), p.action.scope()))
		}
	}
	return nil
}

// Len is how many events the plan covers.
func (p *Plan) Len() int { return len(p.ids) }

// Apply changes the events, a batch at a time, and calls progress with how many it has been through. It leaves
// alone one that has since moved on. After an error, the changes counted so far stand.
func (p *Plan) Apply(ctx context.Context, progress func(done int)) (changed int64, err error) {
	done := 0
	for batch := range slices.Chunk(p.ids, changeBatch) {
		n, err := p.outbox.Amend(ctx, p.action.amendment, batch, p.shelves)
		if err != nil {
			return changed, err
		}
		changed += n
		done += len(batch)
		progress(done)
	}
	return changed, nil
}

// State is an event's status, with the kind of pending where it is out of line.
func State(e store.Summary) string {
	for _, name := range []string{"refused", "held", "scheduled"} {
		if shelvesOf[name][0] == (store.Shelf{Status: e.Status, Wait: e.WaitsFor}) {
			return "pending (" + name + ")"
		}
	}
	return string(e.Status)
}

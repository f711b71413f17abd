package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/outbox-relay/relay/internal/store"
)

// StatusNames lists what Filter.Statuses takes, for help and errors.
const StatusNames = "pending, sent, unrouted, failed, discarded, stuck, refused, held or scheduled"

const stuck = "stuck"

// shelvesOf maps the five statuses, and the names for parts of them, to shelves.
var shelvesOf = map[string][]store.Shelf{
	"pending":   {store.ShelfLine, store.ShelfScheduled, store.ShelfRefused, store.ShelfHeld},
	"sent":      {store.ShelfSent},
	"unrouted":  {store.ShelfUnrouted},
	"failed":    {store.ShelfFailed},
	"discarded": {store.ShelfDiscarded},
	stuck:       {store.ShelfFailed, store.ShelfRefused, store.ShelfUnrouted},
	"refused":   {store.ShelfRefused},
	"held":      {store.ShelfHeld},
	"scheduled": {store.ShelfScheduled},
}

// ErrBadRequest marks an error as the caller's, with nothing changed.
var ErrBadRequest = errors.New("bad request")

type requestError struct{ error }

func (requestError) Is(target error) bool { return target == ErrBadRequest }

func badRequest(format string, args ...any) error { return requestError{fmt.Errorf(format, args...)} }

// Filter selects the events that match all of its fields that are set.
type Filter struct {
	IDs      []uuid.UUID `json:"ids"`
	Statuses []string    `json:"statuses"`
	Type     string      `json:"type"`
	Key      string      `json:"key"`
	// Since and Until bound the time of writing; Until is exclusive.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// IsZero reports whether the filter lets every event through.
func (f Filter) IsZero() bool {
	return len(f.IDs)+len(f.Statuses)+len(f.Type)+len(f.Key) == 0 && f.Since.IsZero() && f.Until.IsZero()
}

// search turns the filter into a search of the shelves that it names, or else of all.
func (f Filter) search() (store.Search, error) {
	q := store.Search{Shelves: store.Shelves(), IDs: f.IDs, Type: f.Type, Key: f.Key, Since: f.Since, Until: f.Until}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return q, badRequest("since (%s) must be before until (%s)", f.Since.Format(time.RFC3339), f.Until.Format(time.RFC3339))
	}
	var named []store.Shelf
	for _, name := range f.Statuses {
		if shelvesOf[name] == nil {
			return q, badRequest("unknown status %q: use %s", name, StatusNames)
		}
		named = append(named, shelvesOf[name]...)
	}
	if named != nil {
		q.Shelves = intersect(q.Shelves, named)
	}
	return q, nil
}

func intersect(a, b []store.Shelf) []store.Shelf {
	return slices.DeleteFunc(slices.Clone(a), func(s store.Shelf) bool { return !slices.Contains(b, s) })
}

// MaxList is the most events that one List returns.
const MaxList = 100_000

// List returns up to limit events, and whether more match. It starts where the reader's interest is: at the
// oldest for unsent events or from a given time, and otherwise at the newest. reverse starts at the other end.
func List(ctx context.Context, outbox *store.Store, f Filter, limit int, reverse bool) (_ []store.Summary, more bool, _ error) {
	if limit < 1 || limit > MaxList {
		return nil, false, badRequest("the limit must be from 1 to %d", MaxList)
	}
	q, err := f.search()
	if err != nil {
		return nil, false, err
	}
	newestFirst := f.Since.IsZero() && slices.ContainsFunc(q.Shelves, store.Shelf.Done)
	found, err := outbox.List(ctx, q, newestFirst != reverse, limit+1)
	return found[:min(limit, len(found))], len(found) > limit, err
}

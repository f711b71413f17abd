package ops

import (
	"context"
	"sync"
	"time"
)

const (
	gaugeTimeout = 3 * time.Second
	// A reading is reused for 20 times as long as it took, within these bounds.
	minFresh, maxFresh = time.Second, 5 * time.Second
)

// Gauge shares a costly reading among everyone who looks, and takes none while nobody does.
type Gauge[T any] struct {
	read func(context.Context) (T, error)

	mu      sync.Mutex
	value   T
	err     error
	expires time.Time
}

// NewGauge returns a gauge that calls read, never twice at once.
func NewGauge[T any](read func(context.Context) (T, error)) *Gauge[T] { return &Gauge[T]{read: read} }

// Read returns a recent reading, which the caller must not modify, or a recent error. It waits for a few
// seconds at most. A caller that leaves does not cancel a reading that others are waiting for.
func (g *Gauge[T]) Read(ctx context.Context) (T, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if start := time.Now(); !start.Before(g.expires) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gaugeTimeout)
		defer cancel()
		g.value, g.err = g.read(ctx)
		g.expires = time.Now().Add(min(max(20*time.Since(start), minFresh), maxFresh))
	}
	return g.value, g.err
}

// Expire makes the next Read take a new reading.
func (g *Gauge[T]) Expire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expires = time.Time{}
}

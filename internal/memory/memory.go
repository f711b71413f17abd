// Package memory tunes the garbage collector for a process that is either flat out or idle.
package memory

import (
	"context"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// softLimit makes the collector work harder before the process nears 128 MiB.
	softLimit = 80 << 20
	// busyPercent trades memory for processor time while events come at busyAfter or more for each calmAfter.
	busyPercent = 300
	busyAfter   = 2048
	calmAfter   = 10 * time.Second
)

// Governor lets the heap grow during a drain, and gives it back afterwards. GOGC and GOMEMLIMIT override it.
type Governor struct {
	events atomic.Int64
	busy   chan struct{}
}

// NewGovernor sets the process's soft memory limit.
func NewGovernor() *Governor {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softLimit)
	}
	return &Governor{busy: make(chan struct{}, 1)}
}

// Note counts one event, and never blocks.
func (g *Governor) Note() {
	if g.events.Add(1)%busyAfter == 0 {
		select {
		case g.busy <- struct{}{}:
		default:
		}
	}
}

// Run works until ctx ends.
func (g *Governor) Run(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	var calm <-chan time.Time
	for {
		select {
		case <-g.busy:
			if calm == nil {
				debug.SetGCPercent(busyPercent)
			}
			calm = time.After(calmAfter)
		case <-calm:
			calm = nil
			debug.SetGCPercent(100)
			debug.FreeOSMemory()
		case <-ctx.Done():
			return
		}
	}
}

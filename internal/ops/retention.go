package ops

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/store"
)

// A batch every prunePace is at most 100,000 rows a second: well above what a relay delivers, and no flood when
// millions of rows expire at once.
const (
	pruneBatch   = 2000
	prunePace    = 20 * time.Millisecond
	pruneTimeout = 30 * time.Second
)

// Retention deletes sent and discarded events once they are older than Keep.
type Retention struct {
	Outbox *store.Store
	Keep   time.Duration
	// Active reports whether it is this relay's turn. Overlapping turns are harmless.
	Active func() bool
	Log    *zap.Logger

	deleted atomic.Int64
}

// Deleted is how many events this process has deleted.
func (r *Retention) Deleted() int64 { return r.deleted.Load() }

// Run makes a pass every few seconds until ctx ends. It logs a run of failures once.
func (r *Retention) Run(ctx context.Context) {
	ticker := time.NewTicker(min(max(r.Keep/4, time.Second), 10*time.Second))
	defer ticker.Stop()
	failing := false
	for wait(ctx, ticker) {
		if !r.Active() {
			continue
		}
		err := r.Pass(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			r.Log.Warn("retention failed, and will keep trying; `relay doctor` may say why", zap.Error(err))
		}
		failing = err != nil
	}
}

// Pass deletes what has expired.
func (r *Retention) Pass(ctx context.Context) error {
	pace := time.NewTicker(prunePace)
	defer pace.Stop()
	for _, shelf := range []store.Shelf{store.ShelfDiscarded, store.ShelfSent} {
		pruner := r.Outbox.Pruner(shelf, r.Keep)
		for {
			n, err := r.batch(ctx, pruner)
			if err != nil {
				return err
			}
			if n < pruneBatch || !wait(ctx, pace) || !r.Active() {
				break
			}
		}
	}
	return nil
}

func (r *Retention) batch(ctx context.Context, pruner *store.Pruner) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, pruneTimeout)
	defer cancel()
	n, err := pruner.Next(ctx, pruneBatch)
	r.deleted.Add(int64(n))
	return n, err
}

// wait returns true at the next tick, and false once ctx has ended.
func wait(ctx context.Context, ticker *time.Ticker) bool {
	select {
	case <-ticker.C:
		return true
	case <-ctx.Done():
		return false
	}
}

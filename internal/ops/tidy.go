package ops

import (
	"context"
	"sync/atomic"

	"github.com/outbox-relay/relay/internal/store"
)

// tidyEvery is how many deliveries' dead index entries a census may have to wade through.
const tidyEvery = 2_000

// Tidier keeps the head of the line quick to read. Each delivery leaves a dead index entry there, which costs
// the first scan to meet it a visit to the table, and later scans almost nothing. The Tidier is that first scan, so
// that an operator's is not.
type Tidier struct {
	outbox    *store.Store
	delivered atomic.Int64
	due       chan struct{}
}

// NewTidier returns one that does nothing until events are delivered.
func NewTidier(outbox *store.Store) *Tidier {
	return &Tidier{outbox: outbox, due: make(chan struct{}, 1)}
}

// Delivered counts one event, and never blocks.
func (t *Tidier) Delivered() {
	if t.delivered.Add(1)%tidyEvery == 0 {
		select {
		case t.due <- struct{}{}:
		default:
		}
	}
}

// Run works until ctx ends. Each scan starts where the last one stopped, so its cost stays the same under an old
// snapshot, which keeps dead entries alive.
func (t *Tidier) Run(ctx context.Context) {
	var head int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.due:
			// A failure costs only speed, and the engine reports an outage.
			if next, err := t.outbox.HeadOfLine(ctx, head); err == nil && next != store.NoHead {
				head = next
			}
		}
	}
}

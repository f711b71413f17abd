package publisher

import (
	"context"
	"errors"
	"sync"
)

// ErrClosed is Err after Close.
var ErrClosed = errors.New("publisher closed")

// spill is how many messages a connection has under way before the next one is used. Few messages
// travel best together, and many need several of the broker's channel processes.
const spill = 512

// Options tunes a Publisher. The zero value works.
type Options struct {
	// Connections is the most that carry ordinary traffic. One more is opened if the broker refuses
	// something, so that trying it again disturbs nobody. All but the first are opened when they are
	// needed, and done without if the broker allows no more.
	Connections int
	// HeaderRoom is how many bytes of the header frame a message must leave free for what the broker adds
	// when it dead-letters it.
	HeaderRoom int
}

// Publisher publishes until a connection is lost, and is then done: open another. It is safe for
// concurrent use.
type Publisher[T any] struct {
	broker  *Broker
	options Options
	report  func([]Result[T])
	trust   trust

	lanes      []*lane[T]
	quarantine *lane[T]

	ctx     context.Context //nolint:containedctx // It is the publisher's lifetime.
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

// Open connects. The context limits only the connecting. Every message is reported to report once, from
// any goroutine, even that of Publish; report must not block, and may keep the slice.
func Open[T any](ctx context.Context, broker *Broker, options Options, report func([]Result[T])) (*Publisher[T], error) {
	p := &Publisher[T]{broker: broker, options: options, report: report}
	p.ctx, p.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	p.quarantine = newLane(p)
	for range max(1, options.Connections) {
		p.lanes = append(p.lanes, newLane(p))
	}
	if err := p.lanes[0].open(ctx); err != nil {
		p.stop(err)
		return nil, err
	}
	p.running.Go(p.quarantine.run)
	for _, l := range p.lanes {
		p.running.Go(l.run)
	}
	return p, nil
}

// Publish queues messages and returns at once. The caller bounds how many it has outstanding.
func (p *Publisher[T]) Publish(messages ...*Message[T]) {
	batches := make([][]*Message[T], len(p.lanes))
	for _, m := range messages {
		i := 0
		if m.AnyOrder {
			i = p.pick()
		}
		p.lanes[i].load.Add(1)
		batches[i] = append(batches[i], m)
	}
	for i, batch := range batches {
		p.lanes[i].enqueue(batch)
	}
}

// pick returns the first lane with room, or else the least loaded.
func (p *Publisher[T]) pick() int {
	best := 0
	for i, l := range p.lanes {
		if l.unavailable.Load() {
			continue
		}
		load := l.load.Load()
		if load < spill {
			return i
		}
		if load < p.lanes[best].load.Load() {
			best = i
		}
	}
	return best
}

// Blocked returns the broker's reason while an alarm blocks publishing, and otherwise "". The broker
// tells only connections that have tried to publish.
func (p *Publisher[T]) Blocked() string {
	for _, l := range p.lanes {
		if reason := l.blockedBy(); reason != "" {
			return reason
		}
	}
	return p.quarantine.blockedBy()
}

// Done is closed when the publisher has stopped publishing. Results may still follow until Close returns.
func (p *Publisher[T]) Done() <-chan struct{} { return p.ctx.Done() }

// Err says why Done is closed, and is nil before.
func (p *Publisher[T]) Err() error { return context.Cause(p.ctx) }

// Close disconnects within about a second, and reports what is outstanding as Unknown.
func (p *Publisher[T]) Close() {
	p.stop(ErrClosed)
	p.running.Wait()
}

package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
	"uuid"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/schedule"
	"github.com/outbox-relay/relay/publisher"
)

// Shutdown takes at most the sum of these and two seconds, which fits the ten that Docker allows.
const (
	drainTimeout     = 3 * time.Second
	lastMarksTimeout = 2 * time.Second
	handOverTimeout  = time.Second
)

// term is one connection to the broker and at most one spell as the active relay. Nothing that it has
// learnt about the table outlives it.
type term struct {
	*Engine
	token     uuid.UUID
	publisher *publisher.Publisher[flight]
	results   chan []publisher.Result[flight]
	line      *line
	// turn is held while results are settled and events published, which keeps keyless events in order.
	turn        sync.Mutex
	dispatching bool
	// skew is how far the database's clock is ahead, as a time.Duration.
	skew atomic.Int64
}

func newTerm(e *Engine) *term {
	limits := schedule.DefaultLimits()
	return &term{
		Engine: e,
		token:  uuid.New(),
		// With a place for every message in flight, the publisher never waits.
		results: make(chan []publisher.Result[flight], limits.InFlight),
		line:    newLine(schedule.New(limits, e.options.AllowUnrouted)),
	}
}

func (t *term) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	t.publisher, err = publisher.Open(ctx, t.options.Broker, publisher.Options{Connections: connections, HeaderRoom: headerRoom}, t.answered)
	if err != nil {
		return err
	}
	if err := t.options.Prepare(ctx); err != nil {
		t.publisher.Close()
		return err
	}
	return nil
}

// deliver runs the stages until ctx ends or the lease or the broker is lost, and stops them in the
// direction of the data, so that every confirm that arrives in time is marked.
func (t *term) deliver(ctx context.Context) {
	t.options.Log.Info("active: delivering events", zap.String("relay", t.options.Name))
	t.active.Store(true)
	defer t.active.Store(false)
	defer t.health.forget(partReading, partMarking, partListening, partAlarm)

	working, stop := context.WithCancel(ctx)
	defer stop()
	marking, stopMarking := context.WithCancel(context.WithoutCancel(ctx))
	var stages sync.WaitGroup
	pace := newPacer(t.options.PollInterval)
	if t.options.Listen {
		stages.Go(func() { t.listen(working, pace) })
	}
	sweepStarts := make(chan int64)
	stages.Go(func() { scout(working, t.options.Line, sweepStarts) })
	stages.Go(func() { t.feed(working, pace, sweepStarts) })
	stages.Go(func() { t.mark(marking) })
	stages.Go(func() {
		defer stop()
		t.keepLease(working)
	})

	t.dispatch(working)
	stop()
	t.drain()
	stopMarking()
	stages.Wait()
	t.handOver(ctx)
}

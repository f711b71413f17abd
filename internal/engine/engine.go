// Package engine runs delivery: it connects, competes for the lease, and while it holds it moves events
// from the table to the broker through three overlapping stages that read, publish and mark.
package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/message"
	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/publisher"
)

const (
	connections = 8
	// headerRoom is what dead-lettering and retries may add to a message's headers.
	headerRoom = 4 << 10
	// wedgedAfter is longer than any timeout in the engine.
	wedgedAfter    = 3 * time.Minute
	prepareTimeout = time.Minute
)

// Options is what an Engine is made of.
type Options struct {
	Line    store.Line
	Broker  *publisher.Broker
	Builder message.Builder
	Log     *zap.Logger
	// Name identifies this relay to operators.
	Name string
	// Listen lets writers wake the relay. PollInterval is the longest time between two looks at the table.
	Listen       bool
	PollInterval time.Duration
	// AllowUnrouted reports whether a routing key needs no subscriber.
	AllowUnrouted func(routingKey string) bool
	// Prepare runs after each connect to the broker, before anything is published.
	Prepare func(context.Context) error
	// Observer and Tracer may be nil.
	Observer Observer
	Tracer   Tracer
}

// Engine delivers the events of one outbox.
type Engine struct {
	options Options
	health  *health
	// term is the current one, or nil between two.
	term      atomic.Pointer[term]
	active    atomic.Bool
	listening atomic.Bool
	pooled    atomic.Bool
	started   time.Time
	lastBeat  atomic.Int64 // since started
}

// New returns an engine that has not connected yet.
func New(options Options) *Engine {
	return &Engine{options: options, health: newHealth(options.Log), started: time.Now()}
}

// Run delivers until ctx ends, waiting out every failure. It then finishes what is in flight, for a few
// seconds at most, and hands the lease on.
func (e *Engine) Run(ctx context.Context) {
	retry := newBackoff()
	for ctx.Err() == nil {
		began := time.Now()
		e.runTerm(ctx)
		if time.Since(began) > prepareTimeout || e.health.problem(partBroker) == nil {
			retry.Reset()
		}
		sleep(ctx, retry.NextBackOff())
	}
}

// runTerm connects to the broker, waits for the lease and delivers, until either is lost. A relay without
// a broker does not compete for the lease, so one that has a broker gets it.
func (e *Engine) runTerm(ctx context.Context) {
	e.beat()
	t := newTerm(e)
	if err := t.connect(ctx); err != nil {
		if ctx.Err() == nil {
			e.health.report(partBroker, err)
			e.checkSchema(ctx)
		}
		return
	}
	e.health.report(partBroker, nil)
	e.term.Store(t)
	defer e.term.Store(nil)
	if t.awaitLease(ctx) {
		t.deliver(ctx)
	}
	t.publisher.Close()
	if err := t.publisher.Err(); !errors.Is(err, publisher.ErrClosed) {
		e.health.report(partBroker, err)
	}
}

// checkSchema reports whether the database is there and has a schema that this build can run on.
func (e *Engine) checkSchema(ctx context.Context) bool {
	err := e.options.Line.CheckSchema(ctx)
	if ctx.Err() == nil {
		e.health.report(partDatabase, err)
	}
	return err == nil
}

// State may be called at any time, from any goroutine.
func (e *Engine) State() State {
	state := State{
		Active:    e.active.Load(),
		Listening: e.listening.Load(),
		Database:  e.health.problem(partDatabase, partReading, partMarking),
		Broker:    e.health.problem(partBroker),
		Wedged:    time.Since(e.started)-time.Duration(e.lastBeat.Load()) > wedgedAfter,
	}
	if t := e.term.Load(); t != nil {
		state.Blocked = t.publisher.Blocked()
	}
	return state
}

func (e *Engine) beat() { e.lastBeat.Store(int64(time.Since(e.started))) }

func newBackoff() *backoff.ExponentialBackOff {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval, b.MaxInterval = 50*time.Millisecond, 2*time.Second
	return b
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// signal wakes one goroutine. Raising it never blocks, and several raises may count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

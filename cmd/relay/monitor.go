package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/engine"
	"github.com/outbox-relay/relay/internal/memory"
	"github.com/outbox-relay/relay/internal/metrics"
	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/tracing"
	"github.com/outbox-relay/relay/internal/web"
	"github.com/outbox-relay/relay/publisher"
)

// monitor is the part of `relay run` that operators see: HTTP, metrics, traces and retention.
type monitor struct {
	app     *app
	board   *ops.Board
	metrics *metrics.Metrics
	// listener is nil while another process has the default address.
	listener net.Listener
	tracer   *tracing.Tracer
	tidier   *ops.Tidier
	governor *memory.Governor
}

// newMonitor takes the HTTP address. Without watch, it serves a relay that has no outbox.
func (a *app) newMonitor(ctx context.Context, broker *publisher.Broker, side *brokerSide) (*monitor, error) {
	m := &monitor{app: a, governor: memory.NewGovernor(), board: &ops.Board{
		Source:  a.source(),
		Version: buildVersion(),
		Queues:  ops.NewQueues(broker, side.keeper),
		State:   func() engine.State { return engine.State{Broker: side.mover.Err()} },
	}}
	m.metrics = metrics.New(m.board)
	var err error
	m.listener, err = m.listen(ctx)
	// A second relay on one machine must be able to stand by without any setting.
	if errors.Is(err, syscall.EADDRINUSE) && os.Getenv("RELAY_HTTP_ADDR") == "" {
		a.log.Warn("no HTTP until the default address is free; set RELAY_HTTP_ADDR to give this relay its own", zap.Error(err))
	} else if err != nil {
		return nil, fmt.Errorf("RELAY_HTTP_ADDR: %w; choose another address", err)
	}
	return m, nil
}

func (m *monitor) listen(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", m.app.config.HTTPAddr)
}

// watch builds the engine with metrics and tracing, and returns its loop and those of upkeep. Call it before serve.
func (m *monitor) watch(ctx context.Context, options engine.Options) ([]func(context.Context), error) {
	// A pool of its own, so that no scrape or bulk change can take a connection from delivery.
	outbox, err := m.app.openStore(ctx)
	if err != nil {
		return nil, err
	}
	m.board.Watch(outbox)
	m.tidier = ops.NewTidier(outbox)
	options.Observer = m
	if tracing.Wanted() {
		if m.tracer, err = tracing.Start(ctx, buildVersion(), m.app.log); err != nil {
			m.app.log.Warn("tracing is off", zap.Error(err))
		} else {
			options.Tracer = m.tracer
		}
	}
	delivery := engine.New(options)
	m.board.State = delivery.State
	retention := &ops.Retention{
		Outbox: outbox, Keep: m.app.config.Retention, Log: m.app.log,
		Active: func() bool { return delivery.State().Active },
	}
	m.metrics.CountRetention(retention)
	return []func(context.Context){delivery.Run, retention.Run, m.tidier.Run}, nil
}

// Published implements engine.Observer.
func (m *monitor) Published(outcome publisher.Outcome, latency time.Duration) {
	m.metrics.Published(outcome, latency)
	m.governor.Note()
	if outcome == publisher.Confirmed {
		m.tidier.Delivered()
	}
}

// serve answers HTTP until ctx ends.
func (m *monitor) serve(ctx context.Context) {
	var err error
	if m.listener == nil {
		m.listener, err = backoff.Retry(ctx, func() (net.Listener, error) { return m.listen(ctx) },
			backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(0))
	}
	if err == nil {
		handler := web.Handler(m.board, m.metrics, string(m.app.config.AdminToken), m.app.log)
		err = web.Serve(ctx, m.listener, handler, m.app.log)
	}
	if ctx.Err() == nil {
		m.app.log.Error("HTTP has stopped", zap.Error(err))
	}
}

// close sends the last spans. Call it once the loops have ended.
func (m *monitor) close() {
	if m.tracer != nil {
		m.tracer.Close()
	}
	if m.board.Outbox != nil {
		m.board.Outbox.Close()
	}
}

package engine

import (
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/migrations"
)

// remindEvery is how often a lasting problem is logged again.
const remindEvery = time.Minute

// part is something that can fail, named as the log names it.
type part string

const (
	partDatabase  part = "database"
	partBroker    part = "broker"
	partAlarm     part = "publishing"
	partReading   part = "reading"
	partMarking   part = "marking"
	partListening part = "listening"
)

var errConnecting = errors.New("not connected yet")

// health keeps each part's current problem, and logs its start, its end and a reminder now and then.
type health struct {
	log      *zap.Logger
	mu       sync.Mutex
	problems map[part]*problem
}

type problem struct {
	err           error
	since, logged time.Time
}

func newHealth(log *zap.Logger) *health {
	return &health{log: log, problems: map[part]*problem{partDatabase: {err: errConnecting}, partBroker: {err: errConnecting}}}
}

// report records the result of using a part.
func (h *health) report(name part, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.problems[name]
	if err == nil {
		if p != nil && !p.since.IsZero() {
			h.log.Info(string(name)+" is available again", zap.Duration("after", time.Since(p.since).Round(time.Millisecond)))
		}
		delete(h.problems, name)
		return
	}
	now := time.Now()
	if p == nil || p.since.IsZero() {
		p = &problem{since: now}
		h.problems[name] = p
	}
	// A new cause is news, but some errors differ each time in a port number.
	quiet := now.Sub(p.logged)
	if quiet > remindEvery || quiet > remindEvery/4 && p.err.Error() != err.Error() || needsOperator(err) && !needsOperator(p.err) {
		p.logged = now
		h.log.Warn(string(name)+" is unavailable; will keep trying", zap.Error(err), zap.Duration("for", now.Sub(p.since).Round(time.Second)))
	}
	p.err = err
}

// forget drops the problems of parts that are no longer in use.
func (h *health) forget(parts ...part) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range parts {
		delete(h.problems, name)
	}
}

// problem returns the first problem among parts.
func (h *health) problem(parts ...part) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range parts {
		if p := h.problems[name]; p != nil {
			return p.err
		}
	}
	return nil
}

func needsOperator(err error) bool {
	return errors.Is(err, migrations.ErrUnmigrated) || errors.Is(err, migrations.ErrRelayTooOld)
}

package publisher

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// confirmTimeout is how long a broker without an alarm may stay silent about the oldest message before
// that counts as an outage.
const confirmTimeout = 30 * time.Second

// lane is one connection and the goroutine that publishes on it, first in, first out.
type lane[T any] struct {
	p       *Publisher[T]
	load    atomic.Int64 // messages accepted and not yet reported
	blocked atomic.Pointer[string]
	wake    chan struct{}
	// unavailable is set if the lane could not get a connection. The first lane then does its work.
	unavailable atomic.Bool

	mu    sync.Mutex
	inbox []*Message[T]
	ended bool

	// The rest belongs to run.
	conn       *Conn
	disconnect func()
	channel    *channel[T]
	backlog    []*Message[T]
	suspects   int  // how many at the head of the backlog were under way when a channel closed
	alone      bool // what is under way is one message on trial
	results    []Result[T]
	progressed bool
}

func newLane[T any](p *Publisher[T]) *lane[T] {
	return &lane[T]{p: p, wake: make(chan struct{}, 1)}
}

// enqueue hands over messages that are already counted in load.
func (l *lane[T]) enqueue(messages []*Message[T]) {
	if len(messages) == 0 {
		return
	}
	l.mu.Lock()
	ended := l.ended
	if !ended {
		l.inbox = append(l.inbox, messages...)
	}
	l.mu.Unlock()
	if ended {
		l.p.report(l.unknown(messages))
		return
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lane[T]) takeInbox(last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backlog = append(l.backlog, l.inbox...)
	clear(l.inbox)
	l.inbox, l.ended = l.inbox[:0], last
}

func (l *lane[T]) run() {
	l.p.stop(l.publish())
	l.hangUp()
	if l.channel != nil {
		l.backlog = append(l.channel.settle(l.answered), l.backlog...)
	}
	l.takeInbox(true)
	l.results = append(l.results, l.unknown(l.backlog)...)
	l.flushResults()
}

func (l *lane[T]) publish() error {
	watchdog := time.NewTicker(confirmTimeout / 3)
	defer watchdog.Stop()
	for quiet := 0; ; {
		if len(l.backlog) > 0 && l.channel.retire() {
			if err := l.open(l.p.ctx); err != nil {
				return err
			}
		}
		l.send()
		l.flushResults()
		select {
		case <-l.wake:
			l.takeInbox(false)
		case <-l.channel.oldestAnswered():
			l.channel.collect(l.answered)
			l.flushResults()
		case cause := <-l.channel.closed():
			if err := l.recover(cause); err != nil {
				l.p.broker.avoid(l.conn)
				return err
			}
		case <-watchdog.C:
			quiet++
			if l.progressed || l.channel.outstanding() == 0 || l.blockedBy() != "" {
				quiet, l.progressed = 0, false
			}
			if quiet > 3 {
				l.p.broker.avoid(l.conn)
				return fmt.Errorf("RabbitMQ has confirmed nothing for %s; a queue may have lost its quorum", confirmTimeout)
			}
		case <-l.p.ctx.Done():
			return l.p.Err()
		}
	}
}

// send publishes from the backlog until it is empty, the window is full, or a trial has to be awaited.
func (l *lane[T]) send() {
	if len(l.backlog) == 0 {
		return
	}
	if l.channel == nil && (l.unavailable.Load() || l.open(l.p.ctx) != nil) {
		l.unavailable.Store(true)
		l.pass(l.p.lanes[0], l.backlog...)
		l.backlog = nil
		return
	}
	l.conn.socket.hold()
	defer l.conn.socket.release()
	for len(l.backlog) > 0 && !l.alone && l.channel.outstanding() < window && l.dispatch(l.backlog[0]) {
		l.backlog[0] = nil
		l.backlog = l.backlog[1:]
		l.suspects = max(0, l.suspects-1)
	}
}

func (l *lane[T]) pass(to *lane[T], messages ...*Message[T]) {
	l.load.Add(-int64(len(messages)))
	to.load.Add(int64(len(messages)))
	to.enqueue(messages)
}

// dispatch publishes, diverts or answers m. It returns false if m has to wait.
func (l *lane[T]) dispatch(m *Message[T]) bool {
	if err := validate(m, l.conn.Config.FrameSize, l.p.options.HeaderRoom); err != nil {
		l.results = append(l.results, Result[T]{m, Rejected, err.Error()})
		return true
	}
	standing, refusal := l.p.trust.judge(subjectOf(m))
	switch {
	case standing == justRefused:
		l.results = append(l.results, Result[T]{m, Refused, refusal})
		return true
	case standing == doubted && l != l.p.quarantine && !l.p.quarantine.unavailable.Load():
		l.pass(l.p.quarantine, m)
		return true
	}
	alone := standing != proven || l.suspects > 0
	if alone && l.channel.outstanding() > 0 {
		return false
	}
	if !l.channel.publish(m) {
		return false
	}
	l.alone = alone
	return true
}

// answered takes a result that the broker gave without closing the channel.
func (l *lane[T]) answered(r Result[T]) {
	if l.alone {
		l.p.trust.passed(subjectOf(r.Message))
	}
	l.alone, l.progressed = false, true
	l.results = append(l.results, r)
}

func (l *lane[T]) flushResults() {
	if len(l.results) == 0 {
		return
	}
	l.load.Add(-int64(len(l.results)))
	l.p.report(l.results)
	l.results = nil
}

func (l *lane[T]) unknown(messages []*Message[T]) []Result[T] {
	results := make([]Result[T], len(messages))
	for i, m := range messages {
		results[i] = Result[T]{m, Unknown, l.p.Err().Error()}
	}
	return results
}

func (l *lane[T]) blockedBy() string {
	if reason := l.blocked.Load(); reason != nil {
		return *reason
	}
	return ""
}

// open gives the lane a new channel, on a new connection if the old one is gone.
func (l *lane[T]) open(ctx context.Context) (err error) {
	if l.conn != nil {
		if l.channel, err = openChannel[T](ctx, l.conn); err == nil {
			return nil
		}
		l.hangUp()
	}
	if err := l.dial(ctx); err != nil {
		return err
	}
	if l.channel, err = openChannel[T](ctx, l.conn); err != nil {
		l.hangUp()
	}
	return err
}

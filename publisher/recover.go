package publisher

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

func (l *lane[T]) dial(ctx context.Context) error {
	conn, err := l.p.broker.Dial(ctx)
	if err != nil {
		return err
	}
	// The lane may be stuck in a write when the publisher stops, so something else has to close the socket.
	stop := context.AfterFunc(l.p.ctx, func() { _ = conn.Close() })
	alarms := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		defer l.blocked.Store(nil)
		for alarm := range alarms {
			l.blocked.Store(&alarm.Reason) // The reason is empty when the alarm clears.
		}
	}()
	l.conn = conn
	l.disconnect = func() {
		if stop() {
			_ = conn.Close()
		}
		<-watched
	}
	return nil
}

// hangUp closes the connection, if there is one, and waits until it is gone.
func (l *lane[T]) hangUp() {
	if l.disconnect != nil {
		l.disconnect()
		l.disconnect = nil
	}
}

// recover deals with a closed channel. If a message may be the cause, it blames that message or, where
// several were under way, lines them up to be sent one at a time. Anything else is an outage and an error.
func (l *lane[T]) recover(cause *amqp.Error) error {
	if cause == nil {
		return errors.New("lost the connection to RabbitMQ")
	}
	if !cause.Server || cause.Code == amqp.ConnectionForced {
		return fmt.Errorf("lost the connection to RabbitMQ: %w", cause)
	}
	unanswered := l.channel.settle(l.answered)
	// A channel error always comes from a message. A connection error does so only if it follows the
	// message into a trial.
	if len(unanswered) == 1 && (cause.Recover || l.alone) {
		l.blame(unanswered[0], cause)
	} else {
		l.backlog = append(unanswered, l.backlog...)
		l.suspects += len(unanswered)
	}
	l.alone, l.progressed = false, true
	l.flushResults()
	return l.open(l.p.ctx)
}

func (l *lane[T]) blame(m *Message[T], cause *amqp.Error) {
	outcome := Refused
	switch cause.Code {
	case amqp.PreconditionFailed, amqp.ContentTooLarge, amqp.FrameError, amqp.SyntaxError:
		outcome = Rejected
	}
	l.p.trust.failed(subjectOf(m), outcome, cause)
	l.results = append(l.results, Result[T]{m, outcome, cause.Reason})
	l.suspects = 0 // The broker read nothing after the culprit.
}

package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/publisher"
)

// session makes calls that the broker may refuse. A refusal closes the channel, or for some arguments the
// connection, so it opens them as it needs them.
type session struct {
	broker *publisher.Broker
	conn   *publisher.Conn
	ch     *amqp.Channel
}

// call returns an error for which refusal is not nil if the broker answered no.
func (s *session) call(ctx context.Context, method func(*amqp.Channel) error) (err error) {
	if s.conn == nil {
		if s.conn, err = s.broker.Dial(ctx); err != nil {
			return fmt.Errorf("%v", err) //nolint:errorlint // A refused login must not pass for a refused call.
		}
	}
	conn := s.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if s.ch == nil {
		if s.ch, err = conn.Channel(); err != nil {
			return causeOr(ctx, err)
		}
	}
	if err = method(s.ch); err == nil {
		return nil
	}
	s.ch = nil
	if r := refusal(err); r == nil || !r.Recover {
		s.close()
	}
	return causeOr(ctx, err)
}

// causeOr prefers the reason for closing a connection to the error that closing it caused.
func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *session) close() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
	s.conn, s.ch = nil, nil
}

// refusal returns the broker's answer if asking again would get the same, and nil for an outage.
func refusal(err error) *amqp.Error {
	final := []int{amqp.AccessRefused, amqp.NotFound, amqp.ResourceLocked, amqp.PreconditionFailed, amqp.CommandInvalid, amqp.NotImplemented}
	if answer, ok := errors.AsType[*amqp.Error](err); ok && answer.Server && slices.Contains(final, answer.Code) {
		return answer
	}
	return nil
}

func refusedWith(err error, code int) bool {
	r := refusal(err)
	return r != nil && r.Code == code
}

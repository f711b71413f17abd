package inbox

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"
)

// maxInterruptions ends the tries of a message that itself makes the database give up, every time.
const maxInterruptions = 10

// outcome is how one try at a message ended.
type outcome uint8

const (
	done        outcome = iota // committed, now or earlier
	refused                    // the handler or a constraint said no
	interrupted                // the handler started, and lost its connection or a conflict
	unavailable                // the handler never started
)

// settle acknowledges or rejects d, or leaves it to be redelivered if ctx ends first. What is not the
// message's fault is tried again in place, which keeps its order and spends none of its retries.
func (c *Consumer) settle(ctx, handlerCtx context.Context, d *amqp.Delivery) error {
	m := newMessage(d)
	if !isName(m.ID) {
		return c.reject(d, errors.New("it has no message_id that is text, so its duplicates could not be told apart"))
	}
	handlerCtx = withTrace(handlerCtx, m)
	pause := newBackOff()
	for interruptions := 0; ctx.Err() == nil; sleep(ctx, pause.NextBackOff()) {
		result, err := c.try(handlerCtx, m)
		if result == interrupted {
			interruptions++
		}
		switch {
		case result == done:
			return d.Ack(false)
		case handlerCtx.Err() != nil:
			return nil //nolint:nilerr // The shutdown cut it short, so the broker redelivers it.
		case result == refused || interruptions == maxInterruptions:
			return c.reject(d, err)
		case errors.Is(err, ErrNotSetUp):
			return err
		}
		c.Logger.Warn("inbox: the database did not take a message; will try again", "id", m.ID, "error", err)
	}
	return nil
}

func (c *Consumer) reject(d *amqp.Delivery, reason error) error {
	c.Logger.Warn("inbox: message rejected", "id", d.MessageId, "type", d.Type, "error", reason)
	return d.Reject(false)
}

func (c *Consumer) try(ctx context.Context, m Message) (outcome, error) {
	conn, err := c.DB.Acquire(ctx)
	if err != nil {
		return unavailable, err
	}
	defer conn.Release()
	tx, err := conn.Begin(ctx)
	if err != nil {
		return unavailable, err
	}
	defer tx.Rollback(ctx) //nolint:errcheck // A failed rollback closes the connection, to the same effect.
	first, err := Claim(ctx, tx, c.Name, m.ID)
	if err != nil {
		return unavailable, c.diagnose(err)
	}
	if !first {
		return done, nil
	}
	if err = c.call(ctx, tx, m); err == nil {
		err = tx.Commit(ctx)
	}
	switch {
	case err == nil:
		return done, nil
	case isConflict(err), conn.Conn().IsClosed() && !errors.Is(err, context.DeadlineExceeded):
		return interrupted, err
	}
	return refused, err
}

func (c *Consumer) call(ctx context.Context, tx pgx.Tx, m Message) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return c.Handle(ctx, tx, m)
}

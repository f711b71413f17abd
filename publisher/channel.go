package publisher

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// window is the most messages that one channel has unconfirmed.
const window = 2048

// channel is an AMQP channel in confirm mode, and the messages under way on it. A nil channel is idle.
type channel[T any] struct {
	conn    *Conn
	ch      *amqp.Channel
	closes  chan *amqp.Error
	returns chan amqp.Return
	// returned holds returns until the confirms of their messages are collected.
	returned []amqp.Return
	flight   []flight[T]
	opened   time.Time
	nacked   bool
}

type flight[T any] struct {
	message *Message[T]
	confirm *amqp.DeferredConfirmation
}

func openChannel[T any](ctx context.Context, conn *Conn) (*channel[T], error) {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, conn.socket.abort)()
	ch, err := conn.Channel()
	if err == nil {
		err = ch.Confirm(false)
	}
	if err != nil {
		return nil, fmt.Errorf("open a channel: %w", err)
	}
	return &channel[T]{
		conn:   conn,
		ch:     ch,
		opened: time.Now(),
		closes: ch.NotifyClose(make(chan *amqp.Error, 1)),
		// The library drops a return that finds no room, which would make it look delivered.
		returns: ch.NotifyReturn(make(chan amqp.Return, window)),
	}, nil
}

// publish returns false if m was not sent. The channel is then closed, or about to be.
func (c *channel[T]) publish(m *Message[T]) bool {
	confirm, err := c.ch.PublishWithDeferredConfirm(m.Exchange, m.RoutingKey, true, false, m.Publishing)
	if err != nil {
		if !c.ch.IsClosed() {
			c.conn.socket.abort() // Half a message may be on the wire.
		}
		return false
	}
	c.flight = append(c.flight, flight[T]{m, confirm})
	return true
}

// retire closes an idle channel that has had a nack, and reports whether it did. In RabbitMQ 3.x, one that
// first meets a quorum queue during an election nacks for as long as it lives.
func (c *channel[T]) retire() bool {
	if c == nil || !c.nacked || len(c.flight) > 0 || time.Since(c.opened) < time.Second {
		return false
	}
	defer time.AfterFunc(confirmTimeout, c.conn.socket.abort).Stop()
	_ = c.ch.Close() // If this fails, so does opening the next.
	return true
}

func (c *channel[T]) outstanding() int {
	if c == nil {
		return 0
	}
	return len(c.flight)
}

func (c *channel[T]) closed() <-chan *amqp.Error {
	if c == nil {
		return nil
	}
	return c.closes
}

func (c *channel[T]) oldestAnswered() <-chan struct{} {
	if c.outstanding() == 0 || c.ch.IsClosed() {
		return nil
	}
	return c.flight[0].confirm.Done()
}

// collect reports the answers that have come, up to the oldest message without one.
func (c *channel[T]) collect(report func(Result[T])) {
	for len(c.flight) > 0 {
		f := c.flight[0]
		select {
		case <-f.confirm.Done():
		default:
			return
		}
		result, answered := c.answer(f)
		if !answered {
			return
		}
		c.flight[0] = flight[T]{}
		c.flight = c.flight[1:]
		report(result)
	}
}

// settle empties a closed channel: it reports the answers that came, and returns the other messages.
func (c *channel[T]) settle(report func(Result[T])) (unanswered []*Message[T]) {
	for _, f := range c.flight {
		<-f.confirm.Done()
		if result, answered := c.answer(f); answered {
			report(result)
		} else {
			unanswered = append(unanswered, f.message)
		}
	}
	c.flight = nil
	return unanswered
}

// answer reads a finished confirmation. Closing a channel finishes them all as if they were nacks.
func (c *channel[T]) answer(f flight[T]) (result Result[T], answered bool) {
	returned := c.takeReturn(f.message)
	switch {
	case !f.confirm.Acked():
		c.nacked = true
		return Result[T]{f.message, Nacked, "a queue refused the message (basic.nack); it is probably full"}, !c.ch.IsClosed()
	case returned:
		return Result[T]{f.message, Returned, fmt.Sprintf("no queue is bound to exchange %q for routing key %q",
			f.message.Exchange, f.message.RoutingKey)}, true
	}
	return Result[T]{Message: f.message, Outcome: Confirmed}, true
}

// takeReturn reports whether m came back. A return precedes its confirm and carries no tag, so it is
// matched by content.
func (c *channel[T]) takeReturn(m *Message[T]) bool {
	for len(c.returns) > 0 {
		c.returned = append(c.returned, <-c.returns)
	}
	for i := range c.returned {
		r := &c.returned[i]
		if r.MessageId != m.MessageId || r.Exchange != m.Exchange || r.RoutingKey != m.RoutingKey || !bytes.Equal(r.Body, m.Body) {
			continue
		}
		if i == 0 { // The usual case, and Delete would move all the others.
			c.returned[0] = amqp.Return{}
			c.returned = c.returned[1:]
		} else {
			c.returned = slices.Delete(c.returned, i, i+1)
		}
		return true
	}
	return false
}

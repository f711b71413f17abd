// Package peer holds what the relay is compared with. None of it uses the relay's code.
package peer

import (
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/bench/workload"
)

var errNotConfirmed = errors.New("the broker did not confirm a message")

// Channel is one connection with one confirming channel. It is safe for concurrent use.
type Channel struct {
	conn    *amqp.Connection
	channel *amqp.Channel
}

// Dial connects.
func Dial(url string) (*Channel, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, fmt.Errorf("connect a peer: %w", err)
	}
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Channel{conn, channel}, nil
}

// Publish sends a mandatory message and does not wait for its confirm.
func (c *Channel) Publish(m amqp.Publishing) (*amqp.DeferredConfirmation, error) {
	return c.channel.PublishWithDeferredConfirm(workload.Exchange, m.Type, true, false, m)
}

// Close disconnects.
func (c *Channel) Close() { _ = c.conn.Close() }

// OneByOne publishes each message once the one before it is confirmed.
func (c *Channel) OneByOne(messages []amqp.Publishing) error {
	for _, m := range messages {
		confirm, err := c.Publish(m)
		if err != nil {
			return err
		}
		if !confirm.Wait() {
			return errNotConfirmed
		}
	}
	return nil
}

// Follow publishes events as they come, and returns when the channel is closed and all are confirmed.
func (c *Channel) Follow(events <-chan workload.Event) error {
	var confirms []*amqp.DeferredConfirmation
	for e := range events {
		confirm, err := c.Publish(e.Message(int64(len(confirms)+1), ""))
		if err != nil {
			return err
		}
		confirms = append(confirms, confirm)
	}
	return awaitAll(confirms)
}

func awaitAll(confirms []*amqp.DeferredConfirmation) error {
	for _, confirm := range confirms {
		if !confirm.Wait() {
			return errNotConfirmed
		}
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/chaos/check"
)

// Every event ends in one quorum queue. A few go by way of the side exchange, which has no bindings and
// hands them to the main one as its alternate. Binding the full queue to it, or deleting it, refuses those
// events while their successors on the same key could still pass. Each change is one step, so no event is
// ever unrouted, which would excuse it from the order.
const (
	mainExchange = "events"
	sideExchange = "side"
	mainQueue    = "everything"
	fullQueue    = "full"
)

// broker is a URL that leads straight to RabbitMQ, through no proxy.
type broker string

func (b broker) do(work func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(string(b))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return work(channel)
}

func declareTopology(ch *amqp.Channel) error {
	_, mainErr := ch.QueueDeclare(mainQueue, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	_, fullErr := ch.QueueDeclare(fullQueue, true, false, false, false,
		amqp.Table{"x-queue-type": "classic", "x-max-length": 0, "x-overflow": "reject-publish"})
	return errors.Join(mainErr, fullErr,
		ch.ExchangeDeclare(mainExchange, amqp.ExchangeTopic, true, false, false, false, nil),
		ch.QueueBind(mainQueue, "#", mainExchange, false, nil),
		declareSide(ch))
}

func declareSide(ch *amqp.Channel) error {
	return ch.ExchangeDeclare(sideExchange, amqp.ExchangeFanout, true, false, false, false,
		amqp.Table{"alternate-exchange": mainExchange})
}

func deleteSide(ch *amqp.Channel) error { return ch.ExchangeDelete(sideExchange, false, false) }
func bindFull(ch *amqp.Channel) error   { return ch.QueueBind(fullQueue, "", sideExchange, false, nil) }
func unbindFull(ch *amqp.Channel) error { return ch.QueueUnbind(fullQueue, "", sideExchange, nil) }

func depth(ch *amqp.Channel) (int, error) {
	queue, err := ch.QueueDeclarePassive(mainQueue, true, false, false, false, nil)
	return queue.Messages, err
}

// consume reads the whole queue, once the faults are over and the relays have stopped. With one consumer,
// one connection and no redelivery, what it sees is the order in which the broker took the messages.
func (b broker) consume(ctx context.Context) (got []check.Delivery, err error) {
	err = b.do(func(ch *amqp.Channel) error {
		count, err := depth(ch)
		if err != nil {
			return err
		}
		deliveries, err := ch.ConsumeWithContext(ctx, mainQueue, "", true, false, false, false, nil)
		if err != nil {
			return err
		}
		for range count {
			select {
			case d, open := <-deliveries:
				if !open || d.Redelivered {
					return errors.New("the consumer was interrupted, so the order cannot be judged")
				}
				got = append(got, check.Delivery{ID: d.MessageId, Sum: check.Sum(d.Body)})
			case <-time.After(patience):
				return fmt.Errorf("the queue gave %d of its %d messages", len(got), count)
			}
		}
		return nil
	})
	return got, err
}

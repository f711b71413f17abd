package inbox

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/publisher"
)

// consume handles the deliveries of one connection. It returns only when every worker has, so the next
// connection's redeliveries never overtake a message that is still being handled.
func (c *Consumer) consume(ctx context.Context, broker *publisher.Broker, subscribed func()) error {
	// A consumer that can handle nothing must take nothing: each time it gave its prefetch back would count
	// towards those messages' delivery limit.
	if _, err := c.DB.Exec(ctx, `SELECT inbox.clean_up(0)`); err != nil {
		return c.diagnose(err)
	}
	conn, err := broker.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// The client library's calls take no context; closing the connection is what interrupts them.
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })
	channel, deliveries, err := c.subscribe(conn)
	keepOpen()
	if err != nil {
		return err
	}
	subscribed()

	group, ctx := errgroup.WithContext(ctx)
	lanes := make([]chan *amqp.Delivery, c.Workers)
	for i := range lanes {
		// With room for the whole prefetch, a slow key never keeps deliveries from other lanes.
		lanes[i] = make(chan *amqp.Delivery, c.Prefetch)
		group.Go(func() error { return c.work(ctx, lanes[i]) })
	}
	group.Go(func() error { return dispatch(ctx, deliveries, lanes) })
	err = group.Wait()
	closeChannel(conn, channel)
	return err
}

func (c *Consumer) subscribe(conn *publisher.Conn) (*amqp.Channel, <-chan amqp.Delivery, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, nil, err
	}
	if err := channel.Qos(c.Prefetch, 0, false); err != nil {
		return nil, nil, err
	}
	deliveries, err := channel.Consume(c.Queue, "", false, false, false, false, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; is the queue in a topology file that a relay has applied?", err)
	}
	return channel, deliveries, nil
}

// closeChannel makes the broker take in the last acknowledgements, which closing the connection alone
// may drop.
func closeChannel(conn *publisher.Conn, channel *amqp.Channel) {
	giveUp := time.AfterFunc(time.Second, func() { _ = conn.Close() })
	defer giveUp.Stop()
	_ = channel.Close() // A lost acknowledgement costs a duplicate, which the inbox skips.
}

// dispatch gives each key to one lane, and spreads messages without a key over all of them.
func dispatch(ctx context.Context, deliveries <-chan amqp.Delivery, lanes []chan *amqp.Delivery) error {
	seed := maphash.MakeSeed()
	for {
		select {
		case <-ctx.Done():
			return nil
		case d, open := <-deliveries:
			if !open {
				return errors.New("the connection was lost or the queue was deleted")
			}
			lane := d.DeliveryTag
			if key := headers(d.Headers).Get(keyHeader); key != "" {
				lane = maphash.String(seed, key)
			}
			select {
			case <-ctx.Done():
			case lanes[lane%uint64(len(lanes))] <- &d:
			}
		}
	}
}

func (c *Consumer) work(ctx context.Context, lane <-chan *amqp.Delivery) error {
	// Handlers outlive ctx by the shutdown timeout.
	handlerCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		sleep(handlerCtx, c.ShutdownTimeout)
		cancel()
	})()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case d := <-lane:
			if err := c.settle(ctx, handlerCtx, d); err != nil {
				return err
			}
		}
	}
	return nil
}

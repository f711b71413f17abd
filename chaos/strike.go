package main

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

// strike waits until events are flowing, since a fault in a stalled system proves little, and then
// runs a burst to its end.
func (w *world) strike(ctx context.Context, b burst) error {
	if err := w.awaitFlow(ctx); err != nil {
		return errors.Join(err, w.checkAlive())
	}
	sleep(ctx, b.calm)
	active, err := w.activeNode(ctx)
	if err = errors.Join(err, w.checkAlive()); err != nil {
		return err
	}
	var group errgroup.Group
	for _, f := range b.faults {
		group.Go(func() error {
			sleep(ctx, f.delay)
			return f.strike(blow{w, w.nodes[(active+f.victim)%relays], func() { sleep(ctx, f.hold) }}, ctx)
		})
	}
	return group.Wait()
}

func (w *world) checkAlive() (err error) {
	for _, n := range w.nodes {
		err = errors.Join(err, n.checkAlive())
	}
	return err
}

// awaitFlow returns when the queue has grown.
func (w *world) awaitFlow(ctx context.Context) error {
	// A broker that has just started may not yet know its queue, and then closes the channel.
	err := await(ctx, "the queue to be back", func() (bool, error) {
		return true, w.broker.do(func(ch *amqp.Channel) error {
			_, err := depth(ch)
			return err
		})
	})
	if err != nil {
		return err
	}
	return w.broker.do(func(ch *amqp.Channel) error {
		before := 0
		return await(ctx, "delivery to resume", func() (bool, error) {
			now, err := depth(ch)
			grown := before > 0 && now > before
			before = now
			return grown, err
		})
	})
}

var lastNumber = regexp.MustCompile(`(\d+)\D*$`)

// activeNode finds the relay that holds the lease, by the process id at the end of the holder's name.
func (w *world) activeNode(ctx context.Context) (active int, err error) {
	err = w.withDatabase(ctx, func(conn *pgx.Conn) error {
		return await(ctx, "a running relay to hold the lease", func() (bool, error) {
			var holder string
			err := conn.QueryRow(ctx, `SELECT holder FROM outbox.lease WHERE expires_at > now()`).Scan(&holder)
			pid := lastNumber.FindStringSubmatch(holder)
			active = slices.IndexFunc(w.nodes, func(n *node) bool { return pid != nil && pid[1] == strconv.Itoa(n.relay.PID()) })
			return active >= 0, err
		})
	})
	return active, err
}

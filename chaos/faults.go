package main

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/internal/testenv"
)

// part is what a fault strikes. Those before postgresServer belong to one relay.
type part int

const (
	relayProcess part = iota
	databaseLink
	brokerLink
	postgresServer
	brokerServer
)

// blow is a fault in progress.
type blow struct {
	*world
	victim *node
	// hold waits for as long as the fault is to last.
	hold func()
}

// kind is a way to fail. Its strike returns once the fault is mended.
type kind struct {
	name    string
	part    part
	weight  int
	longest time.Duration
	strike  func(blow, context.Context) error
}

// The longest freezes and silences outlast the lease, so that the victim comes back to find a successor.
var kinds = []*kind{
	{"kill -9 of a relay", relayProcess, 10, time.Second, blow.killRelay},
	{"SIGTERM to a relay", relayProcess, 14, time.Second / 2, blow.stopRelay},
	{"frozen relay", relayProcess, 9, 5 * time.Second, blow.freezeRelay},
	{"cut database connections", databaseLink, 16, time.Second / 3, cut(databaseLink)},
	{"silent database connections", databaseLink, 6, 5 * time.Second, silence(databaseLink)},
	{"cut broker connections", brokerLink, 16, time.Second / 3, cut(brokerLink)},
	{"silent broker connections", brokerLink, 6, 4 * time.Second, silence(brokerLink)},
	{"kill -9 of PostgreSQL", postgresServer, 5, time.Second / 2, blow.killPostgres},
	{"kill -9 of RabbitMQ", brokerServer, 3, time.Second / 2, blow.killBroker},
	{"full queue", brokerServer, 7, 2 * time.Second, refuse(bindFull, unbindFull)},
	{"missing exchange", brokerServer, 7, 2 * time.Second, refuse(deleteSide, declareSide)},
}

func (b blow) killRelay(context.Context) error {
	b.victim.relay.Kill()
	b.hold()
	return b.victim.start()
}

func (b blow) stopRelay(ctx context.Context) error {
	if err := b.victim.stop(ctx); err != nil {
		return err
	}
	b.hold()
	return b.victim.start()
}

func (b blow) freezeRelay(context.Context) error {
	b.victim.relay.Freeze()
	b.hold()
	b.victim.relay.Thaw()
	return nil
}

// cut keeps back first the replies and then the requests too, so that the connections die with work that
// was done and never reported, and with work that never arrived.
func cut(link part) func(blow, context.Context) error {
	return func(b blow, _ context.Context) error {
		proxy := b.victim.proxy(link)
		proxy.HoldReplies()
		b.hold()
		proxy.Silence()
		b.hold()
		proxy.Cut()
		proxy.Restore()
		return nil
	}
}

// silence ends like a partition: what was sent meanwhile arrives late, perhaps after a successor's work.
func silence(link part) func(blow, context.Context) error {
	return func(b blow, _ context.Context) error {
		proxy := b.victim.proxy(link)
		proxy.Silence()
		b.hold()
		proxy.Restore()
		return nil
	}
}

func (n *node) proxy(link part) *testenv.Proxy {
	if link == databaseLink {
		return n.toDatabase
	}
	return n.toBroker
}

func (b blow) killPostgres(ctx context.Context) error {
	b.postgres.Kill()
	b.hold()
	return b.postgres.Start(ctx)
}

func (b blow) killBroker(ctx context.Context) error {
	err := await(ctx, "the broker to save its new queue", func() (bool, error) { return b.rabbit.QueueSaved("/", mainQueue) })
	if err != nil {
		return err
	}
	b.rabbit.Kill()
	b.hold()
	return b.rabbit.Start(ctx)
}

func refuse(spoil, mend func(*amqp.Channel) error) func(blow, context.Context) error {
	return func(b blow, _ context.Context) error {
		return b.broker.do(func(ch *amqp.Channel) error {
			err := spoil(ch)
			b.hold()
			return errors.Join(err, mend(ch))
		})
	}
}

// Package retry moves rejected messages to their delay queue, or to the DLQ when their retries are used
// up. The broker can delay a message, but it cannot count its tries.
package retry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/shovel"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

const (
	// grace is how long a stop waits for the confirms that are under way.
	grace = 2 * time.Second
	// reapplyEvery is how soon a clash that someone has mended is noticed.
	reapplyEvery = 10 * time.Second
	// window is how many messages the lines hold between them, which bounds memory. The broker itself
	// dead-letters no more than this at a time.
	window = 32
	// minPrefetch keeps a line moving when many share the window.
	minPrefetch = 4
)

// Mover keeps a topology declared and serves its retries. Any number of them may serve one topology.
type Mover struct {
	broker *publisher.Broker
	keeper *topology.Keeper
	log    *zap.Logger
	outage atomic.Pointer[error]
}

// New does not connect.
func New(broker *publisher.Broker, keeper *topology.Keeper, log *zap.Logger) *Mover {
	m := &Mover{broker: broker, keeper: keeper, log: log}
	m.outage.Store(new(errors.New("not yet connected to RabbitMQ")))
	return m
}

// Err is nil while the mover is connected, and otherwise says why it is not.
func (m *Mover) Err() error {
	if err := m.outage.Load(); err != nil {
		return *err
	}
	return nil
}

// Run works until ctx ends, and reconnects for as long as that takes.
func (m *Mover) Run(ctx context.Context) {
	persist(ctx, m.log, "retries wait for RabbitMQ", func(working func()) error {
		err := m.connect(ctx, working)
		m.outage.Store(&err)
		return err
	})
}

// connect serves until a connection is lost. Deliveries come on a connection of their own, because the
// broker stops reading from one that publishes during an alarm, acknowledgements included.
func (m *Mover) connect(ctx context.Context, working func()) error {
	conn, err := m.broker.Dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	lost := conn.NotifyClose(make(chan *amqp.Error, 1))
	sender, err := shovel.Open(ctx, m.broker)
	if err != nil {
		return err
	}
	defer sender.Close()
	queues, err := m.prepare(ctx)
	if err != nil {
		return err
	}
	m.outage.Store(nil)
	working()

	ctx, cancel := context.WithCancel(ctx)
	defer shovel.AfterGrace(ctx, grace, func() {
		sender.Close()
		_ = conn.Close()
	})()
	var lines sync.WaitGroup
	defer lines.Wait()
	defer cancel()
	for _, queue := range queues {
		l := &line{
			queue: queue, prefetch: max(minPrefetch, window/len(queues)),
			conn: conn, sender: sender, keeper: m.keeper, log: m.log.With(zap.String("queue", queue.Name)),
		}
		lines.Go(func() { l.run(ctx) })
	}
	return m.watch(ctx, lost, sender)
}

// prepare applies the topology and returns the work queues to serve. Those include any that once had a
// retry list, whose last rejections would otherwise wait for ever.
func (m *Mover) prepare(ctx context.Context) ([]topology.Queue, error) {
	if err := m.keeper.Prepare(ctx); err != nil {
		return nil, err
	}
	return m.keeper.Plan().Retrying(ctx, m.broker)
}

func (m *Mover) watch(ctx context.Context, lost <-chan *amqp.Error, sender *shovel.Sender) error {
	reapply := time.NewTicker(reapplyEvery)
	defer reapply.Stop()
	for {
		select {
		case <-reapply.C:
			if len(m.keeper.Problems()) == 0 {
				continue
			}
			if err := m.keeper.Prepare(ctx); err != nil {
				return err
			}
		case cause := <-lost:
			return fmt.Errorf("the connection to RabbitMQ was lost: %v", cause) //nolint:errorlint // It can be a nil pointer.
		case <-sender.Done():
			return sender.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

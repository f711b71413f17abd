package dlq

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/internal/shovel"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

const (
	firstPage = 16
	maxPage   = 2000 // a quorum queue's own default prefetch
	pageBytes = 8 << 20
	// grace is how long the broker gets, after a cancellation, to settle what is under way.
	grace = 3 * time.Second
	// patience is how long a page waits for a message before it asks whether any is left.
	patience = 500 * time.Millisecond
)

// reader goes once through the messages that a DLQ held when it was opened, so that one which dies again
// meanwhile is not met twice. What it does not acknowledge goes back to the queue, however it ends.
//
// AMQP cannot browse, and a consumer stalls once it holds its prefetch. So each page is a consumer of its
// own, cancelled when it has had its prefetch; its deliveries stay with the channel.
type reader struct {
	conn   *publisher.Conn
	ch     *amqp.Channel
	ledger *shovel.Ledger
	name   string
	closes <-chan *amqp.Error
	stop   func()

	total, read int
	size        int // of the next page
	pages       int
	kept        []uint64
}

func openReader(ctx context.Context, broker *publisher.Broker, queue string) (*reader, error) {
	r := &reader{name: topology.DLQ(queue), size: firstPage}
	if len(r.name) > 255 {
		return nil, &NotFoundError{queue}
	}
	var err error
	if r.conn, err = broker.Dial(ctx); err != nil {
		return nil, err
	}
	r.stop = shovel.AfterGrace(ctx, grace, func() { _ = r.conn.Close() })
	if r.ch, err = r.conn.Channel(); err == nil {
		r.ledger, r.closes = shovel.NewLedger(r.ch), r.ch.NotifyClose(make(chan *amqp.Error, 1))
		r.total, err = r.ready()
	}
	if err != nil {
		r.close()
		if answer, ok := errors.AsType[*amqp.Error](err); ok && answer.Code == amqp.NotFound {
			return nil, &NotFoundError{queue}
		}
		return nil, fmt.Errorf("open %q: %w", r.name, err)
	}
	return r, nil
}

func (r *reader) ready() (int, error) {
	q, err := r.ch.QueueDeclarePassive(r.name, true, false, false, false, nil)
	return q.Messages, err
}

// next returns up to most deliveries, and none at the end.
func (r *reader) next(ctx context.Context, most int) ([]amqp.Delivery, error) {
	want := min(most, r.size, r.total-r.read)
	if want <= 0 {
		return nil, nil
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	page, err := r.fetch(want)
	if unreadable(err) {
		return nil, fmt.Errorf("read %q: a message's headers are nested too deeply, too many, or larger than frame_max; take it out in RabbitMQ's management UI", r.name)
	}
	if err != nil {
		return nil, fmt.Errorf("read %q: %w", r.name, err)
	}
	r.read += len(page)
	return page, nil
}

// unreadable reports whether the client library closed the connection over a frame that it would not parse.
// It passes the cause on only as text.
func unreadable(err error) bool {
	answer, ok := errors.AsType[*amqp.Error](err)
	return ok && (strings.Contains(answer.Reason, amqp.ErrFrameTooLarge.Reason) || strings.Contains(answer.Reason, amqp.ErrSyntax.Reason))
}

func (r *reader) fetch(want int) ([]amqp.Delivery, error) {
	r.pages++
	consumer := "dlq-page-" + strconv.Itoa(r.pages)
	if err := r.ch.Qos(want, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := r.ch.Consume(r.name, consumer, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	page, bytes := make([]amqp.Delivery, 0, want), 0
	// A prefetch counts messages, not bytes. When they suddenly grow, the rest of the page is put back.
	var excess []uint64
	err = r.receive(deliveries, want, func(d amqp.Delivery) {
		if bytes > 2*pageBytes {
			excess = append(excess, d.DeliveryTag)
			return
		}
		page, bytes = append(page, d), bytes+weight(&d)
	})
	if err == nil {
		err = r.ch.Cancel(consumer, false)
	}
	if err != nil {
		return nil, err
	}
	for d := range deliveries { // These came between giving up and the cancel. The library closes the channel.
		excess = append(excess, d.DeliveryTag)
	}
	r.size = max(1, min(maxPage, 4*r.size, pageBytes*len(page)/max(1, bytes)))
	return page, r.ledger.Requeue(excess)
}

// weight is roughly the memory that a delivery takes.
func weight(d *amqp.Delivery) int { return 1024 + len(d.Body) + 128*len(d.Headers) }

// receive ends early if someone else has emptied the queue.
func (r *reader) receive(deliveries <-chan amqp.Delivery, want int, take func(amqp.Delivery)) error {
	ticker := time.NewTicker(patience)
	defer ticker.Stop()
	for quiet := 0; want > 0; {
		select {
		case d, open := <-deliveries:
			if !open {
				return r.whyEnded()
			}
			take(d)
			want, quiet = want-1, 0
		case <-ticker.C:
			// Messages on their way here are not ready either, so an empty queue is no proof at first.
			if quiet++; quiet < 6 {
				continue
			}
			if ready, err := r.ready(); err != nil || ready == 0 {
				return err
			}
		}
	}
	return nil
}

// whyEnded explains the end of a subscription. The library reports a close before it ends any.
func (r *reader) whyEnded() error {
	select {
	case cause := <-r.closes:
		if cause != nil {
			return cause
		}
		return amqp.ErrClosed
	default:
		return errors.New("the queue was deleted")
	}
}

// keep holds a delivery until close, so that it is not read again.
func (r *reader) keep(tag uint64) { r.kept = append(r.kept, tag) }

// close puts back what was kept, and waits a little for the queue to count it again, so that whoever looks
// next sees it. Errors do not matter: the broker requeues whatever a closed connection held.
func (r *reader) close() {
	defer r.stop()
	defer func() { _ = r.conn.Close() }()
	if len(r.kept) == 0 {
		return
	}
	before, err := r.ready()
	if err != nil || r.ledger.Requeue(r.kept) != nil {
		return
	}
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if ready, err := r.ready(); err != nil || ready >= before+len(r.kept) {
			return
		}
	}
}

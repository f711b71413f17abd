package peer

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

const (
	windowMessages = 2000
	windowBytes    = 64 << 20
)

// Plan is messages in memory, ready for a publisher that has no database. It follows the relay's ordering
// rule: a message waits for the confirm of the one before it on its key.
type Plan struct {
	messages []amqp.Publishing
	first    []int // the messages that wait for none
	next     []int // for each message, the one that waits for it, or 0
	window   int
}

// NewPlan does all the work that can be done before the clock starts.
func NewPlan(messages []amqp.Publishing) *Plan {
	p := &Plan{messages: messages, next: make([]int, len(messages))}
	last, bytes := map[string]int{}, 0
	for n, m := range messages {
		bytes += len(m.Body)
		key, keyed := m.Headers["outbox-key"].(string)
		if before, ok := last[key]; keyed && ok {
			p.next[before] = n
		} else {
			p.first = append(p.first, n)
		}
		last[key] = n
	}
	p.window = min(windowMessages, windowBytes*len(messages)/bytes)
	return p
}

type unconfirmed struct {
	n       int
	confirm *amqp.DeferredConfirmation
}

// Bare publishes the plan with a sliding window, and returns at the last confirm.
func (c *Channel) Bare(ctx context.Context, p *Plan) error {
	ready := make(chan int, len(p.messages))
	for _, n := range p.first {
		ready <- n
	}
	window := make(chan unconfirmed, p.window)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.settle(window, ready) })
	group.Go(func() error {
		defer close(window)
		for n := range ready {
			confirm, err := c.Publish(p.messages[n])
			if err != nil {
				return err
			}
			select {
			case window <- unconfirmed{n, confirm}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return group.Wait()
}

// settle awaits confirms, and makes ready the messages that waited for them.
func (p *Plan) settle(window <-chan unconfirmed, ready chan<- int) error {
	defer close(ready)
	for range p.messages {
		sent, ok := <-window
		if !ok || !sent.confirm.Wait() {
			return errNotConfirmed
		}
		if next := p.next[sent.n]; next != 0 {
			ready <- next
		}
	}
	return nil
}

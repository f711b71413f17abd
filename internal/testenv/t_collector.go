package testenv

import (
	"slices"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

// Collector keeps every message of a queue, in order of arrival. It does not reconnect: after
// killing a broker, collect from the queue anew.
type Collector struct {
	mu       sync.Mutex
	messages []amqp.Delivery
	ids      map[string]bool
}

// Subscribe binds a new classic queue to a topic exchange, which it declares, and collects from it.
func (v *Vhost) Subscribe(t testing.TB, exchange, pattern string) *Collector {
	t.Helper()
	queue := UniqueName("queue")
	v.DeclareQueue(t, queue, nil)
	v.Bind(t, queue, exchange, pattern)
	return v.Collect(t, queue)
}

// Collect consumes an existing queue, with automatic acks, until the vhost's test ends.
func (v *Vhost) Collect(t testing.TB, queue string) *Collector {
	t.Helper()
	deliveries, err := v.Channel(t).Consume(queue, "", true, false, false, false, nil)
	require.NoError(t, err)
	c := &Collector{ids: map[string]bool{}}
	v.consumers.Go(func() {
		for delivery := range deliveries {
			c.mu.Lock()
			c.messages = append(c.messages, delivery)
			c.ids[delivery.MessageId] = true
			c.mu.Unlock()
		}
	})
	return c
}

// Messages returns what has arrived so far, duplicates included.
func (c *Collector) Messages() []amqp.Delivery {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.messages)
}

// Len returns how many messages have arrived, duplicates included.
func (c *Collector) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.messages)
}

// Has reports whether a message with this id has arrived.
func (c *Collector) Has(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ids[id]
}

// Wait returns all messages once there are at least n.
func (c *Collector) Wait(t testing.TB, n int) []amqp.Delivery {
	t.Helper()
	if !poll(Patience, func() bool { return c.Len() >= n }) {
		t.Fatalf("waited %s for %d messages, and got %d", Patience, n, c.Len())
	}
	return c.Messages()
}

// WaitFor returns all messages once each of ids has arrived.
func (c *Collector) WaitFor(t testing.TB, ids ...string) []amqp.Delivery {
	t.Helper()
	missing := slices.Clone(ids)
	if !poll(Patience, func() bool { missing = slices.DeleteFunc(missing, c.Has); return len(missing) == 0 }) {
		t.Fatalf("waited %s, and %d of %d messages are missing, the first being %s", Patience, len(missing), len(ids), missing[0])
	}
	return c.Messages()
}

package testenv

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

// Vhost is a virtual host that belongs to one test.
type Vhost struct {
	Name string
	// URL connects as the administrator.
	URL    string
	Broker RabbitMQAdmin

	mu        sync.Mutex
	conn      *amqp.Connection
	consumers sync.WaitGroup
}

// NewVhost creates an empty vhost on the shared broker, and deletes it when the test ends.
func NewVhost(t testing.TB) *Vhost {
	t.Helper()
	broker, err := SharedRabbitMQ()
	require.NoError(t, err)
	name := UniqueName("test")
	cleanup(t, func(ctx context.Context) error { return broker.DeleteVhost(ctx, name) })
	return newVhost(t, broker, name)
}

// NewVhost creates an empty vhost on a private broker. It lasts as long as the broker.
func (r *RabbitMQ) NewVhost(t testing.TB) *Vhost {
	t.Helper()
	return newVhost(t, r.RabbitMQAdmin, UniqueName("test"))
}

func newVhost(t testing.TB, broker RabbitMQAdmin, name string) *Vhost {
	t.Helper()
	url, err := broker.CreateVhost(t.Context(), name)
	require.NoError(t, err)
	return openVhost(t, broker, name, url)
}

// On returns the same vhost through another node of its cluster.
func (v *Vhost) On(t testing.TB, node *RabbitMQ) *Vhost {
	return openVhost(t, node.RabbitMQAdmin, v.Name, withPath(node.URL, v.Name))
}

func openVhost(t testing.TB, broker RabbitMQAdmin, name, url string) *Vhost {
	v := &Vhost{Name: name, URL: url, Broker: broker}
	t.Cleanup(func() {
		if v.conn != nil {
			_ = v.conn.CloseDeadline(time.Now().Add(5 * time.Second)) // The test may have killed the broker.
			v.consumers.Wait()
		}
	})
	return v
}

// Channel opens a channel, on a connection that is dialled again if it was lost.
func (v *Vhost) Channel(t testing.TB) *amqp.Channel {
	t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.conn == nil || v.conn.IsClosed() {
		conn, err := amqp.Dial(v.URL)
		require.NoError(t, err)
		v.conn = conn
	}
	channel, err := v.conn.Channel()
	require.NoError(t, err)
	return channel
}

// DeclareQueue declares a durable queue. It is classic unless args say otherwise.
func (v *Vhost) DeclareQueue(t testing.TB, queue string, args amqp.Table) {
	t.Helper()
	channel := v.Channel(t)
	defer channel.Close()
	_, err := channel.QueueDeclare(queue, true, false, false, false, args)
	require.NoError(t, err)
}

// Bind declares a durable topic exchange and binds a queue to it.
func (v *Vhost) Bind(t testing.TB, queue, exchange, pattern string) {
	t.Helper()
	channel := v.Channel(t)
	defer channel.Close()
	require.NoError(t, channel.ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, nil))
	require.NoError(t, channel.QueueBind(queue, pattern, exchange, false, nil))
}

// Depth returns the number of messages that are ready in a queue.
func (v *Vhost) Depth(t testing.TB, queue string) int {
	t.Helper()
	channel := v.Channel(t)
	defer channel.Close()
	state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	require.NoError(t, err)
	return state.Messages
}

// NewUser creates a user with permissions in this vhost alone. It returns its name, and the vhost's URL for it.
func (v *Vhost) NewUser(t testing.TB, permissions Permissions) (name, url string) {
	t.Helper()
	name, password := UniqueName("user"), rand.Text()
	user := map[string]string{"password": password, "tags": ""}
	require.NoError(t, v.Broker.API(t.Context(), http.MethodPut, "users/"+name, user, nil))
	cleanup(t, func(ctx context.Context) error { return v.Broker.API(ctx, http.MethodDelete, "users/"+name, nil, nil) })
	v.Permit(t, name, permissions)
	return name, WithUser(v.URL, name, password)
}

// Permit replaces a user's permissions in this vhost.
func (v *Vhost) Permit(t testing.TB, user string, permissions Permissions) {
	t.Helper()
	require.NoError(t, v.Broker.API(t.Context(), http.MethodPut, "permissions/"+v.Name+"/"+user, permissions, nil))
}

// WaitQueueSaved waits until QueueSaved is true.
func (r *RabbitMQ) WaitQueueSaved(t testing.TB, vhost *Vhost, queue string) {
	t.Helper()
	Eventually(t, "the broker to save the queue", func() bool {
		saved, err := r.QueueSaved(vhost.Name, queue)
		require.NoError(t, err)
		return saved
	})
}

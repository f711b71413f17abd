// Package topology reads the topology file, expands it into the objects that RabbitMQ needs, and
// declares, exports and routes through those.
package topology

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Plan is everything to declare, the helpers for retries and dead letters included. It is not changed
// after Load or Parse returns it.
type Plan struct {
	Exchanges []Exchange
	Queues    []Queue
	Bindings  []Binding
	// Warnings are lines of the file that work, but probably not as their author meant.
	Warnings []Finding
}

// ExchangeType is one of the constants below, or a plugin's type, which starts with "x-".
type ExchangeType string

// The exchange types that every broker has.
const (
	Direct  ExchangeType = "direct"
	Fanout  ExchangeType = "fanout"
	Topic   ExchangeType = "topic"
	Headers ExchangeType = "headers"
)

// Exchange is a durable exchange.
type Exchange struct {
	Name      string
	Type      ExchangeType
	Internal  bool
	Arguments amqp.Table
	// External means that someone else declares it.
	External bool
	// Implicit marks RELAY_EXCHANGE when the file has no entry for it. Whatever already has that name will do.
	Implicit bool
	// Owner is the work queue that a helper serves, and otherwise empty.
	Owner string
}

// QueueType is a value of the x-queue-type argument.
type QueueType string

// The queue types.
const (
	Quorum  QueueType = "quorum"
	Classic QueueType = "classic"
	Stream  QueueType = "stream"
)

// Role is what a queue is for.
type Role string

// The roles, in the order in which a failing message meets them.
const (
	RoleWork     Role = "work"
	RoleRejected Role = "rejected"
	RoleDelay    Role = "delay"
	RoleDead     Role = "dead"
)

// Queue is a durable queue.
type Queue struct {
	Name      string
	Type      QueueType
	Role      Role
	Arguments amqp.Table
	// External means that someone else declares it.
	External bool
	// Owner is the work queue that a helper serves, and otherwise empty.
	Owner string
	// Retry is a work queue's delays.
	Retry []time.Duration
}

// HasDLQ reports whether q is a work queue that the plan gives a dead-letter queue.
func (q Queue) HasDLQ() bool {
	return q.Role == RoleWork && q.Type != Stream && !q.External
}

// DestinationType is what a binding leads to.
type DestinationType string

// The destination types.
const (
	ToQueue    DestinationType = "queue"
	ToExchange DestinationType = "exchange"
)

// Binding leads from an exchange to a queue or another exchange.
type Binding struct {
	Source          string
	Destination     string
	DestinationType DestinationType
	RoutingKey      string
	// Arguments holds the headers to match, and x-match, when Source is a headers exchange.
	Arguments amqp.Table
	// Owner is the work queue that a helper serves, and otherwise empty.
	Owner string
}

// WithDLQ returns the work queues that have a dead-letter queue.
func (p *Plan) WithDLQ() []Queue {
	var queues []Queue
	for _, q := range p.Queues {
		if q.HasDLQ() {
			queues = append(queues, q)
		}
	}
	return queues
}

// builtin is the exchanges that every vhost has.
var builtin = map[string]ExchangeType{
	"amq.direct": Direct, "amq.fanout": Fanout, "amq.topic": Topic, "amq.headers": Headers, "amq.match": Headers,
}

// exchangesByName includes the built-in ones.
func (p *Plan) exchangesByName() map[string]Exchange {
	exchanges := make(map[string]Exchange, len(builtin)+len(p.Exchanges))
	for _, e := range p.Exchanges {
		exchanges[e.Name] = e
	}
	for name, kind := range builtin {
		exchanges[name] = Exchange{Name: name, Type: kind, External: true}
	}
	return exchanges
}

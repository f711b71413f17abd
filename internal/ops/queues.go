package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

// Picture is the topology as its author thinks of it, with each queue's helpers folded into the queue.
type Picture struct {
	Exchanges []Exchange `json:"exchanges"`
	Bindings  []Binding  `json:"bindings"`
	Queues    []Queue    `json:"queues"`
	// Problems is what the broker refused to declare.
	Problems []topology.Problem `json:"problems"`
}

// Exchange is one that events are published or routed to.
type Exchange struct {
	Name string                `json:"name"`
	Type topology.ExchangeType `json:"type"`
}

// Binding leads from an exchange to a queue or another exchange.
type Binding struct {
	From       string `json:"from"`
	To         string `json:"to"`
	ToExchange bool   `json:"to_exchange,omitempty"`
	// Pattern is the routing key, or the headers to match.
	Pattern string `json:"pattern,omitempty"`
}

// Queue is a work queue. Here and in its stages, Messages is nil when the queue is missing or cannot be read.
type Queue struct {
	Name      string             `json:"name"`
	Type      topology.QueueType `json:"type"`
	Messages  *int               `json:"messages"`
	Consumers int                `json:"consumers"`
	Retry     *Stage             `json:"retry"`
	DLQ       *Stage             `json:"dlq"`
}

// Stage is where a queue's rejected messages are: all of its retry delays together, or its DLQ.
type Stage struct {
	Name     string   `json:"name,omitempty"`
	Delays   []string `json:"delays,omitempty"`
	Messages *int     `json:"messages"`
}

// Public returns a copy with nothing but names and counts.
func (p Picture) Public() Picture {
	p.Problems = make([]topology.Problem, len(p.Problems))
	p.Bindings = slices.Clone(p.Bindings)
	for i := range p.Bindings {
		p.Bindings[i].Pattern = ""
	}
	return p
}

// Queues watches a plan's queues. Beside an error, Read still gives the picture, without depths.
type Queues struct {
	*Gauge[Picture]
	broker *publisher.Broker
	plan   *topology.Plan
}

// NewQueues does not connect.
func NewQueues(broker *publisher.Broker, keeper *topology.Keeper) *Queues {
	plan := keeper.Plan()
	return &Queues{broker: broker, plan: plan, Gauge: NewGauge(func(ctx context.Context) (Picture, error) {
		depths, err := topology.Depths(ctx, broker, plan.QueueNames()...)
		picture := draw(plan, depths)
		picture.Problems = keeper.Problems()
		return picture, err
	})}
}

// Redrive moves all of a queue's dead letters back to it, and returns how many, even beside an error.
func (q *Queues) Redrive(ctx context.Context, queue string) (int, error) {
	if !slices.ContainsFunc(q.plan.WithDLQ(), func(known topology.Queue) bool { return known.Name == queue }) {
		return 0, badRequest("the topology file has no queue %q with a DLQ; `relay dlq redrive` takes any queue", queue)
	}
	defer q.Expire()
	result, err := dlq.Redrive(ctx, q.broker, queue, dlq.RedriveOptions{})
	return result.Moved, err
}

func draw(plan *topology.Plan, depths map[string]topology.Depth) Picture {
	p := Picture{Exchanges: []Exchange{}, Bindings: []Binding{}, Queues: []Queue{}}
	for _, e := range plan.Exchanges {
		if e.Owner == "" {
			p.Exchanges = append(p.Exchanges, Exchange{Name: e.Name, Type: e.Type})
		}
	}
	for _, b := range plan.Bindings {
		if b.Owner == "" {
			p.bind(b)
		}
	}
	for _, q := range plan.Queues {
		if q.Role == topology.RoleWork {
			p.Queues = append(p.Queues, drawQueue(q, depths))
		}
	}
	return p
}

func (p *Picture) bind(b topology.Binding) {
	p.Bindings = append(p.Bindings, Binding{From: b.Source, To: b.Destination, ToExchange: b.DestinationType == topology.ToExchange, Pattern: pattern(b)})
	// The broker's built-in exchanges have no entry in the plan.
	if !slices.ContainsFunc(p.Exchanges, func(e Exchange) bool { return e.Name == b.Source }) {
		p.Exchanges = append(p.Exchanges, Exchange{Name: b.Source, Type: "built-in"})
	}
}

func pattern(b topology.Binding) string {
	parts := []string{b.RoutingKey}
	for _, name := range slices.Sorted(maps.Keys(b.Arguments)) {
		if name != "x-match" {
			parts = append(parts, fmt.Sprintf("%s=%v", name, b.Arguments[name]))
		}
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

func drawQueue(q topology.Queue, depths map[string]topology.Depth) Queue {
	messages := func(names ...string) *int {
		total := 0
		for _, name := range names {
			if !depths[name].Exists {
				return nil
			}
			total += depths[name].Messages
		}
		return &total
	}
	drawn := Queue{Name: q.Name, Type: q.Type, Messages: messages(q.Name), Consumers: depths[q.Name].Consumers}
	if len(q.Retry) > 0 {
		drawn.Retry = &Stage{Messages: messages(q.RetryQueues()...)}
		for _, delay := range q.Retry {
			drawn.Retry.Delays = append(drawn.Retry.Delays, topology.FormatDelay(delay))
		}
	}
	if q.HasDLQ() {
		drawn.DLQ = &Stage{Name: topology.DLQ(q.Name), Messages: messages(topology.DLQ(q.Name))}
	}
	return drawn
}

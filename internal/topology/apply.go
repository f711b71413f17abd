package topology

import (
	"context"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/publisher"
)

// Problem is one thing that the broker would not declare.
type Problem struct {
	// Object is, for example, `queue "billing"`.
	Object string `json:"object"`
	// Reason is the broker's own. For a clash it names the argument and both values.
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

// String puts the problem on one line.
func (p Problem) String() string { return fmt.Sprintf("%s: %s; %s", p.Object, p.Reason, p.Remedy) }

// Apply declares the plan. It deletes no queue, exchange or message, and is safe to repeat and to run
// concurrently. What the broker refuses is returned as problems, and the rest is still declared; a queue
// that exists with other arguments still gets its bindings. The error is for an outage.
func (p *Plan) Apply(ctx context.Context, broker *publisher.Broker) ([]Problem, error) {
	s := &session{broker: broker}
	defer s.close()
	var problems []Problem
	for _, step := range p.steps() {
		err := step.run(ctx, s)
		if r := refusal(err); r != nil {
			problems = append(problems, Problem{Object: step.object, Reason: r.Reason, Remedy: remedy(r)})
		} else if err != nil {
			return problems, fmt.Errorf("declare %s: %w", step.object, err)
		}
	}
	return problems, nil
}

// Objects describes what Apply declares, in its order.
func (p *Plan) Objects() []string {
	objects := []string{}
	for _, step := range p.steps() {
		if step.declares {
			objects = append(objects, step.object)
		}
	}
	return objects
}

type step struct {
	object   string
	declares bool
	run      func(context.Context, *session) error
}

// steps has the bindings last, and the helpers' before the file's own, so that no message enters a queue
// before its way out exists.
func (p *Plan) steps() []step {
	var steps []step
	for _, e := range p.Exchanges {
		steps = append(steps, step{fmt.Sprintf("exchange %q", e.Name), !e.External, e.declare})
	}
	for _, q := range p.Queues {
		steps = append(steps, step{fmt.Sprintf("queue %q", q.Name), !q.External, q.declare})
	}
	for _, q := range p.WithDLQ() {
		if len(q.Retry) == 0 {
			steps = append(steps, step{fmt.Sprintf("exchange %q", DLX(q.Name)), false, q.stopRetrying})
		}
	}
	for _, b := range p.Bindings {
		steps = append(steps, step{b.describe(), true, b.declare})
	}
	return steps
}

func (e Exchange) declare(ctx context.Context, s *session) error {
	find := func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(e.Name, string(e.Type), true, false, false, false, nil)
	}
	if e.External {
		return s.call(ctx, find)
	}
	if e.Implicit {
		switch err := s.call(ctx, find); {
		case refusedWith(err, amqp.AccessRefused):
			return nil // Publishing will tell whether it is there.
		case !refusedWith(err, amqp.NotFound):
			return err
		}
	}
	return s.declare(ctx, find, func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(e.Name, string(e.Type), true, false, e.Internal, false, e.Arguments)
	})
}

func (q Queue) declare(ctx context.Context, s *session) error {
	find := func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclarePassive(q.Name, true, false, false, false, nil)
		return err
	}
	if q.External {
		return s.call(ctx, find)
	}
	return s.declare(ctx, find, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(q.Name, true, false, false, false, q.Arguments)
		return err
	})
}

// declare lets a user who may not configure an object make do with one that exists.
func (s *session) declare(ctx context.Context, find, create func(*amqp.Channel) error) error {
	err := s.call(ctx, create)
	if refusedWith(err, amqp.AccessRefused) {
		if found := s.call(ctx, find); refusal(found) == nil {
			return found
		}
	}
	return err
}

func (b Binding) describe() string {
	text := fmt.Sprintf("binding from exchange %q to %s %q", b.Source, b.DestinationType, b.Destination)
	if b.RoutingKey != "" {
		text += fmt.Sprintf(" for %q", b.RoutingKey)
	}
	return text
}

func (b Binding) declare(ctx context.Context, s *session) error {
	return s.call(ctx, func(ch *amqp.Channel) error {
		if b.DestinationType == ToExchange {
			return ch.ExchangeBind(b.Destination, b.RoutingKey, b.Source, false, b.Arguments)
		}
		return ch.QueueBind(b.Destination, b.RoutingKey, b.Source, false, b.Arguments)
	})
}

// stopRetrying undoes the binding that an earlier retry list made, if there was one.
func (q Queue) stopRetrying(ctx context.Context, s *session) error {
	if retried, err := q.onceRetried(ctx, s); !retried {
		return err
	}
	return s.call(ctx, func(ch *amqp.Channel) error { return ch.QueueUnbind(Rejected(q.Name), "", DLX(q.Name), nil) })
}

func remedy(r *amqp.Error) string {
	switch {
	case r.Code == amqp.AccessRefused:
		return "grant the user that permission, or have an administrator import `relay topology export`"
	case r.Code == amqp.NotFound:
		return "have its owner declare it, or correct the name"
	case strings.Contains(r.Reason, "inequivalent arg"):
		return "it was left as it is: make the file match it, mark it external: true, or empty and delete it so that it is declared anew"
	}
	return "correct its entry in the topology file"
}

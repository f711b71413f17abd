package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/bench/peer"
	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

func (b *bench) redrive(ctx context.Context) error {
	spec := workload.Spec{Count: b.count(100_000), Keys: workload.NoKeys}
	redrive := func(ctx context.Context) (drain, error) {
		return rig.WithSite(ctx, b.rig, spec, func(s *rig.Site) (drain, error) {
			events := spec.Events()
			if err := fillDeadLetters(ctx, s, events); err != nil {
				return drain{}, err
			}
			d, err := b.timed(len(events), func() (time.Time, error) {
				err := s.Command(ctx, "dlq", "redrive", workload.Queue(0))
				return time.Now(), err
			})
			return d, errors.Join(err, s.Expect(events))
		})
	}
	results, err := alternate(ctx, b.rounds, redrive, b.relay(spec, nil))
	if err == nil {
		b.add(rateLine("Redrive "+comma(spec.Count), results[0], "the relay's drain", results[1], report.AtLeast(0.5)))
	}
	return err
}

// fillDeadLetters rejects one message, and puts the events straight into the DLQ with the headers that it got.
func fillDeadLetters(ctx context.Context, s *rig.Site, events []workload.Event) error {
	queue, dlq := workload.Queue(0), workload.Queue(0)+".dlq"
	if err := redeclareWithDLQ(ctx, s, queue); err != nil {
		return err
	}
	channel, err := peer.Dial(s.AMQPURL)
	if err != nil {
		return err
	}
	defer channel.Close()
	messages := workload.Messages(events, "")
	if err := channel.OneByOne(messages[:1]); err != nil {
		return err
	}
	victim, _, err := s.AMQP.Get(queue, false)
	if err != nil {
		return err
	}
	return errors.Join(victim.Reject(false),
		s.Consume(dlq, 1, func(dead amqp.Delivery) error {
			for _, m := range messages {
				maps.Copy(m.Headers, dead.Headers)
			}
			return nil
		}),
		s.AMQP.QueueUnbind(queue, queue, workload.Exchange, nil),
		s.AMQP.QueueBind(dlq, queue, workload.Exchange, false, nil),
		channel.Bare(ctx, peer.NewPlan(messages)))
}

func redeclareWithDLQ(ctx context.Context, s *rig.Site, queue string) error {
	dir, err := os.MkdirTemp("", "outbox-bench-")
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "topology.yaml")
	topology := "queues: [{name: " + queue + ", bindings: [{exchange: events, routing_key: " + queue + "}]}]"
	_, err = s.AMQP.QueueDelete(queue, false, false, false)
	return errors.Join(err, os.WriteFile(path, []byte(topology), 0o600),
		s.Command(ctx, "topology", "apply", "--file", path), os.RemoveAll(dir))
}

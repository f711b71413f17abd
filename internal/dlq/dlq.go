// Package dlq inspects and empties dead-letter queues. Every function takes the name of the work queue,
// and makes its own connections.
package dlq

import (
	"context"
	"fmt"
	"strings"

	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

// Summary counts the ready messages of a work queue and its helpers.
type Summary struct {
	Queue string `json:"queue"`
	DLQ   string `json:"dlq"`
	// Exists is whether the DLQ does.
	Exists    bool `json:"exists"`
	Dead      int  `json:"dead"`
	Retrying  int  `json:"retrying"`
	Ready     int  `json:"ready"`
	Consumers int  `json:"consumers"`
}

// List sums up queues, normally a plan's WithDLQ. It reads only their Name and Retry.
func List(ctx context.Context, broker *publisher.Broker, queues []topology.Queue) ([]Summary, error) {
	var names []string
	for _, q := range queues {
		names = append(append(names, q.Name, topology.DLQ(q.Name)), q.RetryQueues()...)
	}
	depths, err := topology.Depths(ctx, broker, names...)
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, len(queues))
	for i, q := range queues {
		work, dead := depths[q.Name], depths[topology.DLQ(q.Name)]
		summaries[i] = Summary{
			Queue: q.Name, DLQ: topology.DLQ(q.Name), Exists: dead.Exists, Dead: dead.Messages, Ready: work.Messages, Consumers: work.Consumers,
		}
		for _, name := range q.RetryQueues() {
			summaries[i].Retrying += depths[name].Messages
		}
	}
	return summaries, nil
}

// NotFoundError means that a work queue has no DLQ.
type NotFoundError struct{ Queue string }

// Error says what to try instead.
func (e *NotFoundError) Error() string {
	if work, isDLQ := strings.CutSuffix(e.Queue, topology.DLQ("")); isDLQ {
		return fmt.Sprintf("there is no queue %q; give the work queue's name, %q", topology.DLQ(e.Queue), work)
	}
	return fmt.Sprintf("there is no queue %q; check the name with `relay dlq list`, and the vhost in RELAY_AMQP_URL", topology.DLQ(e.Queue))
}

// Count returns how many messages are ready in queue's DLQ.
func Count(ctx context.Context, broker *publisher.Broker, queue string) (int, error) {
	r, err := openReader(ctx, broker, queue)
	if err != nil {
		return 0, err
	}
	defer r.close()
	return r.total, nil
}

// Purge deletes the messages that are ready in queue's DLQ, for good, and returns how many there were.
// It deletes none if there are more than agreed, which is how many someone has been asked about.
func Purge(ctx context.Context, broker *publisher.Broker, queue string, agreed int) (int, error) {
	r, err := openReader(ctx, broker, queue)
	if err != nil {
		return 0, err
	}
	defer r.close()
	if r.total > agreed {
		return 0, fmt.Errorf("nothing was deleted: %q has grown from %d to %d meanwhile; purge again, or pass --yes", r.name, agreed, r.total)
	}
	count, err := r.ch.QueuePurge(r.name, false)
	if err != nil {
		return 0, fmt.Errorf("purge %q: %w", r.name, err)
	}
	return count, nil
}

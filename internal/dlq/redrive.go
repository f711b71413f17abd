package dlq

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/outbox-relay/relay/internal/shovel"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

// RedriveOptions says what to redrive. The zero value is everything.
type RedriveOptions struct {
	Selection
	// DryRun only counts.
	DryRun bool
	// Progress, if set, is called after each page, from the caller's goroutine.
	Progress func(Result)
}

// Result is how far a redrive has got.
type Result struct {
	// Total is how many messages the DLQ held at the start, and Read how many of them have been looked at.
	Total int `json:"total"`
	Read  int `json:"read"`
	// Moved is how many went back to the work queue, or in a dry run would have.
	Moved int `json:"moved"`
	// Missing is the ids that were asked for and not found.
	Missing []string `json:"missing,omitempty"`
}

// Redrive sends dead letters back to queue, and to no other, with a fresh set of retries. Each leaves the
// DLQ only once the work queue has confirmed it. The result is valid beside an error too, and the rest is
// then still in the DLQ.
func Redrive(ctx context.Context, broker *publisher.Broker, queue string, options RedriveOptions) (Result, error) {
	r, err := openReader(ctx, broker, queue)
	if err != nil {
		return Result{}, err
	}
	defer r.close()
	run := &redrive{picker: options.from(r), queue: queue, progress: options.Progress}
	if options.DryRun {
		err = run.count(ctx)
	} else {
		err = run.move(ctx, broker)
	}
	result := run.result()
	if err == nil {
		result.Missing = run.missing()
	}
	return result, err
}

type redrive struct {
	*picker
	queue    string
	progress func(Result)
	moved    int
	// unfit is why a message could not be published again. It stays, and does not hold up the others.
	unfit error
}

func (r *redrive) result() Result { return Result{Total: r.total, Read: r.read, Moved: r.moved} }

func (r *redrive) report() {
	if r.progress != nil {
		r.progress(r.result())
	}
}

func (r *redrive) count(ctx context.Context) error {
	if len(r.found) == 0 {
		r.moved = min(r.total, r.left)
		return nil
	}
	for {
		picked, more, err := r.pick(ctx)
		if err != nil || !more {
			return err
		}
		for _, d := range picked {
			r.keep(d.DeliveryTag)
		}
		r.moved += len(picked)
		r.report()
	}
}

// move reads each page while the one before it is being confirmed.
func (r *redrive) move(ctx context.Context, broker *publisher.Broker) error {
	exchange, err := topology.EnsureReturn(ctx, broker, r.queue)
	if err != nil {
		return err
	}
	sender, err := shovel.Open(ctx, broker)
	if err != nil {
		return err
	}
	defer sender.Close()
	defer shovel.AfterGrace(ctx, grace/2, sender.Close)()

	var previous shovel.Batch
	for {
		picked, more, err := r.pick(ctx)
		if err != nil || !more {
			return errors.Join(err, r.settle(previous), r.unfit)
		}
		messages := make([]*shovel.Message, len(picked))
		for i, d := range picked {
			messages[i] = shovel.Revive(d, shovel.DeathOf(d, r.queue), exchange)
		}
		current := sender.Send(messages)
		if err := r.settle(previous); err != nil {
			_ = r.settle(current) // It fails for the same reason, but what was confirmed must not stay behind.
			return err
		}
		previous = current
		r.report()
	}
}

func (r *redrive) settle(batch shovel.Batch) error {
	confirmed, failures := batch.Wait()
	if err := r.ledger.Ack(confirmed); err != nil {
		return fmt.Errorf("acknowledge in %q: %w", r.name, err)
	}
	r.moved += len(confirmed)
	for _, f := range failures {
		r.keep(f.Tag)
		if f.Outcome == publisher.Rejected {
			r.unfit = fmt.Errorf("message %q cannot be published again: %s", f.ID, f.Reason)
		}
	}
	if i := slices.IndexFunc(failures, func(f shovel.Failure) bool { return f.Outcome != publisher.Rejected }); i >= 0 {
		return fmt.Errorf("queue %q did not take message %q: %s", r.queue, failures[i].ID, failures[i].Reason)
	}
	return nil
}

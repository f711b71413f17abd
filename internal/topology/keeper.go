package topology

import (
	"context"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/publisher"
)

// Keeper applies one plan for a running relay, and remembers what the broker refused. It is safe for
// concurrent use.
type Keeper struct {
	broker *publisher.Broker
	plan   *Plan
	log    *zap.Logger
	// turn keeps the relay's own loops from declaring a queue at the same moment.
	turn chan struct{}

	mu       sync.Mutex
	problems []Problem
}

// NewKeeper does not connect.
func NewKeeper(broker *publisher.Broker, plan *Plan, log *zap.Logger) *Keeper {
	return &Keeper{broker: broker, plan: plan, log: log, turn: make(chan struct{}, 1)}
}

// Plan returns the plan that it applies.
func (k *Keeper) Plan() *Plan { return k.plan }

// Prepare applies the plan, and fails only for an outage: a clash must not stop the events that can still
// be delivered. Each problem is logged when it first appears.
func (k *Keeper) Prepare(ctx context.Context) error {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	problems, err := k.plan.Apply(ctx, k.broker)
	if err != nil {
		return err
	}
	known := k.Problems()
	for _, p := range problems {
		if !slices.Contains(known, p) {
			k.log.Error("the broker refused part of the topology",
				zap.String("object", p.Object), zap.String("reason", p.Reason), zap.String("remedy", p.Remedy))
		}
	}
	if len(known) > 0 && len(problems) == 0 {
		k.log.Info("the broker now matches the topology")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.problems = problems
	return nil
}

// Problems returns what the last complete Prepare found. The caller must not change it.
func (k *Keeper) Problems() []Problem {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.problems
}

package main

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/retry"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

// brokerSide is the part of `relay run` that needs no outbox.
type brokerSide struct {
	keeper *topology.Keeper
	// mover is nil without a topology file.
	mover *retry.Mover
}

// brokerSide reads the topology file, without connecting.
func (a *app) brokerSide(broker *publisher.Broker, noOutbox bool) (*brokerSide, error) {
	path := a.config.Topology
	if noOutbox && path == "" {
		return nil, errors.New("--no-outbox serves only a topology; set RELAY_TOPOLOGY to the path of its file")
	}
	plan, err := topology.Load(path, a.config.Exchange)
	if err != nil {
		return nil, fmt.Errorf("RELAY_TOPOLOGY: %w", err)
	}
	for _, warning := range plan.Warnings {
		a.log.Warn("check the topology file", zap.String("finding", warning.In(path)))
	}
	side := &brokerSide{keeper: topology.NewKeeper(broker, plan, a.log)}
	if path != "" {
		side.mover = retry.New(broker, side.keeper, a.log)
	}
	return side, nil
}

// run serves the retries until ctx ends, whether this relay is active or stands by.
func (s *brokerSide) run(ctx context.Context) {
	if s.mover != nil {
		s.mover.Run(ctx)
	}
}

package ops

import (
	"context"
	"errors"

	"github.com/outbox-relay/relay/internal/engine"
	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/migrations"
)

// Board is what a running relay shows over HTTP.
type Board struct {
	Source, Version string
	// State must not block.
	State  func() engine.State
	Queues *Queues
	// Outbox and Status are nil in a relay without an outbox.
	Outbox *store.Store
	Status *Gauge[Status]
}

// Watch gives the board an outbox.
func (b *Board) Watch(outbox *store.Store) {
	b.Outbox = outbox
	b.Status = NewGauge(func(ctx context.Context) (Status, error) { return ReadStatus(ctx, outbox, QuickCount) })
}

// Health is a relay's own state, in words that anyone may read: they quote no error, host or user.
type Health struct {
	Ready bool `json:"ready"`
	// Role is active or standby, and empty without an outbox, as is Database.
	Role     string `json:"role,omitempty"`
	Database string `json:"database,omitempty"`
	Broker   string `json:"broker"`
}

// Health reports on the relay without asking either server.
func (b *Board) Health() Health {
	state := b.State()
	h := Health{Ready: state.Database == nil && state.Broker == nil && state.Blocked == "", Broker: brokerHealth(state)}
	if b.Outbox != nil {
		h.Role, h.Database = "standby", databaseHealth(state.Database)
		if state.Active {
			h.Role = "active"
		}
	}
	return h
}

func databaseHealth(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, migrations.ErrUnmigrated):
		return "not migrated: run `relay migrate`"
	case errors.Is(err, migrations.ErrRelayTooOld):
		return "its schema needs a newer relay: upgrade the relay"
	}
	return "down: the log and `relay doctor` say why"
}

func brokerHealth(state engine.State) string {
	switch {
	case state.Broker != nil:
		return "down: the log and `relay doctor` say why"
	case state.Blocked != "":
		return "blocked by an alarm: " + state.Blocked
	}
	return "ok"
}

package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/bench/workload"
	"github.com/outbox-relay/relay/internal/testenv"
)

// Site is a migrated database and a vhost with quorum queues. Its methods are for one goroutine at a time.
type Site struct {
	Name        string
	DatabaseURL string
	AMQPURL     string
	DB          *pgx.Conn
	AMQP        *amqp.Channel
	// Env is the settings of the relays that start from now on.
	Env testenv.Env

	rig    *Rig
	queues []string
	relay  *testenv.Relay
	undo   []func(context.Context) error
}

// WithSite lends use a new site with the queues that spec needs, and removes it afterwards.
func WithSite[T any](ctx context.Context, r *Rig, spec workload.Spec, use func(*Site) (T, error)) (result T, err error) {
	r.sites++
	s := &Site{Name: fmt.Sprint(workload.Source, r.sites), rig: r, queues: spec.QueueNames()}
	defer func() {
		if s.relay != nil {
			s.relay.Kill()
		}
		for _, undo := range slices.Backward(s.undo) {
			err = errors.Join(err, undo(context.WithoutCancel(ctx)))
		}
	}()
	if err := errors.Join(s.openDatabase(ctx), s.openVhost(ctx)); err != nil {
		return result, err
	}
	s.Env = testenv.Env{
		"RELAY_DATABASE_URL": s.DatabaseURL, "RELAY_AMQP_URL": s.AMQPURL,
		"RELAY_FORMAT": spec.Format, "RELAY_SOURCE": workload.Source,
	}
	if err := s.Command(ctx, "migrate"); err != nil {
		return result, err
	}
	return use(s)
}

func (s *Site) openDatabase(ctx context.Context) (err error) {
	if s.DatabaseURL, err = s.rig.Postgres.CreateDatabase(ctx, s.Name); err != nil {
		return err
	}
	s.undo = append(s.undo, func(ctx context.Context) error { return s.rig.Postgres.DropDatabase(ctx, s.Name) })
	// The harness's own queries must stay cheap whatever the statistics say.
	if s.DB, err = pgx.Connect(ctx, s.DatabaseURL+"&enable_seqscan=off&enable_bitmapscan=off&jit=off"); err == nil {
		s.undo = append(s.undo, s.DB.Close)
	}
	return err
}

func (s *Site) openVhost(ctx context.Context) (err error) {
	if s.AMQPURL, err = s.rig.Broker.CreateVhost(ctx, s.Name); err != nil {
		return err
	}
	s.undo = append(s.undo, func(ctx context.Context) error { return s.rig.Broker.DeleteVhost(ctx, s.Name) })
	conn, err := amqp.Dial(s.AMQPURL)
	if err != nil {
		return err
	}
	s.undo = append(s.undo, func(context.Context) error { return conn.Close() })
	if s.AMQP, err = conn.Channel(); err != nil {
		return err
	}
	return errors.Join(
		s.AMQP.ExchangeDeclare(workload.Exchange, amqp.ExchangeTopic, true, false, false, false, nil),
		s.declareQueues())
}

// Load commits events to the outbox.
func (s *Site) Load(ctx context.Context, events []workload.Event) error {
	return workload.Copy(ctx, s.DB, pgx.Identifier{"outbox", "events"}, events)
}

// Settle makes a loaded database like one whose backlog built up over time, and leaves no writing to be done
// on somebody's clock.
func (s *Site) Settle(ctx context.Context, table string) error {
	_, err := s.DB.Exec(ctx, "ANALYZE "+table+"; CHECKPOINT")
	return err
}

// AddProxies puts a proxy between the relay and each server.
func (s *Site) AddProxies() ([]*testenv.Proxy, error) {
	var proxies []*testenv.Proxy
	for _, name := range []string{"RELAY_DATABASE_URL", "RELAY_AMQP_URL"} {
		proxy, err := testenv.StartProxy(testenv.Addr(s.Env[name]))
		if err != nil {
			return nil, err
		}
		s.undo = append(s.undo, func(context.Context) error { return proxy.Close() })
		s.Env[name], proxies = proxy.URL(s.Env[name]), append(proxies, proxy)
	}
	return proxies, nil
}

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/engine"
	"github.com/outbox-relay/relay/internal/message"
	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

func runCommand() *cobra.Command {
	var noOutbox bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Deliver events until stopped",
		Long: `Deliver events until stopped. Start as many as you like on one outbox: one is active and the others stand by.
It waits for servers that are down, and on SIGTERM finishes what is in flight.`,
		Example: "  RELAY_DATABASE_URL=postgres://localhost/shop RELAY_AMQP_URL=amqp://localhost relay run",
		Args:    cobra.NoArgs,
		RunE:    withApp(func(a *app, cmd *cobra.Command, _ []string) error { return a.run(cmd.Context(), noOutbox) }),
	}
	cmd.Flags().BoolVar(&noOutbox, "no-outbox", false, "serve only RELAY_TOPOLOGY and its retries, with no database")
	return cmd
}

func (a *app) run(ctx context.Context, noOutbox bool) error {
	broker, err := a.broker()
	if err != nil {
		return err
	}
	side, err := a.brokerSide(broker, noOutbox)
	if err != nil {
		return err
	}
	monitor, err := a.newMonitor(ctx, broker, side)
	if err != nil {
		return err
	}
	defer monitor.close()
	loops := []func(context.Context){side.run, monitor.serve, monitor.governor.Run}
	if !noOutbox {
		outbox, err := a.openStore(ctx)
		if err != nil {
			return err
		}
		defer outbox.Close()
		delivery, err := monitor.watch(ctx, a.engineOptions(outbox, broker, side.keeper))
		if err != nil {
			return err
		}
		loops = append(loops, delivery...)
	}
	a.log.Info("starting", zap.String("version", buildVersion()), zap.String("source", a.source()), zap.String("schema", a.config.Schema))
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
	a.log.Info("stopped")
	return nil
}

func (a *app) engineOptions(outbox *store.Store, broker *publisher.Broker, keeper *topology.Keeper) engine.Options {
	c := a.config
	host, _ := os.Hostname() // The process id alone will do.
	return engine.Options{
		Line:         store.Line{Store: outbox, Exchange: c.Exchange, MaxBytes: int(c.MaxMessageBytes)},
		Broker:       broker,
		Builder:      message.NewBuilder(c.Format, a.source()),
		Log:          a.log,
		Name:         fmt.Sprintf("%s:%d", host, os.Getpid()),
		Listen:       c.Listen,
		PollInterval: c.PollInterval,
		AllowUnrouted: func(routingKey string) bool {
			return slices.ContainsFunc(c.AllowUnrouted, func(pattern string) bool { return topology.MatchTopic(pattern, routingKey) })
		},
		Prepare: keeper.Prepare,
	}
}

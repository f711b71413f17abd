package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/internal/testenv"
)

// world is the private servers and the relays between them.
type world struct {
	postgres    *testenv.Postgres
	rabbit      *testenv.RabbitMQ
	databaseURL string
	broker      broker
	nodes       []*node
	closers     []io.Closer
}

// start may fail halfway; close undoes as much as it did.
func (w *world) start(ctx context.Context, binary string) (err error) {
	if binary == "" {
		if binary, err = testenv.RelayBinary(); err != nil {
			return err
		}
	}
	if err := w.startServers(ctx); err != nil {
		return err
	}
	migrate := testenv.RelayCommand(ctx, binary, testenv.Env{"RELAY_DATABASE_URL": w.databaseURL}, "migrate")
	if output, err := migrate.CombinedOutput(); err != nil {
		return fmt.Errorf("relay migrate: %w\n%s", err, output)
	}
	err = errors.Join(w.postgres.Exec(ctx, createApplication), w.broker.do(declareTopology))
	for err == nil && len(w.nodes) < relays {
		err = w.addNode(binary)
	}
	return err
}

func (w *world) startServers(ctx context.Context) (err error) {
	var rabbit errgroup.Group
	rabbit.Go(func() (err error) {
		w.rabbit, err = testenv.StartRabbitMQ(ctx, testenv.RabbitMQOptions{})
		return err
	})
	if w.postgres, err = testenv.StartPostgres(ctx, testenv.PostgresOptions{}); err == nil {
		w.closers, w.databaseURL = append(w.closers, w.postgres), w.postgres.URL
	}
	if rabbitErr := rabbit.Wait(); rabbitErr != nil {
		return errors.Join(err, rabbitErr)
	}
	w.closers, w.broker = append(w.closers, w.rabbit), broker(w.rabbit.URL)
	return err
}

// close ends everything. After a failure, its error says where it kept the relays' logs.
func (w *world) close(failed bool) (err error) {
	for _, n := range w.nodes {
		if n.relay != nil {
			n.relay.Kill()
		}
		err = errors.Join(err, n.checkLogs())
	}
	if (failed || err != nil) && len(w.nodes) > 0 {
		err = errors.Join(err, w.keepLogs())
	}
	for _, closer := range slices.Backward(w.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func (w *world) keepLogs() error {
	dir, err := os.MkdirTemp("", "outbox-chaos-")
	if err != nil {
		return err
	}
	for i, n := range w.nodes {
		var log []byte
		for _, relay := range n.history {
			log = fmt.Appendf(log, "--- process %d\n%s", relay.PID(), relay.Logs())
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("relay-%d.log", i+1)), log, 0o600))
	}
	return errors.Join(err, fmt.Errorf("the relays' logs are in %s", dir))
}

// withDatabase lends a connection that goes through no proxy.
func (w *world) withDatabase(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, w.databaseURL)
	if err != nil {
		return err
	}
	return errors.Join(use(conn), conn.Close(ctx))
}

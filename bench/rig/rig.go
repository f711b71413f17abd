// Package rig provides the private servers, and on them a fresh place for each measurement.
package rig

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/internal/testenv"
)

// Rig is a PostgreSQL server and a RabbitMQ broker on their stock settings, and a relay binary.
type Rig struct {
	Postgres *testenv.Postgres
	Broker   *testenv.RabbitMQ
	binary   string
	sites    int
}

// Start starts the servers. With no binary, it builds the checkout's.
func Start(ctx context.Context, binary string) (r *Rig, err error) {
	r = &Rig{binary: binary}
	if binary == "" {
		if r.binary, err = testenv.PlainRelayBinary(); err != nil {
			return nil, err
		}
	}
	if r.Postgres, err = testenv.StartPostgres(ctx, testenv.PostgresOptions{}); err != nil {
		return nil, err
	}
	if r.Broker, err = testenv.StartRabbitMQ(ctx, testenv.RabbitMQOptions{}); err != nil {
		return nil, errors.Join(err, r.Postgres.Close())
	}
	return r, nil
}

// Close ends the servers and deletes their files.
func (r *Rig) Close() error { return errors.Join(r.Postgres.Close(), r.Broker.Close()) }

// Describe names the hardware and the servers' versions.
func (r *Rig) Describe(ctx context.Context) (string, error) {
	conn, err := pgx.Connect(ctx, r.Postgres.URL)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	broker, err := amqp.Dial(r.Broker.URL)
	if err != nil {
		return "", err
	}
	defer func() { _ = broker.Close() }()
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores (%s) shared by everything, PostgreSQL %s, RabbitMQ %s", runtime.NumCPU(),
		cpus[0].ModelName, conn.PgConn().ParameterStatus("server_version"), broker.Properties["version"]), nil
}

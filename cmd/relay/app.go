package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/outbox-relay/relay/internal/config"
	"github.com/outbox-relay/relay/internal/postgres"
	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/publisher"
)

// app is what every command starts from.
type app struct {
	config config.Config
	log    *zap.Logger
}

// withApp adapts run to cobra, and loads the settings first.
func withApp(run func(a *app, cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := config.Load()
		if err != nil {
			return err
		}
		a := &app{config: c, log: newLogger(c)}
		for _, unknown := range config.UnknownNames() {
			a.log.Warn("unknown setting is ignored", zap.String("name", unknown.Name), zap.String("did_you_mean", unknown.Nearest))
		}
		return run(a, cmd, args)
	}
}

// withOutbox is withApp for a command that needs a migrated outbox.
func withOutbox(run func(*app, *store.Store, *cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return withApp(func(a *app, cmd *cobra.Command, args []string) error {
		outbox, err := a.openStore(cmd.Context())
		if err != nil {
			return err
		}
		defer outbox.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), 30*time.Second)
		defer cancel()
		if err := outbox.CheckSchema(ctx); err != nil {
			return fmt.Errorf("%w\n`relay doctor` checks the whole set-up", err)
		}
		return run(a, outbox, cmd, args)
	})
}

// newLogger writes to stderr. It does without zap's production preset, which drops repeated lines.
func newLogger(c config.Config) *zap.Logger {
	fields := zap.NewProductionEncoderConfig()
	fields.EncodeTime = zapcore.ISO8601TimeEncoder
	fields.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(fields)
	if c.LogFormat == "console" {
		encoder = zapcore.NewConsoleEncoder(fields)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), c.LogLevel))
}

func (a *app) database() (*pgxpool.Config, error) {
	if a.config.DatabaseURL == "" {
		return nil, errors.New("set RELAY_DATABASE_URL, for example to postgres://user:password@localhost:5432/shop")
	}
	database, err := postgres.Parse(string(a.config.DatabaseURL))
	if err != nil {
		return nil, fmt.Errorf("RELAY_DATABASE_URL: %w", err)
	}
	return database, nil
}

// openStore returns the outbox with a pool of its own, without connecting.
func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	database, err := a.database()
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, database, a.config.Schema)
}

// broker returns the RabbitMQ cluster, without connecting.
func (a *app) broker() (*publisher.Broker, error) {
	if a.config.AMQPURL == "" {
		return nil, errors.New("set RELAY_AMQP_URL, for example to amqp://user:password@localhost:5672/")
	}
	broker, err := publisher.NewBroker(publisher.SplitURLs(string(a.config.AMQPURL)), a.source())
	if err != nil {
		return nil, fmt.Errorf("RELAY_AMQP_URL: %w", err)
	}
	return broker, nil
}

// source is RELAY_SOURCE, or its default.
func (a *app) source() string {
	name := "relay"
	if database, err := a.database(); err == nil {
		name = postgres.DatabaseName(database)
	}
	return cmp.Or(a.config.Source, name)
}

// printJSON is the output of every --json flag.
func printJSON[T any](w io.Writer, report T) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return err
	}
	_, err := io.WriteString(w, printableJSON(text.String()))
	return err
}

package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/internal/testenv"
)

// fixture is a queue "work" whose rejected messages go to "dead", and a table of effects.
type fixture struct {
	inbox.Consumer
	db      *testenv.Database
	vhost   *testenv.Vhost
	channel *amqp.Channel
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{db: newInbox(t), vhost: testenv.NewVhost(t)}
	f.db.Exec(t, `CREATE TABLE effects (n serial, id text UNIQUE DEFERRABLE INITIALLY DEFERRED, key text)`)
	f.vhost.DeclareQueue(t, "dead", nil)
	f.declare(t)
	f.channel = f.vhost.Channel(t)
	f.Consumer = inbox.Consumer{
		AMQPURL: f.vhost.URL, Queue: "work", DB: f.db.Pool, Handle: record,
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	return f
}

func (f *fixture) declare(t *testing.T) {
	f.vhost.DeclareQueue(t, "work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
}

func record(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
	_, err := tx.Exec(ctx, `INSERT INTO effects (id, key) VALUES ($1, $2)`, m.ID, m.Key)
	return err
}

func (f *fixture) send(t *testing.T, headers amqp.Table, ids ...string) {
	for _, id := range ids {
		require.NoError(t, f.channel.PublishWithContext(t.Context(), "", "work", false, false,
			amqp.Publishing{MessageId: id, Type: "order.created", Headers: headers, Body: []byte("body")}))
	}
}

// effectsAfter waits for the effect of id, and returns all effects in order.
func (f *fixture) effectsAfter(t *testing.T, id string) []string {
	testenv.Eventually(t, "the effect of "+id, func() bool {
		return testenv.Value[bool](t, f.db, `SELECT EXISTS (SELECT FROM effects WHERE id = $1)`, id)
	})
	return testenv.Column[string](t, f.db, `SELECT id FROM effects ORDER BY n`)
}

// start runs c until stop is called or the test ends.
func start(t *testing.T, c inbox.Consumer) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, c.Run(ctx)) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestADuplicateTakesNoEffect(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.send(t, nil, "a", "b", "a", "b", "c")
	stop := start(t, f.Consumer)
	assert.Equal(t, []string{"a", "b", "c"}, f.effectsAfter(t, "c"))
	stop()
	assert.Zero(t, f.vhost.Depth(t, "work")+f.vhost.Depth(t, "dead"), "all were acknowledged")
}

func TestTheHandlerGetsTheMessageAndItsTrace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const traceID = "0123456789abcdef0123456789abcdef"
	f.Handle = func(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
		assert.Equal(t, traceID, trace.SpanContextFromContext(ctx).TraceID().String())
		assert.Equal(t, "order.created k body 1", fmt.Sprintf("%s %s %s %d", m.Type, m.Key, m.Body, m.Attempt))
		return record(ctx, tx, m)
	}
	f.send(t, amqp.Table{"outbox-key": "k", "traceparent": "00-" + traceID + "-0123456789abcdef-01"}, "a")
	start(t, f.Consumer)
	f.effectsAfter(t, "a")
}

func TestAFailedMessageIsRolledBackAndRejected(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Handle = func(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
		err := record(ctx, tx, m)
		switch m.ID {
		case "error":
			return errors.New("no")
		case "panic":
			panic("no")
		case "fails at commit":
			return record(ctx, tx, m)
		case "swallows an error":
			_, _ = tx.Exec(ctx, `SELECT 1/0`)
		case "times out":
			ctx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
			defer cancel()
			_, err = tx.Exec(ctx, `SELECT pg_sleep(2)`)
		}
		return err
	}
	bad := []string{"error", "panic", "fails at commit", "swallows an error", "times out", "", "nul\x00"}
	f.send(t, nil, append(bad, "good")...)
	start(t, f.Consumer)
	assert.Equal(t, []string{"good"}, f.effectsAfter(t, "good"))
	f.vhost.Collect(t, "dead").WaitFor(t, bad...)
	assert.Equal(t, []string{"good"}, testenv.Column[string](t, f.db, `SELECT id FROM inbox.claims`))
}

func TestADatabaseOutageOrConflictRejectsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	proxy, url := testenv.NewProxy(t, f.db.URL)
	var err error
	f.DB, err = pgxpool.New(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(f.DB.Close)
	var calls, acceptedBefore atomic.Int64
	f.Handle = func(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
		switch calls.Add(1) {
		case 1:
			_, err := tx.Exec(ctx, `DO $$ BEGIN RAISE serialization_failure; END $$`)
			return err
		case 2:
			acceptedBefore.Store(int64(proxy.Accepted()))
			proxy.Refuse()
		}
		return record(ctx, tx, m)
	}
	f.send(t, nil, "a", "b")
	start(t, f.Consumer)
	testenv.Eventually(t, "tries during the outage", func() bool {
		return acceptedBefore.Load() > 0 && int64(proxy.Accepted()) > acceptedBefore.Load()+3
	})
	proxy.Restore()
	assert.Equal(t, []string{"a", "b"}, f.effectsAfter(t, "b"))
	assert.Zero(t, f.vhost.Depth(t, "dead"))
}

func TestWorkersRunAtOnceAndKeepEachKeysOrderAcrossReconnects(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	proxy, url := testenv.NewProxy(t, f.vhost.URL)
	f.AMQPURL, f.Workers = url, 3
	const total = 400
	var calls atomic.Int64
	overlap := make(chan struct{})
	f.Handle = func(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
		switch n := calls.Add(1); {
		case n == 1:
			<-overlap
		case n == 2:
			close(overlap)
		case n%100 == 0:
			proxy.Cut()
		}
		return record(ctx, tx, m)
	}
	for i := range total {
		f.send(t, amqp.Table{"outbox-key": strconv.Itoa(i / 2 % 40)}, strconv.Itoa(i))
	}
	start(t, f.Consumer)
	testenv.Eventually(t, "every effect", func() bool { return testenv.Value[int](t, f.db, `SELECT count(*) FROM effects`) == total })
	assert.Zero(t, testenv.Value[int](t, f.db, `SELECT count(*) FROM effects a JOIN effects b USING (key) WHERE a.n < b.n AND a.id::int > b.id::int`))
	assert.Greater(t, proxy.Accepted(), 1)
}

func TestTheConsumerWaitsForADeletedQueue(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	proxy, url := testenv.NewProxy(t, f.vhost.URL)
	f.AMQPURL = url
	f.send(t, nil, "a")
	start(t, f.Consumer)
	f.effectsAfter(t, "a")
	_, err := f.channel.QueueDelete("work", false, false, false)
	require.NoError(t, err)
	testenv.Eventually(t, "a failed subscription", func() bool { return proxy.Accepted() > 2 })
	f.declare(t)
	f.send(t, nil, "b")
	f.effectsAfter(t, "b")
}

func TestShutdownFinishesOrRequeuesTheRunningMessage(t *testing.T) {
	t.Parallel()
	for timeout, finished := range map[time.Duration]int{time.Minute: 1, time.Millisecond: 0} {
		f := newFixture(t)
		ctx, cancel := context.WithCancel(t.Context())
		f.ShutdownTimeout = timeout
		f.Handle = func(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
			cancel()
			if finished == 0 {
				<-ctx.Done()
			}
			return record(ctx, tx, m)
		}
		f.send(t, nil, "a", "b")
		require.NoError(t, f.Run(ctx))
		assert.Equal(t, finished, testenv.Value[int](t, f.db, `SELECT count(*) FROM effects`))
		testenv.Eventually(t, "the rest to be requeued", func() bool { return f.vhost.Depth(t, "work") == 2-finished })
		assert.Zero(t, f.vhost.Depth(t, "dead"))
	}
}

func TestRunReportsWhatWaitingCannotMend(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.send(t, nil, "a")
	require.ErrorContains(t, inbox.Consumer{}.Run(t.Context()), "needs AMQPURL")

	tooMany, badURL := f.Consumer, f.Consumer
	tooMany.Prefetch = 1 << 16
	require.ErrorContains(t, tooMany.Run(t.Context()), "Prefetch")
	badURL.AMQPURL = "amqp://user:hunter2%@127.0.0.1:port"
	err := badURL.Run(t.Context())
	require.ErrorContains(t, err, "AMQPURL")
	assert.NotContains(t, err.Error(), "hunter2")

	f.db.Exec(t, `DROP SCHEMA inbox CASCADE`)
	require.ErrorIs(t, f.Run(t.Context()), inbox.ErrNotSetUp)
	testenv.Eventually(t, "the message to be in its queue", func() bool { return f.vhost.Depth(t, "work") == 1 })
}

func TestAConsumerWithoutItsDatabaseTakesNoMessage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	database, databaseURL := testenv.NewProxy(t, f.db.URL)
	broker, brokerURL := testenv.NewProxy(t, f.vhost.URL)
	pool, err := pgxpool.New(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	f.DB, f.AMQPURL = pool, brokerURL
	database.Refuse()
	f.send(t, nil, "a")
	start(t, f.Consumer)
	testenv.Eventually(t, "tries during the outage", func() bool { return database.Accepted() > 5 })
	assert.Zero(t, broker.Accepted())
	database.Restore()
	f.effectsAfter(t, "a")
}

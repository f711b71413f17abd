package inbox_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology"
)

const (
	payments = 4_000
	rounds   = 8
	totals   = `CREATE TABLE totals (account text PRIMARY KEY, cents bigint NOT NULL, payments integer NOT NULL)`
)

func TestTotalsMatchWhileRelayAndBrokerAreKilledAtRandom(t *testing.T) {
	t.Parallel()
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))

	broker := testenv.NewRabbitMQ(t, testenv.RabbitMQOptions{QuickDeadLetters: true})
	producer, consumer, vhost := testenv.NewDatabase(t), newInbox(t), broker.NewVhost(t)
	producer.Exec(t, totals)
	consumer.Exec(t, totals)
	env := testenv.RelayEnv(producer, vhost)
	env["RELAY_TOPOLOGY"] = filepath.Join(t.TempDir(), "topology.yaml")
	require.NoError(t, os.WriteFile(env["RELAY_TOPOLOGY"],
		[]byte(`queues: [{name: ledger, bindings: [{exchange: events, routing_key: "#"}], retry: [100ms, 1s, 1s, 1s]}]`), 0o600))
	relay := testenv.NewRelay(t, env)
	plan, err := topology.Load(env["RELAY_TOPOLOGY"], "events")
	require.NoError(t, err)
	for _, queue := range plan.QueueNames() {
		broker.WaitQueueSaved(t, vhost, queue)
	}
	start(t, inbox.Consumer{
		AMQPURL: vhost.URL, Queue: "ledger", DB: consumer.Pool, Workers: 3, Handle: addPayment, Logger: slog.New(slog.DiscardHandler),
	})
	awaitPayments := func(n int) {
		testenv.Eventually(t, strconv.Itoa(n)+" payments", func() bool {
			return testenv.Value[int](t, consumer, `SELECT coalesce(sum(payments), 0) FROM totals`) >= n
		})
	}

	const perRound = payments / rounds
	brokerRounds := random.Perm(rounds)[:2]
	for round := range rounds {
		pay(t, producer, perRound)
		awaitPayments(round*perRound + random.IntN(perRound/2))
		if slices.Contains(brokerRounds, round) {
			broker.Kill()
			require.NoError(t, broker.Start(t.Context()))
			continue
		}
		relay.Kill()
		// As if it had died before marking the last events, which chance alone seldom arranges.
		producer.Exec(t, `UPDATE outbox.events SET status = 'pending' WHERE status = 'sent' AND seq > $1`, (round+1)*perRound-100)
		producer.Exec(t, `DELETE FROM outbox.lease`) // Spares the wait for its expiry.
		relay = testenv.NewRelay(t, env)
	}

	awaitPayments(payments)
	testenv.Eventually(t, "the last duplicates to be consumed", func() bool {
		return testenv.Value[int](t, producer, `SELECT count(*) FROM outbox.events WHERE status <> 'sent'`)+vhost.Depth(t, "ledger") == 0
	})
	const report = `SELECT concat_ws(' ', account, cents, payments) FROM totals ORDER BY account`
	assert.Equal(t, testenv.Column[string](t, producer, report), testenv.Column[string](t, consumer, report))
}

func pay(t *testing.T, producer *testenv.Database, n int) {
	producer.Exec(t, `
		WITH made AS (SELECT (i % 200)::text AS account, (random() * 10000)::bigint AS cents FROM generate_series(1, $1) i),
		booked AS (INSERT INTO totals AS t SELECT account, sum(cents), count(*) FROM made GROUP BY account
			ON CONFLICT (account) DO UPDATE SET cents = t.cents + excluded.cents, payments = t.payments + excluded.payments)
		INSERT INTO outbox.events (type, key, payload) SELECT 'payment.made', account, to_json(cents) FROM made`, n)
}

// addPayment fails the first attempt at one payment in a hundred, after it has written.
func addPayment(ctx context.Context, tx pgx.Tx, m inbox.Message) error {
	cents, err := strconv.Atoi(string(m.Body))
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `INSERT INTO totals AS t VALUES ($1, $2, 1)
		ON CONFLICT (account) DO UPDATE SET cents = t.cents + $2, payments = t.payments + 1`, m.Key, cents)
	if err == nil && cents%100 == 0 && m.Attempt == 1 {
		return errors.New("not this time")
	}
	return err
}

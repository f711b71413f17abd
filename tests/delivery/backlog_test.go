package delivery_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// These tests count work rather than time it. The benchmark has the speeds.

const pile = 100_000

func TestRefusedEventWithAPileBehindIt(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	refusals := r.countPublishes("order.refused")
	r.write(1, events{key: "held", typ: "order.refused", exchange: "missing"})
	r.write(pile, events{key: "held"})
	others := r.write(5000, events{keys: 500})
	r.startPlain()

	requireKeyOrder(t, got.WaitFor(t, others...))
	assert.Equal(t, len(others), got.Len())
	r.awaitSleep()
	assert.Less(t, rate(refusals.Load), 5.0, "retries a second")
	assert.Positive(t, refusals.Load())
	r.awaitCount(pile, "waits_for = 'predecessor'")
	assert.Less(t, rate(r.transactions), 200.0, "transactions a second")
	r.roundTrip(got)
}

func (r *rig) transactions() int64 {
	return testenv.Value[int64](r.t, r.db, `SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()`)
}

func TestHotKeyDoesNotDelayAnother(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.write(pile, events{key: "hot"})
	other := r.write(1, events{key: "other"})[0]
	r.startPlain()
	got.Wait(t, 1)
	start := time.Now()

	messages := got.WaitFor(t, other)
	t.Log("the other key arrived after", time.Since(start))
	assert.Less(t, slices.Index(idsOf(messages), other), pile/5, "events of the hot key that went first")
	requireKeyOrder(t, messages)
}

func TestPileOfUnroutedEventsIsProbedGently(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	publishes := r.countPublishes(".unheard")
	r.db.Exec(t, `
		INSERT INTO outbox.events (type, key, payload)
		SELECT 'topic' || n % 500 || '.unheard', (n % 10000)::text, '0' FROM generate_series(1, $1) n`, pile)
	r.startPlain()
	testenv.Within(t, 3*testenv.Patience, "the pile to be unrouted", func() bool {
		return !testenv.Value[bool](t, r.db, `SELECT EXISTS (SELECT FROM outbox.events WHERE status = 'pending')`)
	})

	require.Positive(t, publishes.Load())
	assert.Less(t, rate(publishes.Load), 100.0, "retries a second")
	requireKeyOrder(t, got.WaitFor(t, r.write(5000, events{keys: 500})...))
	assert.Equal(t, pile, r.count("status = 'unrouted'"))
}

package ops

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestStatusCountsEachKindOfEvent(t *testing.T) {
	t.Parallel()
	db, outbox := sample(t)
	r, err := ReadReport(t.Context(), outbox, QuickCount)
	require.NoError(t, err)
	assert.InDelta(t, 3600, r.OldestPendingSeconds, 300, "an event that is not due is no lag")
	assert.InDelta(t, 6*3600, r.OldestUnroutedSeconds, 300)
	r.OldestPendingSeconds, r.OldestUnroutedSeconds = 0, 0
	assert.Equal(t, Report{Sent: 2, Discarded: 1, Status: Status{
		Flow: Stopped, Pending: 5, Backlog: 3, Scheduled: 2, Refused: 1, Held: 1, Unrouted: 1, Failed: 1, HeldKeys: 2,
		Estimated: []string{},
		Reasons:   []Reason{{"failed", "too large", 1, false}, {"pending", "no exchange", 1, false}, {"unrouted", "no queue", 1, false}},
	}}, r)

	after := func(sql string) Status {
		db.Exec(t, sql)
		s, err := ReadStatus(t.Context(), outbox, QuickCount)
		require.NoError(t, err)
		return s
	}
	activate(t, db)
	s := after(`UPDATE outbox.events SET deliver_at = now() - interval '2h' WHERE type = 'scheduled'`)
	assert.InDelta(t, 2*3600, s.OldestPendingSeconds, 300, "a delayed event's age counts from deliver_at")
	assert.Equal(t, Stalled, s.Flow)
	assert.Equal(t, "host:1", s.Relay.Name)
	assert.Equal(t, Idle, after(`UPDATE outbox.events SET retry_at = now() WHERE type = 'in-line'`).Flow, "a retry is no stall")
	assert.Equal(t, Idle, after(`DELETE FROM outbox.events WHERE type = 'in-line'`).Flow)
	testenv.Eventually(t, "a rate", func() bool {
		s := after(`UPDATE outbox.events SET sent_at = now() WHERE status = 'sent'`)
		return s.Flow == Flowing && s.SentPerSecond == 0.2
	})
	assert.Equal(t, Stopped, after(`UPDATE outbox.lease SET expires_at = '-infinity'`).Flow)
}

func TestExtremeValuesBreakNoReport(t *testing.T) {
	t.Parallel()
	db, outbox := sample(t)
	db.Exec(t, `INSERT INTO outbox.events (type, payload, created_at, deliver_at, waits_for)
		SELECT 'odd', '"\u0000"', a, b, w FROM unnest('{-infinity,infinity,20000-01-01,"0100-01-01 BC"}'::timestamptz[]) a,
			unnest('{-infinity,infinity,NULL}'::timestamptz[]) b, unnest('{NULL,time}'::text[]) w`)
	db.Exec(t, `INSERT INTO outbox.events (type, payload_bytes, seq) VALUES ('odd', '', 9223372036854775807), ('odd', '', -9223372036854775807)`)
	report, err := ReadReport(t.Context(), outbox, 2)
	require.NoError(t, err)
	assert.EqualValues(t, 31, report.Pending)
	_, err = json.Marshal(report)
	require.NoError(t, err)
	events, _, err := List(t.Context(), outbox, Filter{Type: "odd"}, 100, false)
	require.NoError(t, err)
	require.Len(t, events, 26)
	for _, e := range events {
		detail, err := outbox.Inspect(t.Context(), e.ID, 100)
		require.NoError(t, err)
		_, err = json.Marshal(detail)
		require.NoError(t, err)
	}
}

// The statistics say that the table is empty, and the backlog is a stray row, a sparse stretch and a dense one.
func TestLargeOutboxIsEstimatedFromFewRows(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	db.Exec(t, `ALTER TABLE outbox.events SET (autovacuum_enabled = off); ANALYZE outbox.events`)
	db.Exec(t, `INSERT INTO outbox.events (type, key, payload, status)
		SELECT 'bulk', 'k' || n % 1000, '{}', CASE WHEN n = 1 OR n > 60000 OR n > 40000 AND n % 2 = 0 THEN 'pending' ELSE 'sent' END
		FROM generate_series(1, 100000) n`)
	outbox := open(t, db.URL)
	r, err := ReadReport(t.Context(), outbox, 1000)
	require.NoError(t, err)
	assert.InEpsilon(t, 50_000, r.Pending, 0.05)
	assert.InEpsilon(t, 50_000, r.Sent, 0.05)
	assert.Equal(t, []string{"backlog", "pending", "sent"}, r.Estimated)
	for _, f := range []Filter{{}, {Key: "k7"}, {Statuses: []string{"sent"}}, {Statuses: []string{"pending"}}} {
		events, more, err := List(t.Context(), outbox, f, 20, false)
		require.NoError(t, err)
		require.True(t, more)
		_, err = outbox.Inspect(t.Context(), events[0].ID, 100)
		require.NoError(t, err)
	}
	events, _, err := List(t.Context(), outbox, Filter{Key: "k7"}, 1, false)
	require.NoError(t, err)
	assert.EqualValues(t, 1, apply(t, outbox, Discard(), Filter{IDs: idsOf(events)}))

	outbox.Close() // A session reports its statistics when it ends.
	const stats = ` FROM pg_stat_user_tables WHERE relname = 'events'`
	testenv.Eventually(t, "the statistics", func() bool { return testenv.Value[bool](t, db, `SELECT n_tup_upd = 1`+stats) })
	assert.Less(t, testenv.Value[int](t, db, `SELECT seq_tup_read + idx_tup_fetch`+stats), 60_000, "rows read, the sample's among them")

	exact, err := ReadReport(t.Context(), open(t, db.URL), ExactCount)
	require.NoError(t, err)
	assert.Equal(t, []int64{50_000, 49_999}, []int64{exact.Pending, exact.Sent})
	assert.Empty(t, exact.Estimated)
}

func TestGaugeReadsOnlyOnDemandAndSharesTheReading(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		readings := 0
		gauge := NewGauge(func(ctx context.Context) (int, error) { readings++; return readings, ctx.Err() })
		read := func() int {
			gone, cancel := context.WithCancel(t.Context())
			cancel()
			n, err := gauge.Read(gone)
			require.NoError(t, err)
			return n
		}
		assert.Equal(t, []int{1, 1, 1}, []int{read(), read(), read()})
		time.Sleep(time.Hour)
		assert.Equal(t, 2, read())
		gauge.Expire()
		assert.Equal(t, 3, read())
	})
}

package store

import (
	"math"
	"regexp"
	"testing"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/postgres"
	"github.com/outbox-relay/relay/internal/testenv"
)

func newLine(t *testing.T) (Line, *testenv.Database) {
	t.Helper()
	db := testenv.NewDatabase(t)
	config, err := postgres.Parse(db.URL)
	require.NoError(t, err)
	s, err := Open(t.Context(), config, "outbox")
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return Line{Store: s, Exchange: "events", MaxBytes: 1 << 20}, db
}

func scanAll(t *testing.T, l Line) []*event.Row {
	t.Helper()
	batch, err := l.Read(t.Context(), event.Read{Scan: []event.Range{{Lo: math.MinInt64, Hi: math.MaxInt64}}, Limit: 100, Inline: 1000})
	require.NoError(t, err)
	return batch.Scanned
}

// useEveryStatement runs each of delivery's statements at least once.
func useEveryStatement(t *testing.T, l Line, db *testenv.Database) {
	t.Helper()
	ctx := t.Context()
	db.Exec(t, `INSERT INTO outbox.events (type, key, payload) SELECT 't', 'k' || i % 2, '1' FROM generate_series(1, 5) i`)
	rows := scanAll(t, l)
	require.NoError(t, l.Mark(ctx, []event.Mark{
		{Version: rows[0].Version, Status: event.Failed},
		{Version: rows[1].Version, Status: event.Unrouted, Wait: event.ForRetry},
		{Version: rows[2].Version, Status: event.Sent},
	}))
	_, errLoad := l.Read(ctx, event.Read{Load: []int64{rows[3].Seq}})
	_, _, errRelease := l.Release(ctx, []event.Version{rows[1].Version})
	_, _, errDue := l.Due(ctx, 10)
	_, errFollowers := l.Followers(ctx, []string{"k0"}, 10)
	_, errWalk := l.WalkHeldKeys(ctx, "", 10)
	_, errOldest := l.OldestWaiters(ctx, event.Survey{Limit: 10})
	_, errKeyless := l.KeylessFollowers(ctx, 10)
	_, errWaiters := l.Waiters(ctx, []event.Cursor{{}}, 10, 10)
	_, errExpire := l.ExpireUnrouted(ctx, 0, 10)
	for _, err := range []error{errLoad, errRelease, errDue, errFollowers, errWalk, errOldest, errKeyless, errWaiters, errExpire} {
		require.NoError(t, err)
	}
}

// Plans are made once for a connection, often while the table is empty, and must suit millions of rows.
func TestDeliveryPlansIgnoreStatistics(t *testing.T) {
	t.Parallel()
	for name, history := range map[string]string{
		"never analysed": `SELECT`,
		"empty":          `VACUUM ANALYZE outbox.events`,
		"all sent": `INSERT INTO outbox.events (type, key, payload, status) SELECT 't', 'k' || i, '1', 'sent' FROM generate_series(1, 5000) i;
			ANALYZE outbox.events`,
		"all pending on one key": `INSERT INTO outbox.events (type, key, payload) SELECT 't', 'k', '1' FROM generate_series(1, 5000) i;
			ANALYZE outbox.events`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, db := newLine(t)
			db.Exec(t, history)
			useEveryStatement(t, l, db)
			plans := genericPlans(t, l)
			require.Len(t, plans, 16)
			for statement, plan := range plans {
				requireOnlyProbes(t, statement, plan)
			}
		})
	}
}

func genericPlans(t *testing.T, l Line) map[string]string {
	t.Helper()
	plans := map[string]string{}
	for _, conn := range l.pool.AcquireAllIdle(t.Context()) {
		defer conn.Release()
		rows, _ := conn.Query(t.Context(), `SELECT statement, format('EXPLAIN (COSTS OFF) EXECUTE %I%s', name,
			(SELECT '(' || string_agg('NULL', ',') || ')' FROM unnest(parameter_types))) FROM pg_prepared_statements`)
		prepared, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Statement, Explain string }])
		require.NoError(t, err)
		for _, p := range prepared {
			rows, _ := conn.Query(t.Context(), p.Explain, pgx.QueryExecModeSimpleProtocol)
			lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
			require.NoError(t, err)
			for _, line := range lines {
				plans[p.Statement] += line + "\n"
			}
		}
	}
	return plans
}

var eventsScan = regexp.MustCompile(`(?m)(\w[\w ]*Scan)(?: using (\w+))? on events\b.*\n(?: *(\w+ Cond): (.*))?`)

func requireOnlyProbes(t *testing.T, statement, plan string) {
	t.Helper()
	leading := map[string]string{
		"events_pkey": `^\(id =`, "events_line": `^\(+seq`, "events_scheduled": `^\(COALESCE`, "events_retry": `^\(+status.*route`,
		"events_holding": `^\(+key`, "events_unrouted": `^\(+key`, "events_stuck": `^\(+CASE`, "": `ctid`,
	}
	for _, scan := range eventsScan.FindAllStringSubmatch(plan, -1) {
		index, condition := scan[2], scan[4]
		// Asking whether any such row exists stops at an index's first entry.
		if statement == readEpoch && (index == "events_holding" || index == "events_unrouted") {
			continue
		}
		require.Contains(t, leading, index, "%s\n%s", statement, plan)
		require.Regexp(t, leading[index], condition, "%s\n%s", statement, plan)
	}
}

func TestLateMarkCannotUndoAReplay(t *testing.T) {
	t.Parallel()
	l, db := newLine(t)
	db.Exec(t, `INSERT INTO outbox.events (type, payload) VALUES ('replayed', '1'), ('sent', '2')`)
	rows := scanAll(t, l)
	db.Exec(t, `UPDATE outbox.events SET revision = 1 WHERE type = 'replayed'; UPDATE outbox.events SET status = 'sent' WHERE type = 'sent'`)
	require.NoError(t, l.Mark(t.Context(), []event.Mark{
		{Version: rows[0].Version, Status: event.Sent},
		{Version: rows[1].Version, Status: event.Failed},
	}))
	require.Equal(t, []string{"pending", "sent"}, testenv.Column[string](t, db, `SELECT status FROM outbox.events ORDER BY seq`))
}

func TestRepeatedMarkChargesOnce(t *testing.T) {
	t.Parallel()
	l, db := newLine(t)
	db.Exec(t, `INSERT INTO outbox.events (type, payload) VALUES ('t', '1')`)
	marks := []event.Mark{{Version: scanAll(t, l)[0].Version, Status: event.Pending, Wait: event.ForRetry, Charged: true, Reason: "cut \xc3"}}
	require.NoError(t, l.Mark(t.Context(), marks))
	require.NoError(t, l.Mark(t.Context(), marks))
	require.Equal(t, "1 cut ?", testenv.Value[string](t, db, `SELECT attempts || ' ' || last_error FROM outbox.events`))
}

func TestLeaseHasOneHolder(t *testing.T) {
	t.Parallel()
	l, _ := newLine(t)
	ctx, first, second := t.Context(), uuid.New(), uuid.New()
	expect := func(want bool) func(bool, error) {
		return func(held bool, err error) {
			t.Helper()
			require.NoError(t, err)
			require.Equal(t, want, held)
		}
	}
	expect(true)(l.AcquireLease(ctx, first, "first", 50*time.Second))
	expect(false)(l.AcquireLease(ctx, second, "second", 50*time.Second))
	expect(true)(l.RenewLease(ctx, first, 0))
	expect(true)(l.AcquireLease(ctx, second, "second", 50*time.Second))
	expect(false)(l.RenewLease(ctx, first, 50*time.Second))
}

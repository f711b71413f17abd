package ops

import (
	"context"
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/internal/testenv"
)

func plan(t *testing.T, outbox *store.Store, action Action, f Filter) *Plan {
	t.Helper()
	p, err := NewPlan(t.Context(), outbox, action, f)
	require.NoError(t, err)
	return p
}

func apply(t *testing.T, outbox *store.Store, action Action, f Filter) int64 {
	t.Helper()
	changed, err := plan(t, outbox, action, f).Apply(t.Context(), func(int) {})
	require.NoError(t, err)
	return changed
}

func TestEachActionTakesOnlyItsOwnEvents(t *testing.T) {
	t.Parallel()
	db, outbox := sample(t)
	db.Exec(t, `CREATE TABLE saved AS SELECT id, status, waits_for, sent_at, discarded_at FROM outbox.events`)
	for i, c := range []struct {
		action   Action
		statuses []string
		want     string
	}{
		{Retry(), nil, "pending: failed unrouted refused"},
		{Retry(), []string{"pending", "discarded"}, "pending: discarded refused"},
		{Discard(), nil, "discarded: failed unrouted refused"},
		{Discard(), []string{"pending"}, "discarded: scheduled unseen refused held in-line"},
		{Replay(""), nil, "pending: sent-old sent-new"},
	} {
		apply(t, outbox, c.action, Filter{Statuses: c.statuses})
		assert.Equal(t, []string{c.want}, testenv.Column[string](t, db, `
			SELECT status || ': ' || string_agg(type, ' ' ORDER BY seq) FROM outbox.events WHERE revision > 0
			GROUP BY status, waits_for, sent_at, discarded_at IS NULL`))
		assert.Equal(t, i+1, testenv.Value[int](t, db, `SELECT value FROM outbox.epoch`), "the relay is told")
		db.Exec(t, `UPDATE outbox.events e SET (status, waits_for, sent_at, discarded_at, revision) =
			(s.status, s.waits_for, s.sent_at, s.discarded_at, 0) FROM saved s WHERE s.id = e.id`)
	}
	_, err := NewPlan(t.Context(), outbox, Replay(""), Filter{Statuses: []string{"failed"}})
	require.ErrorContains(t, err, "replay takes sent and discarded events")
}

func TestPlanLeavesAloneWhatItCannotChange(t *testing.T) {
	t.Parallel()
	db, outbox := sample(t)
	p := plan(t, outbox, Discard(), Filter{IDs: []uuid.UUID{idOf(t, db, "sent-new"), uuid.New(), idOf(t, db, "in-line"), idOf(t, db, "failed")}})
	require.Len(t, p.Skipped, 2)
	assert.Contains(t, p.Skipped[0], "is sent")
	assert.Contains(t, p.Skipped[1], "does not exist")

	db.Exec(t, `UPDATE outbox.events SET status = 'sent' WHERE type = 'in-line'`)
	changed, err := p.Apply(t.Context(), func(int) {})
	require.NoError(t, err)
	assert.EqualValues(t, 1, changed, "an event that was sent after planning stays sent")
}

func TestBatchesKeepTheOrderOfAKey(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	outbox := open(t, db.URL)
	db.Exec(t, `INSERT INTO outbox.events (type, key, payload, status, sent_at)
		SELECT 't', 'k', '{}', 'sent', now() - n * interval '1s' FROM generate_series(1, 2500) n`)
	firstBatch := func(action Action, f Filter, status string) []int {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		changed, err := plan(t, outbox, action, f).Apply(ctx, func(int) { cancel() })
		require.ErrorIs(t, err, context.Canceled)
		assert.EqualValues(t, changeBatch, changed)
		return testenv.Value[[]int](t, db, `SELECT ARRAY[min(seq), max(seq)] FROM outbox.events WHERE status = $1`, status)
	}
	assert.Equal(t, []int{1, 2000}, firstBatch(Replay(""), Filter{}, "pending"))
	assert.EqualValues(t, 500, apply(t, outbox, Replay(""), Filter{}))
	assert.Equal(t, []int{501, 2500}, firstBatch(Discard(), Filter{Statuses: []string{"pending"}}, "discarded"))
}

func TestBatchIsRetriedAfterADeadlock(t *testing.T) {
	t.Parallel()
	db, outbox := sample(t)
	db.Exec(t, `CREATE SEQUENCE tries;
		CREATE FUNCTION deadlock_once() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN IF nextval('tries') = 2 THEN RAISE deadlock_detected; END IF; RETURN NEW; END $$;
		CREATE TRIGGER deadlock BEFORE UPDATE ON outbox.events FOR EACH ROW EXECUTE FUNCTION deadlock_once()`)
	assert.EqualValues(t, 3, apply(t, outbox, Retry(), Filter{}))
}

func TestARevivedEventIsNotAsOldAsTheOriginal(t *testing.T) {
	t.Parallel()
	db, outbox := sample(t)
	lag := func() float64 {
		s, err := ReadStatus(t.Context(), outbox, QuickCount)
		require.NoError(t, err)
		return s.OldestPendingSeconds
	}
	apply(t, outbox, Discard(), Filter{Statuses: []string{"scheduled"}})
	assert.EqualValues(t, 2, apply(t, outbox, Replay("one-queue"), Filter{}))
	assert.EqualValues(t, 2, apply(t, outbox, Retry(), Filter{Statuses: []string{"discarded"}}))
	assert.InDelta(t, 3600, lag(), 300, "the refused event is still the oldest")
	assert.True(t, testenv.Value[bool](t, db, `SELECT deliver_at > now() FROM outbox.events WHERE type = 'scheduled'`), "a delay stands")
	replayed, err := outbox.Inspect(t.Context(), idOf(t, db, "sent-old"), 0)
	require.NoError(t, err)
	assert.Equal(t, "one-queue", replayed.ReplayExchange)

	apply(t, outbox, Retry(), Filter{})
	assert.InDelta(t, 7*3600, lag(), 300, "a stuck event has really waited")
}

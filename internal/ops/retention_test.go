package ops

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func always() bool { return true }

func TestRetentionDeletesOnlyWhatFinishedLongAgo(t *testing.T) {
	t.Parallel()
	db, outbox := sample(t)
	retention := &Retention{Outbox: outbox, Keep: time.Hour, Active: always}
	require.NoError(t, retention.Pass(t.Context()))
	assert.EqualValues(t, 1, retention.Deleted(), "an old event that was only just discarded stays")

	replay := db.Begin(t)
	_, err := replay.Exec(t.Context(), `UPDATE outbox.events SET status = 'pending' WHERE type = 'sent-new'`)
	require.NoError(t, err)
	retention.Keep = 0
	require.NoError(t, retention.Pass(t.Context()), "it does not wait for a locked row")
	require.NoError(t, replay.Commit(t.Context()))
	require.NoError(t, retention.Pass(t.Context()))
	assert.Equal(t, []string{"failed", "unrouted", "scheduled", "unseen", "refused", "held", "sent-new", "in-line"},
		testenv.Column[string](t, db, `SELECT type FROM outbox.events ORDER BY seq`))
}

// VACUUM stands in for autovacuum, which wakes only once a minute.
func TestTableSizeLevelsOff(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	db.Exec(t, `ALTER TABLE outbox.events SET (autovacuum_enabled = off)`)
	retention := &Retention{Outbox: open(t, db.URL), Active: always}
	var sizes []int
	// How soon space is reused depends on the other transactions on the server.
	testenv.Eventually(t, "four rounds of events to add nothing to the table's size", func() bool {
		db.Exec(t, `INSERT INTO outbox.events (type, key, payload) SELECT 't', 'k' || n % 100, '{}' FROM generate_series(1, 3000) n`)
		db.Exec(t, `UPDATE outbox.events SET status = 'sent', sent_at = now()`)
		require.NoError(t, retention.Pass(t.Context()))
		db.Exec(t, `VACUUM outbox.events`)
		sizes = append(sizes, testenv.Value[int](t, db, `SELECT pg_total_relation_size('outbox.events')`))
		return len(sizes) > 4 && sizes[len(sizes)-1] <= sizes[len(sizes)-5]
	})
	assert.EqualValues(t, 3000*len(sizes), retention.Deleted())
}

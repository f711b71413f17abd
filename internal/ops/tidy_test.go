package ops

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestTidierSparesTheNextScanTheDeadEntries(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	db.Exec(t, `ALTER TABLE outbox.events SET (autovacuum_enabled = off);
		INSERT INTO outbox.events (type, payload) SELECT 't', '{}' FROM generate_series(1, 5000)`)
	db.Exec(t, `UPDATE outbox.events SET status = 'sent'`)
	// A bitmap scan skips the entries known to be dead, and finds out about no others.
	conn := testenv.Connect(t, db.URL)
	_, err := conn.Exec(t.Context(), `SET enable_seqscan = off; SET enable_indexscan = off`)
	require.NoError(t, err)
	entries := func() float64 {
		var plans []struct {
			Plan struct {
				Plans []struct {
					Rows float64 `json:"Actual Rows"`
				}
			}
		}
		const scan = `EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM outbox.events WHERE waits_for IS NULL AND status = 'pending'`
		require.NoError(t, conn.QueryRow(t.Context(), scan).Scan(&plans))
		return plans[0].Plan.Plans[0].Rows
	}
	require.EqualValues(t, 5000, entries())

	tidier := NewTidier(open(t, db.URL))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { tidier.Run(ctx) })
	testenv.Eventually(t, "the entries to be known dead", func() bool {
		for range tidyEvery {
			tidier.Delivered()
		}
		return entries() == 0
	})
}

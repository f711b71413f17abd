package delivery_test

import (
	"strings"
	"testing"

	"github.com/outbox-relay/relay/internal/testenv"
)

// With no queue bound each message comes back, so the relay itself has to read its headers.
func TestHeadersThatTheClientCannotReadFailOnlyTheirEvent(t *testing.T) {
	r := newRig(t)
	r.start()
	r.db.Exec(t, `SELECT outbox.enqueue('t', '0', headers => repeat('{"a":', n) || '1' || repeat('}', n)) FROM unnest('{40,32}'::int[]) n`)
	r.db.Exec(t, `SELECT outbox.enqueue('t', '0', headers => jsonb_build_object('a', array_fill(true, ARRAY[n]))) FROM unnest('{9000,8000}'::int[]) n`)
	r.db.Exec(t, `SELECT outbox.enqueue('t', '0', headers => (SELECT jsonb_object_agg(i, true) FROM generate_series(1, n) i)) FROM unnest('{9000,8000}'::int[]) n`)
	testenv.Eventually(t, "each event to be settled", func() bool {
		return testenv.Value[string](t, r.db, `SELECT string_agg(status::text, '' ORDER BY seq) FROM outbox.events`) == strings.Repeat("failed"+"unrouted", 3)
	})
}

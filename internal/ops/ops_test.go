package ops

import (
	"testing"
	"uuid"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/outbox-relay/relay/internal/postgres"
	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/internal/testenv"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"),
		goleak.IgnoreAnyFunction("github.com/jackc/pgx/v5/pgxpool.(*Pool).triggerHealthCheck.func1"))
}

func open(t *testing.T, url string) *store.Store {
	t.Helper()
	config, err := postgres.Parse(url)
	require.NoError(t, err)
	outbox, err := store.Open(t.Context(), config, "outbox")
	require.NoError(t, err)
	t.Cleanup(outbox.Close)
	return outbox
}

// sample returns an outbox with rows of every kind. Each row's type is its name.
func sample(t *testing.T) (*testenv.Database, *store.Store) {
	t.Helper()
	db := testenv.NewDatabase(t)
	db.Exec(t, `
INSERT INTO outbox.events (type, key, status, waits_for, last_error, created_at, deliver_at, sent_at, discarded_at, payload)
SELECT type, key, status, waits_for, last_error, now() - age::interval, now() + delay::interval,
	CASE status WHEN 'sent' THEN now() - age::interval END, CASE status WHEN 'discarded' THEN now() END, '{}'
FROM (VALUES
	('sent-old',  'a',  'sent',      NULL,          NULL,          '9h',  NULL),
	('discarded', 'a',  'discarded', NULL,          NULL,          '8h',  NULL),
	('failed',    'a',  'failed',    NULL,          'too large',   '7h',  NULL),
	('unrouted',  'b',  'unrouted',  'retry',       'no queue',    '6h',  NULL),
	('scheduled', 'c',  'pending',   'time',        NULL,          '5h',  '1h'),
	('unseen',    NULL, 'pending',   NULL,          NULL,          '4h',  '1h'),
	('refused',   'd',  'pending',   'retry',       'no exchange', '60m', NULL),
	('held',      'a',  'pending',   'predecessor', NULL,          '50m', NULL),
	('sent-new',  'e',  'sent',      NULL,          NULL,          '40m', NULL),
	('in-line',   'e',  'pending',   NULL,          NULL,          '30m', NULL)
) sample (type, key, status, waits_for, last_error, age, delay)`)
	return db, open(t, db.URL)
}

func idOf(t *testing.T, db *testenv.Database, name string) uuid.UUID {
	t.Helper()
	return testenv.Value[uuid.UUID](t, db, `SELECT id FROM outbox.events WHERE type = $1`, name)
}

func activate(t *testing.T, db *testenv.Database) {
	t.Helper()
	db.Exec(t, `INSERT INTO outbox.lease VALUES (true, gen_random_uuid(), 'host:1', now() - interval '1h', now() + interval '1h')`)
}

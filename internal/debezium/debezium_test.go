package debezium_test

import (
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/internal/debezium"
	"github.com/outbox-relay/relay/internal/testenv"
)

const usualTable = `CREATE TABLE outboxevent (id uuid PRIMARY KEY, aggregatetype varchar(255) NOT NULL,
	aggregateid varchar(255) NOT NULL, type varchar(255) NOT NULL, payload jsonb)`

const insertOne = `INSERT INTO outboxevent VALUES (gen_random_uuid(), 'Order', '7', 'OrderCreated', '{}')`

func TestAnUnchangedApplicationIsRelayed(t *testing.T) {
	t.Parallel()
	db, vhost := testenv.NewBareDatabase(t), testenv.NewVhost(t)
	role, url := db.NewRole(t)
	db.Exec(t, usualTable+`; GRANT INSERT, DELETE ON outboxevent TO `+role)
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_SCHEMA"] = "Shop-Outbox"
	for range 2 {
		testenv.MustCLI(t, env, "migrate", "--debezium", "outboxevent")
	}
	orders := vhost.Subscribe(t, "events", "Order.#")
	testenv.NewRelay(t, env)

	first, second := uuid.New().String(), uuid.New().String()
	_, err := testenv.Connect(t, url).Exec(t.Context(), `BEGIN; `+insertOne+`; ROLLBACK;
		INSERT INTO outboxevent VALUES ('`+first+`', 'Order', '7', 'OrderCreated', '{"total": 1.50}'),
			('`+second+`', 'Order', '7', 'OrderDeleted', NULL);
		DELETE FROM outboxevent`)
	require.NoError(t, err)

	got := orders.WaitFor(t, first, second)
	require.Len(t, got, 2)
	assert.Equal(t, []string{first, "OrderCreated", "Order.OrderCreated", `{"total": 1.50}`, "application/json"},
		[]string{got[0].MessageId, got[0].Type, got[0].RoutingKey, string(got[0].Body), got[0].ContentType})
	assert.Subset(t, got[0].Headers, map[string]any{"outbox-key": "7", "id": first, "aggregatetype": "Order", "aggregateid": "7"})
	assert.Empty(t, got[1].Body)
}

func TestOtherColumnTypesWork(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	conn := testenv.Connect(t, db.URL)
	db.Exec(t, `CREATE TABLE "it's \ Text" (id bigserial, aggregatetype text, aggregateid bigint, type text, payload varchar, extra int);
		CREATE TABLE parted (id text, aggregatetype text, aggregateid uuid, type text, payload bytea) PARTITION BY LIST (type);
		CREATE TABLE part PARTITION OF parted DEFAULT`)
	for _, table := range []string{`"it's \ Text"`, "public.parted"} {
		require.NoError(t, debezium.Install(t.Context(), conn, "outbox", table))
	}
	db.Exec(t, `INSERT INTO "it's \ Text" (aggregatetype, aggregateid, type, payload) VALUES ('a', 1, 'b', '{"z":1,  "a":2}'), ('a', 1, NULL, 'no\json');
		INSERT INTO parted VALUES ('x', 'a', NULL, 'b', '\x00ff')`)
	assert.Equal(t, []string{`1|b|a.b|1|{"z":1,  "a":2}`, `2|a|a|1|\x6e6f5c6a736f6e`, `x|b|a.b|\x00ff`}, testenv.Column[string](t, db,
		`SELECT concat_ws('|', headers->>'id', type, routing_key, key, payload, payload_bytes) FROM outbox.events ORDER BY seq`))
}

func TestAWrongTableIsRefused(t *testing.T) {
	t.Parallel()
	db := testenv.NewBareDatabase(t)
	db.Exec(t, `CREATE TABLE orders (id int, type text, payload json)`)
	for table, want := range map[string]string{"orders": "lacks the columns aggregateid, aggregatetype", "absent": "does not exist", "": "needs a table"} {
		result := testenv.CLI(t, testenv.Env{"RELAY_DATABASE_URL": db.URL}, "migrate", "--debezium", table)
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, want)
	}
	db.Exec(t, `INSERT INTO orders DEFAULT VALUES`)
}

func TestInsertsDoNotQueueBehindAnInstallThatWaits(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	db.Exec(t, usualTable)
	long, conn := db.Begin(t), testenv.Connect(t, db.URL)
	_, err := long.Exec(t.Context(), insertOne)
	require.NoError(t, err)
	pid := conn.PgConn().PID()
	var install errgroup.Group
	install.Go(func() error { return debezium.Install(t.Context(), conn, "outbox", "outboxevent") })
	testenv.Eventually(t, "the install to wait", func() bool { return testenv.Value[bool](t, db, `SELECT pg_blocking_pids($1) <> '{}'`, pid) })

	db.Exec(t, `SET LOCAL lock_timeout = '30s'; `+insertOne)
	require.NoError(t, long.Commit(t.Context()))
	require.NoError(t, install.Wait())

	const relayed = `SELECT count(*) FROM outbox.events`
	assert.Zero(t, testenv.Value[int](t, db, relayed), "earlier rows are left alone")
	db.Exec(t, `WITH old AS (DELETE FROM outboxevent RETURNING *) INSERT INTO outboxevent SELECT * FROM old`)
	assert.Equal(t, 2, testenv.Value[int](t, db, relayed), "until they are inserted again, as the manual says")
}

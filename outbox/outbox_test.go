package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"

	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/outbox"
)

// commit enqueues events in a transaction of its own, and commits even after an error if it can.
type commit func(ctx context.Context, o *outbox.Outbox, events ...outbox.Event) ([]uuid.UUID, error)

func viaPgx(t *testing.T, url string) commit {
	conn := testenv.Connect(t, url)
	return func(ctx context.Context, o *outbox.Outbox, events ...outbox.Event) ([]uuid.UUID, error) {
		tx, err := conn.Begin(ctx)
		require.NoError(t, err)
		defer tx.Commit(ctx) //nolint:errcheck // The tests look at the table.
		return o.Enqueue(ctx, tx, events...)
	}
}

func viaSQL(t *testing.T, driver, url string) commit {
	db, err := sql.Open(driver, url)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return func(ctx context.Context, o *outbox.Outbox, events ...outbox.Event) ([]uuid.UUID, error) {
		tx, err := db.BeginTx(ctx, nil)
		require.NoError(t, err)
		defer tx.Commit() //nolint:errcheck // The tests look at the table.
		return o.EnqueueSQL(ctx, tx, events...)
	}
}

// eachDriver runs test as a role that has only a writer's grants, on an empty outbox in a custom schema.
func eachDriver(t *testing.T, test func(t *testing.T, db *testenv.Database, enqueue func(...outbox.Event) ([]uuid.UUID, error))) {
	db := testenv.NewBareDatabase(t)
	require.NoError(t, testenv.Migrate(t.Context(), db.URL, "shop"))
	role, url := db.NewRole(t)
	db.Exec(t, `SELECT shop.grant_writer($1::text::regrole)`, role)
	shop, err := outbox.New("shop")
	require.NoError(t, err)
	for name, write := range map[string]commit{
		"pgx":                 viaPgx(t, url),
		"pgx unprepared":      viaPgx(t, testenv.WithParam(url, "default_query_exec_mode", "exec")),
		"pgx simple protocol": viaPgx(t, testenv.WithParam(url, "default_query_exec_mode", "simple_protocol")),
		"database/sql pgx":    viaSQL(t, "pgx", url),
		"database/sql pq":     viaSQL(t, "postgres", url),
	} {
		t.Run(name, func(t *testing.T) {
			db.Exec(t, `DELETE FROM shop.events`)
			test(t, db, func(events ...outbox.Event) ([]uuid.UUID, error) { return write(t.Context(), shop, events...) })
		})
	}
}

func event(key string) outbox.Event {
	return outbox.Event{Type: "order.created", Key: key, Payload: []byte(`{}`)}
}

func TestEveryFieldIsStoredOnEveryPath(t *testing.T) {
	t.Parallel()
	const payload = `{"z": 1.10,  "a":"<é\\ \u0000 '\"$1>"}`
	at := time.Date(2031, 2, 3, 4, 5, 6, 7000, time.FixedZone("", 3600))
	full := outbox.Event{
		Type: "t", Key: `k"\'`, Payload: []byte(payload), ContentType: "application/x", Headers: map[string]any{"n": int64(1<<63 - 1)},
		Exchange: new(""), RoutingKey: new("r"), CorrelationID: "c", ReplyTo: "q", Priority: 255,
		TTL: 1500 * time.Microsecond, DeliverAt: at, CreatedAt: at.Add(time.Hour),
	}
	events := []outbox.Event{
		full, {Type: "t", PayloadBytes: []byte("\x00\\\xff")}, {Type: "t", PayloadBytes: []byte{}},
		{Type: "t", Key: "k", Payload: []byte(payload), Headers: map[string]any{"h": 1}},
		{Type: "t", Payload: []byte(`1`), Exchange: new("")},
	}
	want := []string{
		`t|k"\'|` + payload + `|application/x|{"n": 9223372036854775807}||r|c|q|255|2|2031-02-03 03:05:06.000007|2031-02-03 04:05:06.000007`,
		`t|\x005cff|now`, `t|\x|now`, `t|k|` + payload + `|{"h": 1}|now`, `t|1||now`,
	}
	eachDriver(t, func(t *testing.T, db *testenv.Database, enqueue func(...outbox.Event) ([]uuid.UUID, error)) {
		for _, path := range []struct{ ownIDs, together bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
			batch := append([]outbox.Event(nil), events...)
			var ids []uuid.UUID
			for i := range batch {
				if path.ownIDs {
					batch[i].ID = uuid.New()
				}
				if !path.together {
					id, err := enqueue(batch[i])
					require.NoError(t, err)
					ids = append(ids, id...)
				}
			}
			if path.together {
				var err error
				ids, err = enqueue(batch...)
				require.NoError(t, err)
			}
			assert.Equal(t, want, testenv.Column[string](t, db, `SELECT concat_ws('|', type, key, payload, payload_bytes,
				content_type, headers, exchange, routing_key, correlation_id, reply_to, priority, ttl_ms, deliver_at AT TIME ZONE 'UTC',
				CASE WHEN created_at BETWEEN now() - interval '1h' AND now() THEN 'now' ELSE (created_at AT TIME ZONE 'UTC')::text END)
				FROM shop.events WHERE id = ANY ($1) ORDER BY seq`, ids), "%+v", path)
		}
	})
}

func TestManyEventsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, db *testenv.Database, enqueue func(...outbox.Event) ([]uuid.UUID, error)) {
		events := make([]outbox.Event, 4500) // More than one statement could bind as parameters.
		for i := range events {
			events[i] = event(strconv.Itoa(i % 7))
		}
		generated, err := enqueue(events...)
		require.NoError(t, err)
		for i := range 50 {
			events[2*i].ID = uuid.New()
		}
		mixed, err := enqueue(events[:100]...)
		require.NoError(t, err)
		assert.Equal(t, events[2].ID, mixed[2])
		assert.Equal(t, append(generated, mixed...), testenv.Column[uuid.UUID](t, db, `SELECT id FROM shop.events ORDER BY seq`))
	})
}

func TestAnIDIsEnqueuedOnce(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, db *testenv.Database, enqueue func(...outbox.Event) ([]uuid.UUID, error)) {
		first := event("a")
		first.ID = uuid.New()
		for _, again := range [][]outbox.Event{{first, first}, {first}, {first, event("b")}} {
			ids, err := enqueue(again...)
			require.NoError(t, err)
			assert.Equal(t, first.ID, ids[0])
		}
		clash := first
		clash.Key = "other"
		for _, events := range [][]outbox.Event{{clash}, {event("c"), clash}} {
			_, err := enqueue(events...)
			require.ErrorContains(t, err, "another type or key")
		}
		assert.Equal(t, []string{"a", "b"}, testenv.Column[string](t, db, `SELECT key FROM shop.events ORDER BY seq`))
	})
}

func TestABadEventIsNamedAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	body := []byte(`1`)
	eachDriver(t, func(t *testing.T, db *testenv.Database, enqueue func(...outbox.Event) ([]uuid.UUID, error)) {
		for want, bad := range map[string]outbox.Event{
			"type_must_be":          {Payload: body},
			"exactly one":           {Type: "t"},
			"Payload and":           {Type: "t", Payload: body, PayloadBytes: body},
			"for type json":         {Type: "t", Payload: []byte(`{`)},
			"Payload must be UTF-8": {Type: "t", Payload: []byte("\"\xff\"")},
			"Key must be UTF-8":     {Type: "t", Key: "\x00", Payload: body},
			"routing_key_must_be":   {Type: "t", RoutingKey: new(strings.Repeat("é", 128)), Payload: body},
			"TTL":                   {Type: "t", TTL: -1, Payload: body},
			"Headers":               {Type: "t", Headers: map[string]any{"f": t.Name}, Payload: body},
		} {
			for _, events := range [][]outbox.Event{{bad}, {event("good"), bad}} {
				_, err := enqueue(events...)
				require.ErrorContains(t, err, want)
			}
		}
		assert.Zero(t, testenv.Value[int](t, db, `SELECT count(*) FROM shop.events`))
	})
}

func TestEventsShareTheFateOfTheTransaction(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	for key, end := range map[string]func(pgx.Tx, context.Context) error{"kept": pgx.Tx.Commit, "undone": pgx.Tx.Rollback} {
		tx := db.Begin(t)
		_, err := outbox.Enqueue(t.Context(), tx, event(key))
		require.NoError(t, err)
		none, err := outbox.Enqueue(t.Context(), tx)
		require.NoError(t, err)
		assert.Empty(t, none)
		require.NoError(t, end(tx, t.Context()))
	}
	assert.Equal(t, []string{"kept"}, testenv.Column[string](t, db, `SELECT key FROM outbox.events`))
}

func TestTheTraceBecomesAHeader(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	const parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": parent, "tracestate": "a=b"})
	tenant, traced := event(""), event("")
	tenant.Headers, traced.Headers = map[string]any{"tenant": "x"}, map[string]any{"traceparent": "mine"}
	tx := db.Begin(t)
	_, err := outbox.Enqueue(ctx, tx, tenant, traced)
	require.NoError(t, err)
	require.NoError(t, tx.Commit(ctx))

	assert.Equal(t, []map[string]string{{"tenant": "x", "traceparent": parent, "tracestate": "a=b"}, {"traceparent": "mine"}},
		testenv.Column[map[string]string](t, db, `SELECT headers FROM outbox.events ORDER BY seq`))
	assert.Len(t, tenant.Headers, 1, "the caller's map is left alone")
}

func TestSetUpErrorsSayWhatToDo(t *testing.T) {
	t.Parallel()
	_, err := outbox.New(`a"b`)
	require.ErrorContains(t, err, "schema name")

	db := testenv.NewDatabase(t)
	_, url := db.NewRole(t)
	for schema, want := range map[string]string{"absent": "relay migrate", "outbox": "grant_writer"} {
		o, err := outbox.New(schema)
		require.NoError(t, err)
		for _, write := range []commit{viaPgx(t, url), viaSQL(t, "postgres", url)} {
			_, err = write(t.Context(), o, event(""))
			require.ErrorContains(t, err, want)
		}
	}
}

func TestImportsStayLight(t *testing.T) {
	t.Parallel()
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(deps), "pgx")
	assert.NotRegexp(t, `amqp|zap|prometheus|otel/sdk`, string(deps))
}

// BenchmarkCommit compares a transaction that calls Enqueue with one that runs the INSERT itself.
func BenchmarkCommit(b *testing.B) {
	conn := testenv.Connect(b, testenv.NewDatabase(b).URL)
	e := event("order-1")
	e.Payload = fmt.Appendf(nil, `{"pad":"%246s"}`, "")
	for name, write := range map[string]func(pgx.Tx) error{
		"INSERT": func(tx pgx.Tx) error {
			_, err := tx.Exec(b.Context(), `INSERT INTO outbox.events (type, key, payload) VALUES ($1, $2, $3)`, e.Type, e.Key, e.Payload)
			return err
		},
		"Enqueue": func(tx pgx.Tx) error {
			_, err := outbox.Enqueue(b.Context(), tx, e)
			return err
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, pgx.BeginFunc(b.Context(), conn, write))
			}
		})
	}
}

func TestPackageFunctionsWriteToTheDefaultSchema(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), testenv.NewDatabase(t)
	conn := testenv.Connect(t, db.URL)
	require.NoError(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		_, err := outbox.Enqueue(ctx, tx, event("pgx"))
		return err
	}))

	pool, err := sql.Open("pgx", db.URL)
	require.NoError(t, err)
	defer pool.Close()
	tx, err := pool.BeginTx(ctx, nil)
	require.NoError(t, err)
	_, err = outbox.EnqueueSQL(ctx, tx, event("sql"))
	require.NoError(t, err)
	require.NoError(t, tx.Commit())

	assert.Equal(t, []string{"pgx", "sql"}, testenv.Value[[]string](t, db, `SELECT array_agg(key ORDER BY seq) FROM outbox.events`))
}

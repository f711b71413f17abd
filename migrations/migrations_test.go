package migrations_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/migrations"
)

// The tools are run by version, which keeps them out of go.mod.
var (
	golangMigrate = []string{"run", "-tags=postgres", "github.com/golang-migrate/migrate/v4/cmd/migrate@v4.20.1"}
	goose         = []string{
		"run", "-tags=no_clickhouse,no_libsql,no_mssql,no_mysql,no_sqlite3,no_vertica,no_ydb", "github.com/pressly/goose/v3/cmd/goose@v3.30.2",
	}
)

func command(t *testing.T, name string, args ...string) {
	output, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func psql(t *testing.T, url, file string) {
	command(t, "psql", "-X", "--single-transaction", "-v", "ON_ERROR_STOP=1", "-f", file, url)
}

func TestThePrintedSQLAppliesUnderOtherTools(t *testing.T) {
	t.Parallel()
	for name, tool := range map[string]struct {
		flags []string
		apply func(t *testing.T, url, file string)
	}{
		"psql": {nil, psql},
		"golang-migrate": {nil, func(t *testing.T, url, file string) {
			command(t, "go", append(golangMigrate, "-path", filepath.Dir(file), "-database", url, "up")...)
		}},
		"goose": {[]string{"--goose"}, func(t *testing.T, url, file string) {
			command(t, "go", append(goose, "-dir", filepath.Dir(file), "postgres", url, "up")...)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, vhost, dir := testenv.NewBareDatabase(t), testenv.NewVhost(t), t.TempDir()
			db.Exec(t, `CREATE TABLE legacy (id uuid, aggregatetype text, aggregateid text, type text, payload jsonb)`)
			for _, step := range []struct {
				file, schema string
				flags        []string
			}{
				{"1_outbox.up.sql", "", nil},
				{"2_custom.up.sql", "Shop-Events", nil},
				{"3_debezium.up.sql", "Shop-Events", []string{"--after=1", "--debezium=legacy"}},
				{"4_inbox.up.sql", "", []string{"--inbox"}},
			} {
				args := append(append([]string{"migrate", "--print"}, step.flags...), tool.flags...)
				file := filepath.Join(dir, step.file)
				require.NoError(t, os.WriteFile(file, []byte(testenv.MustCLI(t, testenv.Env{"RELAY_SCHEMA": step.schema}, args...)), 0o600))
				tool.apply(t, db.URL, file)
			}

			env := testenv.RelayEnv(db, vhost)
			assert.NotContains(t, testenv.MustCLI(t, env, "migrate"), "applied")
			assert.True(t, testenv.Value[bool](t, db, `SELECT inbox.claim('c', 'id')`))
			env["RELAY_SCHEMA"] = "Shop-Events"
			queue := vhost.Subscribe(t, "events", "#")
			testenv.NewRelay(t, env)
			db.Exec(t, `SELECT outbox.enqueue('other', '0'); SELECT "Shop-Events".enqueue('a', '1', 'k');
				INSERT INTO legacy VALUES (NULL, 'x', 'k', 'b', '2')`)
			got := queue.Wait(t, 2)
			assert.Equal(t, "1 2", string(got[0].Body)+" "+string(got[1].Body))
		})
	}
}

func TestTheFilesThemselvesApplyUnderPsql(t *testing.T) {
	t.Parallel()
	db := testenv.NewBareDatabase(t)
	require.ErrorIs(t, migrations.Check(t.Context(), db.Pool, "outbox"), migrations.ErrUnmigrated)
	all, err := migrations.All("outbox")
	require.NoError(t, err)
	for _, m := range all {
		psql(t, db.URL, m.Name)
	}
	require.NoError(t, migrations.Check(t.Context(), db.Pool, "outbox"))
}

func TestConcurrentRunsApplyEachMigrationOnce(t *testing.T) {
	t.Parallel()
	db := testenv.NewBareDatabase(t)
	db.Exec(t, `ALTER DATABASE `+db.Name+` SET default_transaction_isolation = serializable`)
	var applied atomic.Int64
	var runs errgroup.Group
	for range 4 {
		conn := testenv.Connect(t, db.URL)
		runs.Go(func() error {
			ran, err := migrations.Apply(t.Context(), conn, "outbox")
			applied.Add(int64(len(ran)))
			return err
		})
	}
	require.NoError(t, runs.Wait())
	assert.EqualValues(t, migrations.Latest(), applied.Load())
}

func TestARepeatedRunNeedsNoLockAndKeepsEvents(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	tx := db.Begin(t)
	_, err := tx.Exec(t.Context(), `SELECT outbox.enqueue('t', '1'); LOCK outbox.events`)
	require.NoError(t, err)
	env := testenv.Env{"RELAY_DATABASE_URL": testenv.WithParam(db.URL, "lock_timeout", "1s")}
	assert.Equal(t, "schema outbox is up to date\n", testenv.MustCLI(t, env, "migrate"))
	require.NoError(t, tx.Commit(t.Context()))
	assert.Equal(t, 1, testenv.Value[int](t, db, `SELECT count(*) FROM outbox.events`))
}

func TestOwningAnEmptySchemaIsEnough(t *testing.T) {
	t.Parallel()
	db := testenv.NewBareDatabase(t)
	role, url := db.NewRole(t)
	env := testenv.Env{"RELAY_DATABASE_URL": url}
	for schema, args := range map[string][]string{"outbox": {"migrate"}, "inbox": {"migrate", "--inbox"}} {
		refused := testenv.CLI(t, env, args...)
		assert.Equal(t, 1, refused.Code)
		assert.Contains(t, refused.Stderr, "may create schema "+schema)
		db.Exec(t, `CREATE SCHEMA `+schema+` AUTHORIZATION `+role)
		testenv.MustCLI(t, env, args...)
	}
}

func TestANewerSchemaIsRefusedOnlyIfItSaysSo(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	db.Exec(t, `INSERT INTO outbox.migrations VALUES ($1, 1)`, migrations.Latest()+1)
	require.NoError(t, migrations.Check(t.Context(), db.Pool, "outbox"))
	require.NoError(t, testenv.Migrate(t.Context(), db.URL, "outbox"))
	db.Exec(t, `UPDATE outbox.migrations SET min_version = version`)
	require.ErrorIs(t, migrations.Check(t.Context(), db.Pool, "outbox"), migrations.ErrRelayTooOld)
}

func TestDroppingTheSchemasUninstallsEverything(t *testing.T) {
	t.Parallel()
	db := testenv.NewBareDatabase(t)
	db.Exec(t, `CREATE TABLE legacy (id uuid, aggregatetype text, aggregateid text, type text, payload jsonb)`)
	const objects = `SELECT relname FROM pg_class UNION ALL SELECT proname FROM pg_proc UNION ALL SELECT tgname FROM pg_trigger
		UNION ALL SELECT typname FROM pg_type UNION ALL SELECT nspname FROM pg_namespace ORDER BY 1`
	before := testenv.Column[string](t, db, objects)
	env := testenv.Env{"RELAY_DATABASE_URL": db.URL}
	testenv.MustCLI(t, env, "migrate", "--debezium", "legacy")
	testenv.MustCLI(t, env, "migrate", "--inbox")

	db.Exec(t, `DROP SCHEMA outbox CASCADE; DROP SCHEMA inbox CASCADE; INSERT INTO legacy DEFAULT VALUES`)
	assert.Equal(t, before, testenv.Column[string](t, db, objects))
	assert.Contains(t, testenv.MustCLI(t, env, "migrate"), "applied")
}

func TestBadFlagsAndSchemasAreRefused(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"": "set RELAY_DATABASE_URL", "--goose": "add --print", "--print --after=99": "stop at", "--inbox --debezium=t": "inbox",
	} {
		result := testenv.CLI(t, nil, append([]string{"migrate"}, strings.Fields(args)...)...)
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, want)
		assert.Empty(t, result.Stdout)
	}
	for _, schema := range []string{"", `a"b`, "a'b", "a%s", "pg_x", "1a", strings.Repeat("a", 64)} {
		_, err := migrations.All(schema)
		assert.Error(t, err, schema)
	}
}

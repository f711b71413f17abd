package store

import (
	"context"
	"errors"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/internal/postgres"
)

// Server describes the database server, as the relay's role sees it.
type Server struct {
	Version string
	Major   int
	// Role is quoted for use in SQL.
	Role  string
	Fsync bool
}

// Server connects, and describes the server.
func (s *Store) Server(ctx context.Context) (v Server, err error) {
	const sql = `SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('server_version_num')::int / 10000,
		quote_ident(current_user), current_setting('fsync')::boolean`
	err = s.pool.QueryRow(ctx, sql).Scan(&v.Version, &v.Major, &v.Role, &v.Fsync)
	return v, err
}

// It goes through the catalog because naming a table takes a privilege on its schema.
const missingGrants = `
SELECT 'USAGE on the schema' FROM pg_namespace WHERE nspname = $1 AND NOT has_schema_privilege(oid, 'USAGE')
UNION ALL
SELECT privilege || ' on ' || name
FROM (VALUES ('migrations', '{SELECT}'::text[]), ('events_seq', '{SELECT}'), ('events', '{SELECT,UPDATE,DELETE}'),
	('lease', '{SELECT,INSERT,UPDATE}'), ('epoch', '{SELECT,INSERT,UPDATE}')) needed (name, privileges)
JOIN pg_class c ON relname = name JOIN pg_namespace n ON n.oid = relnamespace AND nspname = $1, unnest(privileges) privilege
WHERE NOT has_table_privilege(c.oid, privilege)
UNION ALL
SELECT 'EXECUTE on changed()' FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
WHERE nspname = $1 AND proname = 'changed' AND NOT has_function_privilege(p.oid, 'EXECUTE')`

// MissingGrants lists the privileges that the relay needs and its role lacks.
func (s *Store) MissingGrants(ctx context.Context) ([]string, error) {
	rows, _ := s.pool.Query(ctx, missingGrants, s.schema) // CollectRows returns the error.
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// GrantStatement is the SQL that gives role, as Server quotes it, what the relay needs.
func (s *Store) GrantStatement(role string) string {
	return s.sql(`SELECT "outbox".grant_relay($$`) + role + `$$)`
}

// ErrPooled means that the connection goes through a pooler, where LISTEN cannot be relied on.
var ErrPooled = errors.New("the connection goes through a pooler")

// TryListen returns nil once a notification has come back on a connection of its own.
func (s *Store) TryListen(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	direct, err := postgres.Direct(ctx, conn)
	if err != nil {
		return err
	}
	if !direct {
		return ErrPooled
	}
	channel := pgx.Identifier{"doctor_" + uuid.New().String()}.Sanitize()
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	if _, err := s.pool.Exec(ctx, "NOTIFY "+channel); err != nil {
		return err
	}
	_, err = conn.WaitForNotification(ctx)
	return err
}

// Upkeep describes what keeps the events table working besides the relay.
type Upkeep struct {
	TriggerEnabled bool
	Autovacuum     bool
}

// Upkeep reads it from the catalog.
func (s *Store) Upkeep(ctx context.Context) (u Upkeep, err error) {
	const sql = `SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'on_insert' AND tgenabled IN ('O', 'A')),
		current_setting('autovacuum')::boolean AND coalesce(
			(SELECT option_value::boolean FROM pg_options_to_table(reloptions) WHERE option_name = 'autovacuum_enabled'), true)
	FROM pg_class c WHERE oid = '"outbox".events'::regclass`
	err = s.pool.QueryRow(ctx, s.sql(sql)).Scan(&u.TriggerEnabled, &u.Autovacuum)
	return u, err
}

// VacuumBlocker is something that keeps vacuum from removing the outbox's dead rows.
type VacuumBlocker struct {
	What string
	// Remedy is the statement that ends it.
	Remedy string
}

// A role without pg_read_all_stats sees no start time for others' sessions, but does see how many transactions
// old they are.
const vacuumBlockers = `
SELECT format('session %s of role %s has had a transaction open for %s', pid, coalesce(usename, '?'),
		coalesce(date_trunc('second', now() - xact_start)::text, greatest(age(backend_xmin), age(backend_xid)) || ' transactions')),
	format('SELECT pg_terminate_backend(%s)', pid)
FROM pg_stat_activity
WHERE (datname = current_database() OR datname IS NULL) AND pid <> pg_backend_pid() AND usename IS NOT NULL
	AND coalesce(backend_xmin, backend_xid) IS NOT NULL AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
	AND coalesce(xact_start < now() - $1::interval, greatest(age(backend_xmin), age(backend_xid)) > $2)
UNION ALL
SELECT format('prepared transaction %L has been waiting for %s', gid, date_trunc('second', now() - prepared)),
	format('ROLLBACK PREPARED %L', gid)
FROM pg_prepared_xacts WHERE database = current_database() AND prepared < now() - $1::interval
UNION ALL
SELECT format('replication slot %L is %s transactions behind', slot_name, age(xmin)),
	format('SELECT pg_drop_replication_slot(%L)', slot_name)
FROM pg_replication_slots WHERE age(xmin) > $2
LIMIT 10`

// VacuumBlockers lists those older than age or, where the age is hidden, than so many transactions.
func (s *Store) VacuumBlockers(ctx context.Context, age time.Duration, transactions int) ([]VacuumBlocker, error) {
	rows, _ := s.pool.Query(ctx, vacuumBlockers, age, transactions) // CollectRows returns the error.
	return pgx.CollectRows(rows, pgx.RowToStructByPos[VacuumBlocker])
}

package delivery_test

import (
	"maps"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// useRelayRole has later relays connect as a role with the documented grants alone, and returns its name.
func (r *rig) useRelayRole() (role string) {
	r.t.Helper()
	role, r.env["RELAY_DATABASE_URL"] = r.db.NewRole(r.t)
	r.db.Exec(r.t, `SELECT outbox.grant_relay($1::text::regrole)`, role)
	return role
}

func TestLeastPrivilegeRoles(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	r.useRelayRole()
	_, r.env["RELAY_AMQP_URL"] = r.vhost.NewUser(t, testenv.Permissions{Write: "^events$"})
	relay := r.startActive()
	role, writerURL := r.db.NewRole(t)
	writer := testenv.Connect(t, writerURL)
	requireDenied := func(sql string) {
		t.Helper()
		var denied *pgconn.PgError
		_, err := writer.Exec(t.Context(), sql)
		require.ErrorAs(t, err, &denied, sql)
		require.Equal(t, "42501", denied.Code, sql)
	}
	const enqueue = `SELECT outbox.enqueue('order.created', '2', key => 'k')`
	r.db.Exec(t, `GRANT USAGE ON SCHEMA outbox TO `+role)
	requireDenied(enqueue)

	r.db.Exec(t, `SELECT outbox.grant_writer($1::text::regrole)`, role)
	r.awaitSleep()
	_, err := writer.Exec(t.Context(), `INSERT INTO outbox.events (type, key, payload) VALUES ('order.created', 'k', '1');`+enqueue)
	require.NoError(t, err)
	r.requireAllDelivered(got)
	assert.Equal(t, 2, got.Len())
	assert.NotContains(t, relay.Logs(), "permission denied")

	for _, sql := range []string{
		`SELECT payload FROM outbox.events`,
		`UPDATE outbox.events SET status = 'discarded'`,
		`DELETE FROM outbox.events`,
		`TRUNCATE outbox.events`,
		`INSERT INTO outbox.events (type, payload, seq) VALUES ('t', '0', 1)`,
		`INSERT INTO outbox.events (type, payload) VALUES ('t', '0') ON CONFLICT (id) DO UPDATE SET payload = '1'`,
		`DELETE FROM outbox.lease`,
	} {
		requireDenied(sql)
	}
}

func TestTLSWithAPrivateCAAndClientCertificates(t *testing.T) {
	t.Parallel()
	authority, stranger := testenv.NewAuthority(t), testenv.NewAuthority(t)
	db := testenv.NewPostgres(t, testenv.PostgresOptions{TLS: authority}).NewBareDatabase(t)
	r := newRigOn(t, db, testenv.NewRabbitMQ(t, testenv.RabbitMQOptions{TLS: authority}).NewVhost(t))
	got := r.subscribe()
	testenv.MustCLI(t, r.env, "migrate")
	r.write(100, events{keys: 4})

	for _, c := range []struct {
		name, setting string
		params        map[string]string
		log           string
	}{
		{"database of another CA", "RELAY_DATABASE_URL", map[string]string{"sslrootcert": stranger.CAFile}, "unknown authority"},
		{"database without a client certificate", "RELAY_DATABASE_URL", map[string]string{"sslcert": "", "sslkey": ""}, "client certificate"},
		{"broker of another CA", "RELAY_AMQP_URL", map[string]string{"cacertfile": stranger.CAFile}, "unknown authority"},
		{"broker without a client certificate", "RELAY_AMQP_URL", map[string]string{"certfile": "", "keyfile": ""}, "broker is unavailable"},
	} {
		t.Run(c.name, func(t *testing.T) {
			env := maps.Clone(r.env)
			for name, value := range c.params {
				env[c.setting] = testenv.WithParam(env[c.setting], name, value)
			}
			relay := testenv.NewRelay(t, env)
			relay.WaitLog(t, c.log)
			parsed, err := url.Parse(env[c.setting])
			require.NoError(t, err)
			password, _ := parsed.User.Password()
			assert.NotContains(t, relay.Logs(), password)
		})
	}
	require.Zero(t, got.Len())

	r.start()
	r.requireAllDelivered(got)
	r.awaitSleep()
	r.roundTrip(got)
}

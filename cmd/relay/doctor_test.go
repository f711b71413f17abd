package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outbox-relay/relay/internal/testenv"
)

func sampleTopology() string { return filepath.Join(testenv.Root(), "deploy", "topology.yaml") }

func TestDoctorFollowsASetUpToHealth(t *testing.T) {
	t.Parallel()
	db, vhost := testenv.NewBareDatabase(t), testenv.NewVhost(t)
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_TOPOLOGY"], env["RELAY_RETENSION"] = sampleTopology(), "1h"
	before := testenv.CLI(t, env, "doctor")
	assert.Equal(t, 1, before.Code)
	for _, want := range []string{"did you mean RELAY_RETENTION", "FAIL  schema", "WARN  exchange", "lacks these queues: billing"} {
		assert.Contains(t, before.Stdout, want)
	}

	delete(env, "RELAY_RETENSION")
	testenv.MustCLI(t, env, "migrate")
	testenv.NewRelay(t, env).WaitReady(t)
	testenv.Eventually(t, "an active relay", func() bool { return testenv.Value[bool](t, db, `SELECT count(*) = 1 FROM outbox.lease`) })
	after := testenv.MustCLI(t, env, "doctor")
	for _, check := range []string{"settings", "schema", "grants", "listen", "vacuum", "delivery", "unrouted", "broker", "exchange", "topology"} {
		assert.Contains(t, after, "OK    "+check)
	}
	assert.NotContains(t, testenv.MustCLI(t, testenv.Env{"RELAY_AMQP_URL": vhost.URL}, "doctor", "--no-outbox"), "database")
}

func TestDoctorReportsEveryFailureAndNoSecret(t *testing.T) {
	t.Parallel()
	env := testenv.Env{
		"RELAY_DATABASE_URL": testenv.WithUser(testenv.NewBareDatabase(t).URL, "nobody", "hunter2"),
		"RELAY_AMQP_URL":     testenv.WithUser(testenv.NewVhost(t).URL, "nobody", "hunter2"),
	}
	result := testenv.CLI(t, env, "doctor")
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `(?s)FAIL  database.*remedy.*FAIL  broker.*remedy`, result.Stdout)
	assert.NotContains(t, result.Stdout+result.Stderr, "hunter2")

	result = testenv.CLI(t, testenv.Env{"RELAY_RETENTION": "a week"}, "doctor", "--json")
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `(?s)"healthy": false.*RELAY_RETENTION must be`, result.Stdout)
}

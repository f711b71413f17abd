package ops

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/config"
	"github.com/outbox-relay/relay/internal/testenv"
)

func examine(t *testing.T, url string) map[string]Finding {
	t.Helper()
	doctor := &Doctor{Config: config.Config{Schema: "outbox", Listen: true}}
	doctor.CheckDatabase(t.Context(), open(t, url))
	findings := map[string]Finding{}
	for _, f := range doctor.Findings {
		assert.Equal(t, f.Level == OK, f.Remedy == "", "%+v", f)
		findings[f.Check] = f
	}
	return findings
}

func assertFinding(t *testing.T, f Finding, level Level, text string) {
	t.Helper()
	assert.Equal(t, level, f.Level, "%+v", f)
	assert.Contains(t, f.Detail+" "+f.Remedy, text)
}

func TestDoctorsRemedyForGrantsWorks(t *testing.T) {
	t.Parallel()
	db, _ := sample(t)
	role, url := db.NewRole(t)
	grants := examine(t, url)["grants"]
	assertFinding(t, grants, Fail, "DELETE on events")
	_, remedy, _ := strings.Cut(grants.Remedy, ": ")
	db.Exec(t, remedy)
	for _, f := range examine(t, url) {
		assert.NotEqual(t, Fail, f.Level, "%+v", f)
	}

	outbox := open(t, url)
	_, err := ReadReport(t.Context(), outbox, 2)
	require.NoError(t, err)
	assert.EqualValues(t, 3, apply(t, outbox, Discard(), Filter{}))
	require.NoError(t, (&Retention{Outbox: outbox, Active: always}).Pass(t.Context()))

	db.Exec(t, `REVOKE UPDATE ON outbox.events FROM `+role)
	assertFinding(t, examine(t, url)["grants"], Fail, "lacks UPDATE on events")
}

func TestDoctorFindsTroubleInTheDatabase(t *testing.T) {
	t.Parallel()
	db, _ := sample(t)
	found := examine(t, db.URL)
	assertFinding(t, found["listen"], OK, "arrive")
	assertFinding(t, found["vacuum"], OK, "no old transaction")
	assertFinding(t, found["delivery"], Warn, "no relay is active")
	assertFinding(t, found["failed"], Warn, "1 failed (too large)")
	assertFinding(t, found["refused"], Warn, "no exchange")
	assertFinding(t, found["unrouted"], Warn, "stopped growing")

	activate(t, db)
	db.Exec(t, `UPDATE outbox.events SET created_at = now() WHERE status = 'unrouted';
		ALTER TABLE outbox.events SET (autovacuum_enabled = off), DISABLE TRIGGER on_insert`)
	found = examine(t, db.URL)
	assertFinding(t, found["delivery"], Fail, "host:1 is active but sends nothing")
	assertFinding(t, found["unrouted"], Warn, "is growing")
	assertFinding(t, found["vacuum"], Warn, "autovacuum is off")
	assertFinding(t, found["listen"], Warn, "ENABLE TRIGGER")

	db.Exec(t, `INSERT INTO outbox.migrations VALUES (99, 99)`)
	assertFinding(t, examine(t, db.URL)["schema"], Fail, "upgrade the relay")
	db.Exec(t, `DROP SCHEMA outbox CASCADE`)
	assertFinding(t, examine(t, db.URL)["schema"], Fail, "relay migrate")
}

func TestOperatingThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db, _ := sample(t)
	url := testenv.NewPgBouncer(t, db.URL).URL
	found := examine(t, url)
	assertFinding(t, found["listen"], Warn, "pooler")
	assertFinding(t, found["failed"], Warn, "1 failed")
	assert.EqualValues(t, 3, apply(t, open(t, url), Retry(), Filter{}))
}

func TestOldTransactionIsNamedWithItsRemedy(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	role, url := db.NewRole(t)
	tx := db.Begin(t)
	_, err := tx.Exec(t.Context(), `SELECT pg_current_xact_id()`)
	require.NoError(t, err)
	db.Exec(t, `SELECT outbox.grant_relay($1::text::regrole)`, role)

	blockers, err := open(t, url).VacuumBlockers(t.Context(), time.Hour, 0)
	require.NoError(t, err)
	require.Len(t, blockers, 1, "an ordinary role sees its age in transactions")
	blockers, err = open(t, db.URL).VacuumBlockers(t.Context(), 0, blockerTransactions)
	require.NoError(t, err)
	require.Len(t, blockers, 1)
	db.Exec(t, blockers[0].Remedy)
	testenv.Eventually(t, "the session to end", func() bool { return tx.Conn().Ping(t.Context()) != nil })
}

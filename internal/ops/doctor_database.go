package ops

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/migrations"
)

const (
	oldestPostgres = 14
	// A snapshot blocks vacuum once it is this old or, where its age is hidden, this far behind.
	blockerAge          = 5 * time.Minute
	blockerTransactions = 100_000

	askTheDatabase = "see the database's log, and run `relay doctor` again"
)

// CheckDatabase checks the server, the schema and the events in it.
func (d *Doctor) CheckDatabase(ctx context.Context, outbox *store.Store) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	server, err := outbox.Server(ctx)
	if !d.Passed("database", err, "check that PostgreSQL is up and not read-only, and the host, name and password in RELAY_DATABASE_URL") {
		return
	}
	d.judgeServer(server)
	// Without its grants, the role could not read the schema's version either.
	if !d.checkGrants(ctx, outbox, server.Role) || !d.checkSchema(ctx, outbox) {
		return
	}
	d.ok("grants", "role %s has all that the relay needs", server.Role)
	if upkeep, err := outbox.Upkeep(ctx); d.Passed("vacuum", err, askTheDatabase) {
		d.checkListen(ctx, outbox, upkeep)
		d.checkVacuum(ctx, outbox, upkeep)
	}
	d.checkEvents(ctx, outbox)
}

func (d *Doctor) judgeServer(server store.Server) {
	const check = "database"
	switch {
	case server.Major < oldestPostgres:
		d.note(check, Fail, "upgrade PostgreSQL", "PostgreSQL %s is older than %d", server.Version, oldestPostgres)
	case !server.Fsync:
		d.note(check, Warn, "set fsync = on", "PostgreSQL %s runs without fsync, so a power cut can lose events", server.Version)
	default:
		d.ok(check, "PostgreSQL %s", server.Version)
	}
}

func (d *Doctor) checkGrants(ctx context.Context, outbox *store.Store, role string) bool {
	missing, err := outbox.MissingGrants(ctx)
	if len(missing) > 0 {
		d.note("grants", Fail, "as the schema's owner: "+outbox.GrantStatement(role), "role %s lacks %s", role, strings.Join(missing, ", "))
	}
	return d.Passed("grants", err, askTheDatabase) && len(missing) == 0
}

func (d *Doctor) checkSchema(ctx context.Context, outbox *store.Store) bool {
	err := outbox.CheckSchema(ctx)
	remedy := "run `relay migrate`, or correct RELAY_SCHEMA"
	if errors.Is(err, migrations.ErrRelayTooOld) {
		remedy = "deploy the relay version that migrated the schema"
	}
	if err == nil {
		d.ok("schema", "%s has migration %d, as this relay needs", d.Config.Schema, migrations.Latest())
	}
	return d.Passed("schema", err, remedy)
}

func (d *Doctor) checkListen(ctx context.Context, outbox *store.Store, upkeep store.Upkeep) {
	const check = "listen"
	if !upkeep.TriggerEnabled {
		d.note(check, Warn, `ALTER TABLE "`+d.Config.Schema+`".events ENABLE TRIGGER on_insert`,
			"trigger on_insert is off, so writers do not wake the relay and an asynchronous commit stays one")
		return
	}
	if !d.Config.Listen {
		d.ok(check, "off; the relay polls every %s", d.Config.PollInterval)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := outbox.TryListen(ctx); err != nil {
		d.note(check, Warn, "connect the relay straight to PostgreSQL, or set RELAY_LISTEN=false to settle for polling",
			"LISTEN does not work (%v), so an event can wait up to %s", err, d.Config.PollInterval)
		return
	}
	d.ok(check, "notifications arrive")
}

func (d *Doctor) checkVacuum(ctx context.Context, outbox *store.Store, upkeep store.Upkeep) {
	const check = "vacuum"
	blockers, err := outbox.VacuumBlockers(ctx, blockerAge, blockerTransactions)
	for _, b := range blockers {
		d.note(check, Warn, "have its owner end it, or else: "+b.Remedy, "%s, which keeps vacuum from shrinking the outbox", b.What)
	}
	if !upkeep.Autovacuum {
		d.note(check, Warn, "turn on the server's autovacuum, and the table's autovacuum_enabled", "autovacuum is off, so the table will only grow")
	}
	if d.Passed(check, err, askTheDatabase) && len(blockers) == 0 && upkeep.Autovacuum {
		d.ok(check, "no old transaction blocks it")
	}
}

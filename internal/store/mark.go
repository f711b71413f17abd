package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/internal/event"
)

// A mark matches on id, because a failover can reuse a seq, and on revision, so that a late one cannot
// undo a retry or a replay.
const markSent = `
UPDATE "outbox".events
SET status = 'sent', sent_at = now(), last_error = NULL, waits_for = NULL, retry_at = NULL, route = NULL, replay_exchange = NULL
WHERE id = ANY ($1) AND revision = $2 AND status <> 'sent'`

// byID joins the events e to a list m. Going through ctid leaves the planner one index probe for each
// entry as its only choice.
const byID = `e.ctid = (SELECT ctid FROM "outbox".events WHERE id = m.id) AND e.revision = m.revision`

// byIDUnlessLocked is byID for the reading stage, which must not wait for somebody's open transaction.
const byIDUnlessLocked = `e.ctid = (SELECT ctid FROM "outbox".events WHERE id = m.id FOR NO KEY UPDATE SKIP LOCKED)
    AND e.revision = m.revision`

// It touches only rows in line, so it can be repeated and never overwrites 'sent'.
const markUnsent = `
UPDATE "outbox".events AS e
SET status = m.status, waits_for = nullif(m.wait, ''), attempts = least(e.attempts, 2147483646) + m.charged::integer,
    last_error = coalesce(nullif(m.reason, ''), e.last_error),
    route = CASE WHEN m.wait = 'retry' THEN m.route END,
    retry_at = CASE WHEN m.wait = 'retry' THEN now() + m.backoff * interval '1 ms' END,
    discarded_at = CASE WHEN m.status = 'discarded' THEN now() END
FROM unnest($1::uuid[], $2::integer[], $3::text[], $4::text[], $5::boolean[], $6::text[], $7::bigint[], $8::bigint[])
    AS m (id, revision, status, wait, charged, reason, route, backoff)
WHERE ` + byID + ` AND e.waits_for IS NULL AND e.status NOT IN ('sent', 'failed', 'discarded')`

// Mark stores marks in one transaction. After an error it can be called again with the same ones.
func (s *Store) Mark(ctx context.Context, marks []event.Mark) error {
	sent := map[int32][][16]byte{}
	var unsent unsentMarks
	for _, m := range marks {
		if m.Status == event.Sent {
			sent[m.Revision] = append(sent[m.Revision], m.ID)
		} else {
			unsent.add(m)
		}
	}
	batch := new(pgx.Batch)
	for revision, ids := range sent {
		batch.Queue(s.sql(markSent), ids, revision)
	}
	if u := unsent; len(u.ids) > 0 {
		batch.Queue(s.sql(markUnsent), u.ids, u.revisions, u.statuses, u.waits, u.charged, u.reasons, u.routes, u.backoffs)
	}
	if err := s.send(ctx, queryTimeout, batch); err != nil {
		return fmt.Errorf("mark events: %w", err)
	}
	return nil
}

// versions is a list of event.Version as parameters for unnest.
type versions struct {
	ids       [][16]byte
	revisions []int32
}

func (v *versions) add(version event.Version) {
	v.ids, v.revisions = append(v.ids, version.ID), append(v.revisions, version.Revision)
}

type unsentMarks struct {
	versions
	statuses, waits, reasons []string
	charged                  []bool
	routes, backoffs         []int64
}

func (u *unsentMarks) add(m event.Mark) {
	u.versions.add(m.Version)
	u.statuses, u.waits = append(u.statuses, string(m.Status)), append(u.waits, string(m.Wait))
	// The broker cuts its reasons at 255 bytes, even in the middle of a character.
	u.reasons = append(u.reasons, strings.ReplaceAll(strings.ToValidUTF8(m.Reason, "?"), "\x00", "?"))
	u.charged = append(u.charged, m.Charged)
	u.routes, u.backoffs = append(u.routes, int64(m.Route)), append(u.backoffs, m.Backoff.Milliseconds())
}

package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Tally describes the unsent rows of one shelf.
type Tally struct {
	Rows int64
	// Estimated is true when there were too many rows to count.
	Estimated bool
	// NotDue is how many of the rows wait for their deliver_at.
	NotDue int64
	// OldestSeconds is how long the oldest row has been due.
	OldestSeconds float64
	// OldestUntriedSeconds is the same for the rows that are not being retried.
	OldestUntriedSeconds float64
	// Reasons holds the commonest values of last_error, scaled like Rows.
	Reasons []Reason
}

// Reason is a value of last_error, and how many rows have it.
type Reason struct {
	Text string `json:"text"`
	Rows int64  `json:"rows"`
}

// Lease describes the relay that is, or last was, active.
type Lease struct {
	Holder string
	Active bool
	// Seconds is the time since it took over or, if it is no longer active, since it stopped.
	Seconds float64
}

// Census is the state of the outbox, at a cost that its limit bounds.
type Census struct {
	Unsent map[Shelf]Tally
	// HeldKeys stops at half the limit, and HeldKeysCapped then says that there may be more.
	HeldKeys       int64
	HeldKeysCapped bool
	SentPerSecond  float64
	// Lease is zero if no relay has ever run.
	Lease Lease
}

// Census counts up to limit rows of each shelf of unsent rows (fewer of the line), and estimates larger ones.
func (s *Store) Census(ctx context.Context, limit int64) (Census, error) {
	c := Census{Unsent: map[Shelf]Tally{}}
	// On a busy machine each round trip waits for a core, so the statements go in two batches.
	var counts, estimates pgx.Batch
	for _, shelf := range Shelves() {
		if !shelf.Done() {
			s.queueTally(&counts, &estimates, shelf, limit, c.Unsent)
		}
	}
	var overdue float64
	counts.Queue(s.sql(censusTotals), limit/2).QueryRow(func(row pgx.Row) error {
		return row.Scan(&c.HeldKeys, &c.SentPerSecond, &overdue, &c.Lease.Holder, &c.Lease.Active, &c.Lease.Seconds)
	})
	err := s.onIndexes(ctx, func(tx pgx.Tx) error {
		if err := tx.SendBatch(ctx, &counts).Close(); err != nil {
			return err
		}
		return tx.SendBatch(ctx, &estimates).Close()
	})
	if err != nil {
		return c, fmt.Errorf("count events: %w", err)
	}
	c.HeldKeysCapped = c.HeldKeys >= limit/2
	scheduled := c.Unsent[ShelfScheduled]
	scheduled.OldestSeconds = max(scheduled.OldestSeconds, overdue)
	c.Unsent[ShelfScheduled] = scheduled
	return c, nil
}

// held hops from key to key, so that one key with a million rows costs one step. The rate covers the last ten
// seconds, or as much of them as 20,000 rows do. The most overdue row need not be among the lowest seq.
const censusTotals = `
WITH RECURSIVE holding AS NOT MATERIALIZED (
	SELECT key FROM "outbox".events WHERE ` + isHolding + `
), held AS (
	(SELECT key FROM holding ORDER BY key LIMIT 1)
	UNION ALL
	SELECT (SELECT key FROM holding WHERE key > held.key ORDER BY key LIMIT 1) FROM held WHERE key IS NOT NULL
), recent AS (
	SELECT ` + doneAt + ` AS at FROM "outbox".events
	WHERE status = 'sent' AND ` + doneAt + ` BETWEEN now() - interval '10 seconds' AND now()
	ORDER BY 1 DESC LIMIT 20000
)
SELECT
	(SELECT count(key) FROM (SELECT key FROM held LIMIT $1) keys),
	(SELECT count(*) / CASE WHEN count(*) < 20000 THEN 10 ELSE greatest(date_part('epoch', now() - min(at)), 0.1) END FROM recent),
	coalesce((SELECT date_part('epoch', now() - greatest(created_at, deliver_at)) FROM "outbox".events
		WHERE waits_for = 'time' AND status = 'pending' AND isfinite(greatest(created_at, deliver_at))
			AND coalesce(deliver_at, '-infinity') <= now()
		ORDER BY coalesce(deliver_at, '-infinity') LIMIT 1), 0),
	coalesce(holder, ''), coalesce(expires_at > now(), false),
	coalesce(date_part('epoch', now()) - date_part('epoch',
		CASE WHEN expires_at > now() THEN acquired_at ELSE greatest(expires_at, acquired_at) END), 0)
FROM (SELECT) one LEFT JOIN "outbox".lease ON true`

const tallyHead = `
WITH groups AS (
	SELECT last_error, count(*) AS n, count(*) FILTER (WHERE deliver_at > now()) AS not_due, max(seq) AS last_seq,
		min(due) FILTER (WHERE isfinite(due) AND due <= now()) AS oldest,
		min(due) FILTER (WHERE isfinite(due) AND due <= now() AND retry_at IS NULL) AS oldest_untried
	FROM (SELECT seq, last_error, deliver_at, retry_at, greatest(created_at, deliver_at) AS due
		FROM "outbox".events WHERE %s ORDER BY seq LIMIT $1) head
	GROUP BY last_error
)
SELECT coalesce(sum(n), 0)::bigint, coalesce(sum(not_due), 0)::bigint, coalesce(max(last_seq), 0),
	coalesce(date_part('epoch', now() - min(oldest)), 0), coalesce(date_part('epoch', now() - min(oldest_untried)), 0),
	(SELECT json_agg(top) FROM (SELECT last_error AS text, n AS rows FROM groups
		WHERE last_error IS NOT NULL ORDER BY n DESC, last_error LIMIT 5) top)
FROM groups`

// Stuck rows come in clumps, which only a long sample sees past. Rows in line lie evenly, and are dear to
// read while a relay works through them, so fewer will do.
const (
	stripSample = 250
	lineThrift  = 5
)

// queueTally adds the shelf's count to counts. If that reaches the limit, it adds the rest to estimates.
func (s *Store) queueTally(counts, estimates *pgx.Batch, shelf Shelf, limit int64, into map[Shelf]Tally) {
	sample := stripSample
	if shelf == ShelfLine {
		limit, sample = max(limit/lineThrift, 1), sample/lineThrift
	}
	var t Tally
	addRest := func(row pgx.Row) error {
		var rest int64
		err := row.Scan(&rest)
		t.grow(rest)
		into[shelf] = t
		return err
	}
	counts.Queue(s.sql(fmt.Sprintf(tallyHead, shelf.where())), limit).QueryRow(func(row pgx.Row) error {
		var lastSeq int64
		err := row.Scan(&t.Rows, &t.NotDue, &lastSeq, &t.OldestSeconds, &t.OldestUntriedSeconds, &t.Reasons)
		if into[shelf] = t; t.Rows >= limit {
			estimates.Queue(s.sql(fmt.Sprintf(estimateRest, shelf.where())), lastSeq, sample).QueryRow(addRest)
		}
		return err
	})
}

// grow adds rows that are taken to resemble those counted.
func (t *Tally) grow(rows int64) {
	scale := func(n int64) int64 { return n + int64(float64(n)/float64(t.Rows)*float64(rows)) }
	t.NotDue = scale(t.NotDue)
	for i := range t.Reasons {
		t.Reasons[i].Rows = scale(t.Reasons[i].Rows)
	}
	t.Rows += rows
	t.Estimated = rows > 0
}

// estimateRest cuts the range of seq above $1 into 32 strips. It counts a strip of up to $2 rows, and takes a
// fuller one to be as dense throughout as at its start. It needs no statistics.
const estimateRest = `
WITH shelf AS NOT MATERIALIZED (
	SELECT seq FROM "outbox".events WHERE %s
), span AS MATERIALIZED (
	SELECT seq AS top, ceil((seq::numeric - $1::bigint) / 32) AS width FROM shelf ORDER BY seq DESC LIMIT 1
), strips AS (
	SELECT least($1::bigint + i * width, top)::bigint AS low, least($1::bigint + (i + 1) * width, top)::bigint AS high
	FROM span, generate_series(0, 31) i WHERE width > 0
)
SELECT coalesce(sum(CASE WHEN n < $2 THEN n ELSE n * (
	(SELECT seq FROM shelf WHERE seq > low AND seq <= high ORDER BY seq DESC LIMIT 1) - first + 1
) / (last - first + 1) END), 0)::bigint
FROM strips, LATERAL (
	SELECT count(*) AS n, min(seq)::numeric AS first, max(seq) AS last
	FROM (SELECT seq FROM shelf WHERE seq > low AND seq <= high ORDER BY seq LIMIT $2) head
) sample`

// Beyond the limit, 100 evenly spaced pages stand for the whole table.
const countDone = `
WITH size AS (
	SELECT pg_relation_size('"outbox".events') / current_setting('block_size')::bigint AS pages
)
SELECT n >= $1, CASE WHEN n < $1 THEN n ELSE greatest(n, (
	SELECT avg((SELECT count(*) FILTER (WHERE %[1]s) FROM "outbox".events
		WHERE ctid > ('(' || page || ',0)')::tid AND ctid < ('(' || page + 1 || ',0)')::tid)) * max(pages)
	FROM size, LATERAL (SELECT pages * i / 200 AS page FROM generate_series(1, 199, 2) i) sample
)::bigint) END
FROM (SELECT count(*) AS n FROM (SELECT FROM "outbox".events WHERE %[1]s ORDER BY ` + doneAt + ` DESC LIMIT $1) head) counted`

// CountDone counts up to limit rows of ShelfSent or ShelfDiscarded, and estimates more.
func (s *Store) CountDone(ctx context.Context, shelf Shelf, limit int64) (t Tally, err error) {
	err = s.onIndexes(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, s.sql(fmt.Sprintf(countDone, shelf.where())), limit).Scan(&t.Estimated, &t.Rows)
	})
	if err != nil {
		return t, fmt.Errorf("count %s events: %w", shelf.Status, err)
	}
	return t, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
	"github.com/outbox-relay/relay/internal/testenv"
)

// largeTable is an outbox with a long history and a long backlog. It is slow to load, so each round drains
// only a slice of the backlog and then replaces it.
type largeTable struct {
	bench   *bench
	site    *rig.Site
	backlog []workload.Event // what is pending, oldest first
	pending int
	slice   int
}

func (b *bench) large(ctx context.Context) error {
	sent := b.count(5_000_000)
	return b.withSite(ctx, func(s *rig.Site) error {
		t := &largeTable{bench: b, site: s, pending: b.count(1_000_000), slice: b.count(100_000)}
		s.Env["RELAY_ADMIN_TOKEN"] = adminToken
		if err := errors.Join(loadHistory(ctx, s, sent), t.refill(ctx)); err != nil {
			return err
		}
		if _, err := s.DB.Exec(ctx, "VACUUM (ANALYZE) outbox.events"); err != nil {
			return err
		}
		return t.measure(ctx, fmt.Sprintf("%s pending, %s sent", comma(t.pending), comma(sent)))
	})
}

func (t *largeTable) measure(ctx context.Context, title string) error {
	b, op := t.bench, newOperator(t.site, t.backlog[len(t.backlog)-1].ID.String())
	results, err := alternate(ctx, b.rounds, b.relay(workload.Spec{Count: t.slice}, nil), t.drainSlice(nil), t.drainSlice(op.visit))
	if err != nil {
		return err
	}
	small, quiet, watched := results[0], results[1], results[2]
	all, err := t.drainHead(ctx, t.pending, nil)
	if err = errors.Join(err, t.site.Expect(t.backlog)); err != nil {
		return err
	}
	whole, against := []drain{all}, comma(t.slice)+" alone"
	b.add(rateLine(title+": the first "+comma(t.slice), quiet, against, small, report.AtLeast(0.9)),
		rateLine(title+": all", whole, against, small, report.AtLeast(0.9)),
		report.Line{
			Workload: title + ": peak RSS", Unit: report.MiB, Relay: series(whole, drain.memory),
			Against: against, Baseline: series(small, drain.memory), Target: report.AtMost(1.2),
		},
		rateLine("That table, with an operator looking", watched, "nobody looking", quiet, report.AtLeast(0.9)))
	b.add(op.lines("That table")...)
	b.addCost(title, "relay", whole)
	return nil
}

// The ids and times rise as they would have over the past day, so no row is due for deletion.
const insertHistory = `
INSERT INTO outbox.events (id, type, key, payload, status, attempts, created_at, sent_at)
SELECT lpad(to_hex(n), 32, '0')::uuid, '%s', 'order-' || n %% 10000, '%s', 'sent', 1, at, at
FROM (SELECT n, now() - interval '1 day' + n * interval '10 ms' AS at FROM (SELECT generate_series(%d, %d) AS n) n) history`

func loadHistory(ctx context.Context, s *rig.Site, count int) error {
	sample := workload.Spec{Count: 1}.Events()[0]
	var group errgroup.Group
	for _, half := range [][2]int{{1, count / 2}, {count/2 + 1, count}} {
		group.Go(func() error {
			return testenv.PostgresAdmin{URL: s.DatabaseURL}.Exec(ctx, fmt.Sprintf(insertHistory, sample.Type, sample.Payload, half[0], half[1]))
		})
	}
	return group.Wait()
}

func (t *largeTable) refill(ctx context.Context) error {
	events := workload.Spec{Count: t.pending - len(t.backlog)}.Events()
	t.backlog = append(t.backlog, events...)
	return errors.Join(t.site.Load(ctx, events), t.bench.rig.Postgres.Exec(ctx, "CHECKPOINT"))
}

// drainHead times the oldest count events of the backlog.
func (t *largeTable) drainHead(ctx context.Context, count int, v visitor) (drain, error) {
	var span rig.Span
	err := t.site.DB.QueryRow(ctx, `SELECT seq FROM outbox.events WHERE id = $1`, t.backlog[count-1].ID).Scan(&span.Last)
	if err != nil {
		return drain{}, err
	}
	return t.bench.coldDrain(ctx, t.site, span, count, v)
}

// Written as the index of finished rows has it.
const sentSince = `SELECT id, sent_at FROM outbox.events
	WHERE status = 'sent' AND done_at >= $1`

// drainSlice counts, times and checks all that the relay sent before it stopped, which is more than the slice.
func (t *largeTable) drainSlice(v visitor) contender[drain] {
	return func(ctx context.Context) (drain, error) {
		d, err := t.drainHead(ctx, t.slice, v)
		if err != nil {
			return d, err
		}
		var id uuid.UUID
		var at time.Time
		marked := map[uuid.UUID]bool{}
		rows, _ := t.site.DB.Query(ctx, sentSince, d.start)
		_, err = pgx.ForEachRow(rows, []any{&id, &at}, func() error {
			marked[id], d.elapsed = true, max(d.elapsed, at.Sub(d.start))
			return nil
		})
		if err != nil {
			return d, err
		}
		d.events = len(marked)
		sent := slices.DeleteFunc(slices.Clone(t.backlog), func(e workload.Event) bool { return !marked[e.ID] })
		t.backlog = slices.DeleteFunc(t.backlog, func(e workload.Event) bool { return marked[e.ID] })
		return d, errors.Join(t.site.Expect(sent), t.refill(ctx))
	}
}

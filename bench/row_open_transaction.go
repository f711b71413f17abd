package main

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/bench/app"
	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

// openTransaction measures one relay before and after a history that vacuum may not clear. Unlike the other
// rows it cannot alternate, because the transaction holds back the whole server.
func (b *bench) openTransaction(ctx context.Context) error {
	history := b.count(500_000)
	return b.withApplication(ctx, latencyWriters, func(s *rig.Site, writers app.Writers) error {
		return whileRelaying(ctx, s, func() error {
			before, err := b.checkUp(ctx, s, writers)
			if err != nil {
				return err
			}
			holder, err := pgx.Connect(ctx, s.DatabaseURL)
			if err != nil {
				return err
			}
			defer func() { _ = holder.Close(ctx) }()
			// It has both a snapshot and a transaction id.
			if _, err := holder.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()`); err != nil {
				return err
			}
			_, err = warmDrain(ctx, s, workload.Spec{Count: history}.Events())
			if err = errors.Join(err, s.ExpectCount(history)); err != nil {
				return err
			}
			after, err := b.checkUp(ctx, s, writers)
			if err != nil {
				return err
			}
			title := "After " + comma(history) + " under an open transaction"
			b.add(rateLine(title, after.drains, "before", before.drains, report.AtLeast(0.8)),
				latencyLine(title, 50, after.delays, "before", before.delays, 2),
				latencyLine(title, 99, after.delays, "before", before.delays, 2))
			return nil
		})
	})
}

type health struct {
	drains []drain
	delays []report.Series
}

func (b *bench) checkUp(ctx context.Context, s *rig.Site, writers app.Writers) (h health, err error) {
	for range b.rounds {
		delays, err := traffic{200, b.count(300)}.throughRelay(ctx, s, writers)
		if err != nil {
			return h, err
		}
		events := workload.Spec{Count: b.count(40_000)}.Events()
		d, err := warmDrain(ctx, s, events)
		if err = errors.Join(err, s.Expect(events)); err != nil {
			return h, err
		}
		h.drains, h.delays = append(h.drains, d), append(h.delays, delays)
	}
	return h, nil
}

// warmDrain times a running relay, from the commit of the events until they are marked sent.
func warmDrain(ctx context.Context, s *rig.Site, events []workload.Event) (drain, error) {
	span, err := loadSpan(ctx, s, events)
	if err != nil {
		return drain{}, err
	}
	start := time.Now()
	end, err := s.AwaitSent(ctx, span)
	return drain{events: len(events), elapsed: end.Sub(start)}, err
}

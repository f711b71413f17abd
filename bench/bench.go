package main

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
)

// bench is a run in progress.
type bench struct {
	rig    *rig.Rig
	rounds int
	scale  float64
	report report.Report
}

// count and duration apply the scale.
func (b *bench) count(full int) int { return max(2, int(float64(full)*b.scale)) }

func (b *bench) duration(full time.Duration) time.Duration {
	return time.Duration(float64(full) * b.scale)
}

func (b *bench) add(lines ...report.Line) { b.report.Lines = append(b.report.Lines, lines...) }

// contender makes one measurement.
type contender[T any] func(context.Context) (T, error)

// alternate runs every contender once a round, and starts each round with the next one, so that drift in
// the machine favours none. It returns each contender's results.
func alternate[T any](ctx context.Context, rounds int, contenders ...contender[T]) ([][]T, error) {
	results := make([][]T, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			result, err := contenders[i](ctx)
			if err != nil {
				return nil, err
			}
			results[i] = append(results[i], result)
		}
	}
	return results, nil
}

// series takes one figure from each round.
func series[T any](rounds []T, figure func(T) float64) report.Series {
	s := make(report.Series, len(rounds))
	for i, round := range rounds {
		s[i] = figure(round)
	}
	return s
}

func comma(n int) string { return humanize.Comma(int64(n)) }

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

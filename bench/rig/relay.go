package rig

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/outbox-relay/relay/internal/testenv"
)

const (
	pollInterval = 10 * time.Millisecond
	patience     = 5 * time.Minute
)

// Command runs the relay binary to its end.
func (s *Site) Command(ctx context.Context, args ...string) error {
	if output, err := testenv.RelayCommand(ctx, s.rig.binary, s.Env, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("relay %v: %w\n%s", args, err, output)
	}
	return nil
}

// StartRelay starts `relay run`, and does not wait for it to connect. A site runs one at a time.
func (s *Site) StartRelay() (relay *testenv.Relay, err error) {
	s.relay, err = testenv.StartRelay(s.rig.binary, s.Env)
	return s.relay, err
}

// StopRelay stops the relay cleanly, and returns what it had cost until then.
func (s *Site) StopRelay(ctx context.Context) (Usage, error) {
	usage, err := UsageOf(s.relay.PID())
	if err != nil {
		return usage, err
	}
	return usage, s.relay.Stop(ctx)
}

// Span is the events with a seq above After and up to Last.
type Span struct{ After, Last int64 }

// Everything spans all events.
var Everything = Span{Last: math.MaxInt64}

// LastSeq returns the seq of the newest event, or 0.
func (s *Site) LastSeq(ctx context.Context) (seq int64, err error) {
	const query = `SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM outbox.events_seq`
	err = s.DB.QueryRow(ctx, query).Scan(&seq)
	return seq, err
}

// Searching from the end finds an unsent row at once, so asking takes almost nothing from the relay.
const anyUnsent = `SELECT coalesce(
    (SELECT true FROM outbox.events WHERE waits_for IS NULL AND status IN ('pending', 'unrouted')
        AND seq > $1 AND seq <= $2 ORDER BY seq DESC LIMIT 1),
    (SELECT true FROM outbox.events WHERE waits_for IS NOT NULL AND status = 'pending'
        AND seq > $1 AND seq <= $2 LIMIT 1),
    false)`

// AwaitSent returns the first time at which the span was seen to have no pending event.
func (s *Site) AwaitSent(ctx context.Context, span Span) (time.Time, error) {
	return s.AwaitFalse(ctx, anyUnsent, span.After, span.Last)
}

// AwaitFalse repeats a query while the relay runs, and returns when the one that answered false began.
func (s *Site) AwaitFalse(ctx context.Context, query string, args ...any) (time.Time, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		asked, answer := time.Now(), false
		if err := s.DB.QueryRow(ctx, query, args...).Scan(&answer); err != nil || !answer {
			return asked, err
		}
		if s.relay.Exited() || asked.After(deadline) {
			return asked, fmt.Errorf("the relay did not finish its work:\n%s", s.relay.Logs())
		}
	}
}

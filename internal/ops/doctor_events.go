package ops

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/store"
)

// growthWindow is how recent the newest unrouted event must be for the pile to count as growing.
const growthWindow = 10 * time.Minute

func (d *Doctor) checkEvents(ctx context.Context, outbox *store.Store) {
	s, err := ReadStatus(ctx, outbox, QuickCount)
	if !d.Passed("delivery", err, askTheDatabase) {
		return
	}
	d.judgeFlow(s)
	if s.Failed > 0 {
		d.note("failed", Warn, "see `relay events list --status failed`, then `relay events retry` or `discard`", "%s", s.pile(event.Failed, "failed", s.Failed))
	}
	if s.Refused > 0 {
		d.note("refused", Warn, "mend that on the broker; the relay retries by itself", "%s", s.pile(event.Pending, "refused", s.Refused))
	}
	d.checkUnrouted(ctx, outbox, s)
}

func (d *Doctor) judgeFlow(s Status) {
	const check = "delivery"
	switch s.Flow {
	case Stopped:
		d.note(check, Warn, "start `relay run`; if one is running, its log says what it waits for",
			"no relay is active; backlog: %s", s.count("backlog", s.Backlog))
	case Stalled:
		d.note(check, Fail, "see that relay's /readyz and log; a broker alarm, or a queue without a leader, does this",
			"relay %s is active but sends nothing; backlog: %s", s.Relay.Name, s.count("backlog", s.Backlog))
	case Flowing, Idle:
		d.ok(check, "relay %s is active; backlog: %s", s.Relay.Name, s.count("backlog", s.Backlog))
	}
}

func (d *Doctor) checkUnrouted(ctx context.Context, outbox *store.Store, s Status) {
	const check = "unrouted"
	newest, err := outbox.List(ctx, store.Search{Shelves: shelvesOf[check]}, true, 1)
	if !d.Passed(check, err, askTheDatabase) {
		return
	}
	if len(newest) == 0 {
		d.ok(check, "none")
		return
	}
	trend := "the pile has stopped growing"
	if at := newest[0].CreatedAt; at != nil && time.Since(*at) < growthWindow {
		trend = "the pile is growing"
	}
	d.note(check, Warn, "bind a queue and they go by themselves; if nobody needs them, add their routing key to RELAY_ALLOW_UNROUTED",
		"%s; %s", s.pile(event.Unrouted, check, s.Unrouted), trend)
}

// pile words a count of stuck events, with their commonest reason.
func (s Status) pile(status event.Status, name string, events int64) string {
	text := s.count(name, events) + " " + name
	for _, r := range s.Reasons {
		if r.Status == status {
			return text + " (" + r.Reason + ")"
		}
	}
	return text
}

func (s Status) count(name string, n int64) string { return FormatCount(n, s.IsEstimate(name)) }

// FormatCount writes n for a person, with ~ before an estimate.
func FormatCount(n int64, estimate bool) string {
	if estimate {
		return "~" + humanize.Comma(n)
	}
	return humanize.Comma(n)
}

package schedule

import (
	"hash/maphash"
	"regexp"
	"time"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/publisher"
)

const (
	// gateStrikes is how many different events in a row must be nacked before their like is held back.
	gateStrikes = 32
	// gateSpan outlasts a backoff, so that retries keep a gate shut.
	gateSpan = maxNackedBackoff + 5*time.Second
	maxGates = 4096
)

// gates stops a backlog from running into a full queue. Every other queue on the route keeps a nacked
// message, so each one is a duplicate to come. The zero value is all open.
type gates map[class]*gate

// class is the messages that the broker is sure to route alike.
type class struct {
	route   event.Route
	headers uint64
}

type gate struct {
	strikes int
	until   time.Time
	reason  string
}

var (
	traceHeaders = regexp.MustCompile(`"(traceparent|tracestate)": "[^"]*"`)
	classSeed    = maphash.MakeSeed()
)

func classOf(e *Event) class {
	return class{e.Content.Route(), maphash.Bytes(classSeed, traceHeaders.ReplaceAll(e.Content.Headers, nil))}
}

// shut reports whether e is to wait for a retry without a first attempt.
func (g gates) shut(e *Event, now time.Time) (reason string, shut bool) {
	if len(g) == 0 || e.Retry {
		return "", false
	}
	c := classOf(e)
	gate := g[c]
	if gate == nil {
		return "", false
	}
	if now.After(gate.until) {
		delete(g, c)
		return "", false
	}
	return gate.reason, gate.strikes >= gateStrikes
}

func (g *gates) note(e *Event, outcome publisher.Outcome, reason string, now time.Time) {
	if outcome != publisher.Nacked {
		if len(*g) > 0 {
			delete(*g, classOf(e))
		}
		return
	}
	if *g == nil || len(*g) >= maxGates {
		*g = gates{}
	}
	c := classOf(e)
	if (*g)[c] == nil {
		(*g)[c] = new(gate)
	}
	gate := (*g)[c]
	gate.until, gate.reason = now.Add(gateSpan), reason
	if !e.Retry {
		gate.strikes++
	}
}

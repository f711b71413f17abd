package schedule

import (
	"maps"
	"time"

	"github.com/tidwall/gjson"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/publisher"
)

const (
	// gateStrikes is how many different events in a row must be nacked before their like is held back.
	gateStrikes = 32
	// gateSpan outlasts a backoff, so that retries keep a gate shut.
	gateSpan = maxNackedBackoff + 5*time.Second
	maxGates = 256
)

// gates stops a backlog from running into a full queue. Every other queue on the route keeps a nacked
// message, so each one is a duplicate to come. The zero value is all open.
type gates map[event.Route]*gate

type gate struct {
	// shared is the headers that all the nacked events had. A headers exchange may send an event
	// without them to other queues, so the gate is not for it.
	shared  headers
	strikes int
	until   time.Time
	reason  string
}

// headers maps names to values in JSON.
type headers map[string]string

func headersOf(e *Event) headers {
	h := headers{}
	for name, value := range gjson.ParseBytes(e.Content.Headers).Map() {
		h[name] = value.Raw
	}
	return h
}

// of returns the gate that concerns e, if there is one.
func (g gates) of(e *Event) *gate {
	if len(g) == 0 {
		return nil
	}
	gate := g[e.Content.Route()]
	if gate == nil {
		return nil
	}
	own := headersOf(e)
	for name, value := range gate.shared {
		if own[name] != value {
			return nil
		}
	}
	return gate
}

// shut reports whether e is to wait for a retry without a first attempt.
func (g gates) shut(e *Event, now time.Time) (reason string, shut bool) {
	gate := g.of(e)
	if gate == nil || e.Retry {
		return "", false
	}
	if now.After(gate.until) {
		delete(g, e.Content.Route())
		return "", false
	}
	return gate.reason, gate.strikes >= gateStrikes
}

func (g *gates) note(e *Event, outcome publisher.Outcome, reason string, now time.Time) {
	if outcome != publisher.Nacked {
		if g.of(e) != nil {
			delete(*g, e.Content.Route())
		}
		return
	}
	route, own := e.Content.Route(), headersOf(e)
	if (*g)[route] == nil {
		if len(*g) >= maxGates {
			clear(*g)
		}
		put((*map[event.Route]*gate)(g), route, &gate{shared: own})
	}
	gate := (*g)[route]
	maps.DeleteFunc(gate.shared, func(name, value string) bool { return own[name] != value })
	gate.until, gate.reason = now.Add(gateSpan), reason
	if !e.Retry {
		gate.strikes++
	}
}

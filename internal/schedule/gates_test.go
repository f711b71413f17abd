package schedule

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/publisher"
)

func TestGateHoldsOnlyTheLikeOfWhatWasNacked(t *testing.T) {
	var g gates
	now := time.Now()
	in := func(region string, request int) *Event {
		return &Event{Row: &event.Row{Content: &event.Content{Headers: fmt.Appendf(nil, `{"region": %q, "request": %d}`, region, request)}}}
	}
	isShut := func(e *Event) bool {
		_, shut := g.shut(e, now)
		return shut
	}
	for request := range gateStrikes {
		require.False(t, isShut(in("eu", request)))
		g.note(in("eu", request), publisher.Nacked, "full", now)
	}
	require.True(t, isShut(in("eu", 100)))
	require.False(t, isShut(in("us", 101)), "a headers exchange may route it elsewhere")

	g.note(in("us", 101), publisher.Confirmed, "", now)
	require.True(t, isShut(in("eu", 102)))
	g.note(in("eu", 0), publisher.Confirmed, "", now)
	require.False(t, isShut(in("eu", 103)))
}

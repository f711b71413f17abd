package event_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/event"
)

func route(exchange, routingKey string) event.Route {
	return (&event.Content{Exchange: exchange, RoutingKey: routingKey}).Route()
}

// Waiting rows hold this value, and later events find them by it.
func TestRouteIsStable(t *testing.T) {
	require.Equal(t, event.Route(5693170481125768218), route("events", "order.created"))
}

func TestRoutesThatDifferByAnIDAreOneFamily(t *testing.T) {
	one, other := route("events", "order.17.paid"), route("events", "order.a3f9.paid")
	require.NotEqual(t, one, other)
	require.Equal(t, one|event.FamilyMask, other|event.FamilyMask)
	require.NotEqual(t, one|event.FamilyMask, route("events", "order.17.created")|event.FamilyMask)
	require.NotEqual(t, one|event.FamilyMask, route("audit", "order.17.paid")|event.FamilyMask)
}

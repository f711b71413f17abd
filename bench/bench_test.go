package main

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/bench/peer"
	"github.com/outbox-relay/relay/bench/rig"
	"github.com/outbox-relay/relay/bench/workload"
)

func TestOnRealServers(t *testing.T) {
	t.Parallel()
	servers, err := rig.Start(t.Context(), "")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, servers.Close()) })
	b := &bench{rig: servers, rounds: 1, scale: 0.004}

	for _, r := range rows {
		before := len(b.report.Lines)
		require.NoError(t, r.run(b, t.Context()), r.name)
		require.NotEmpty(t, b.report.Lines[before:], r.name)
		for _, line := range b.report.Lines[before:] {
			assert.GreaterOrEqual(t, line.Value(), 0.0, line.Workload)
		}
	}
	checkFlawsAreCaught(t, b)
	for _, format := range []string{"raw", "envelope", "cloudevents"} {
		checkPeersSendTheSame(t, b, format)
	}
}

func checkFlawsAreCaught(t *testing.T, b *bench) {
	t.Helper()
	events := workload.Spec{Count: 2, Keys: workload.Uniform(1)}.Events()
	emptied := events[1]
	emptied.Payload = []byte("{}")
	for complaint, sent := range map[string][]workload.Event{
		"did not arrive":    events[:1],
		"came twice":        {events[0], events[1], events[1]},
		"out of order":      {events[1], events[0]},
		"lacks its payload": {events[0], emptied},
	} {
		assert.ErrorContains(t, b.withSite(t.Context(), func(s *rig.Site) error {
			_, err := publishing(s, func(c *peer.Channel) error { return c.OneByOne(workload.Messages(sent, "")) })()
			require.NoError(t, err)
			return s.Expect(events)
		}), complaint)
	}
}

// A baseline is fair only while its messages are the relay's.
func checkPeersSendTheSame(t *testing.T, b *bench, format string) {
	t.Helper()
	spec := workload.Spec{Count: 1, Headers: 2, Format: format}
	events := spec.Events()
	want := workload.Messages(events, format)[0]
	_, err := rig.WithSite(t.Context(), b.rig, spec, func(s *rig.Site) (drain, error) {
		span, err := loadSpan(t.Context(), s, events)
		require.NoError(t, err)
		d, err := b.coldDrain(t.Context(), s, span, 1, nil)
		require.NoError(t, err)
		got, _, err := s.AMQP.Get(workload.Queue(0), true)
		require.NoError(t, err)
		assert.JSONEq(t, string(want.Body), string(got.Body), format)
		assert.Equal(t, want.Headers, got.Headers)
		assert.Equal(t, []string{want.MessageId, want.Type, want.AppId, want.ContentType},
			[]string{got.MessageId, got.Type, got.AppId, got.ContentType})
		assert.Equal(t, want.DeliveryMode, got.DeliveryMode)
		assert.Equal(t, want.Timestamp.Unix(), got.Timestamp.Unix())
		return d, nil
	})
	require.NoError(t, err)
}

func TestEachRoundStartsWithTheNextContender(t *testing.T) {
	t.Parallel()
	turn := 0
	next := func(context.Context) (int, error) { turn++; return turn, nil }
	results, err := alternate(t.Context(), 3, next, next, next)
	require.NoError(t, err)
	assert.Equal(t, [][]int{{1, 6, 8}, {2, 4, 9}, {3, 5, 7}}, results)
}

func TestPickRows(t *testing.T) {
	t.Parallel()
	picked, err := pickRows("idle, drain")
	require.NoError(t, err)
	assert.True(t, slices.EqualFunc(picked, []string{"idle", "drain"}, func(r row, name string) bool { return r.name == name }))
	_, err = pickRows("drian")
	assert.ErrorContains(t, err, `no row is named "drian"; choose from drain, `)
}

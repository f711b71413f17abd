package delivery_test

import (
	"bytes"
	"flag"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

var outage = flag.Duration("outage", 6*time.Second, "how long TestLongOutage keeps each server away")

// forEachServer runs a test twice, with a proxy in front of the broker and in front of the database.
func forEachServer(t *testing.T, test func(t *testing.T, r *rig, name string, server *testenv.Proxy)) {
	t.Parallel()
	for name, proxy := range map[string]func(*rig) *testenv.Proxy{"broker": (*rig).proxyBroker, "database": (*rig).proxyDatabase} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			test(t, r, name, proxy(r))
		})
	}
}

func TestServerDownAtStart(t *testing.T) {
	forEachServer(t, func(t *testing.T, r *rig, name string, server *testenv.Proxy) {
		got := r.subscribe()
		r.write(100, events{keys: 4})
		server.Refuse()
		relay := r.start()
		relay.WaitLog(t, name+" is unavailable")
		awaitUnready(t, relay, name)
		status, _ := relay.Get(t, "/healthz")
		assert.Equal(t, http.StatusOK, status, "a restart would not help")

		server.Restore()
		r.requireAllDelivered(got)
		relay.WaitReady(t)
	})
}

// Nothing is written after the outage, so no notification tells the relay about these events.
func TestLongOutage(t *testing.T) {
	forEachServer(t, func(t *testing.T, r *rig, _ string, server *testenv.Proxy) {
		got := r.subscribe()
		relay := r.startActive()
		r.roundTrip(got)

		server.Refuse()
		start, dials := time.Now(), server.Accepted()
		r.write(100, events{keys: 4})
		time.Sleep(*outage)
		assert.Less(t, float64(server.Accepted()-dials), 50+10*time.Since(start).Seconds(), "attempts to connect")
		assert.Less(t, float64(strings.Count(relay.Logs(), "\n")), 12+5*time.Since(start).Minutes(), relay.Logs())
		assert.Equal(t, 100, r.count("status = 'pending' AND attempts = 0"))

		server.Restore()
		r.requireAllDelivered(got)
	})
}

func TestSilentSocketIsNoticed(t *testing.T) {
	t.Parallel()
	listens := func(sent []byte) bool { return bytes.Contains(sent, []byte("LISTEN ")) }
	for name, c := range map[string]struct {
		proxy func(*rig) *testenv.Proxy
		match func(sent []byte) bool
	}{
		"LISTEN": {(*rig).proxyDatabase, listens},
		"query":  {(*rig).proxyDatabase, func(sent []byte) bool { return !listens(sent) }},
		"AMQP":   {(*rig).proxyBroker, func([]byte) bool { return true }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			got := r.subscribe()
			server := c.proxy(r)
			r.env["RELAY_POLL_INTERVAL"] = "1h"
			r.startActive()
			r.roundTrip(got)
			r.awaitSleep()

			dials, start := server.Accepted(), time.Now()
			require.Positive(t, server.SilenceWhere(c.match))
			r.write(100, events{keys: 4})
			testenv.Within(t, noticeLimit, "a new connection", func() bool { return server.Accepted() > dials })
			r.requireAllDelivered(got)
			t.Log("delivery resumed after", time.Since(start))
			r.awaitSleep()
			r.roundTrip(got)
		})
	}
}

package delivery_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// awaitRenewal waits until the active relay has renewed its lease twice, which shows that it has been running.
func (r *rig) awaitRenewal() {
	r.t.Helper()
	expiries := map[string]bool{}
	testenv.Eventually(r.t, "the lease to be renewed", func() bool {
		expiries[testenv.Value[string](r.t, r.db, `SELECT expires_at::text FROM outbox.lease`)] = true
		return len(expiries) > 2
	})
}

// leaseLeft returns how long a standby has yet to wait for the lease with this token.
func (r *rig) leaseLeft(token string) time.Duration {
	const query = `SELECT coalesce(max(expires_at) - clock_timestamp(), '0') FROM outbox.lease WHERE token = $1`
	return testenv.Value[time.Duration](r.t, r.db, query, token)
}

// How long the standby takes depends on the machine's load, so the limits are checked on the lease.
func TestStandbyTakesOver(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		end     func(*rig, *testenv.Relay)
		maxWait time.Duration
	}{
		"after SIGTERM":  {(*rig).stop, 0},
		"after kill -9":  {func(_ *rig, relay *testenv.Relay) { relay.Kill() }, 4 * time.Second},
		"after a freeze": {func(_ *rig, relay *testenv.Relay) { relay.Freeze() }, 4 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			got := r.subscribe()
			active, standby := r.startActive(), r.startStandby()
			standby.WaitReady(t)
			r.write(1000, events{keys: 4})
			got.Wait(t, 100)

			token, start := testenv.Value[string](t, r.db, `SELECT token::text FROM outbox.lease`), time.Now()
			c.end(r, active)
			assert.LessOrEqual(t, r.leaseLeft(token), c.maxWait)
			standby.WaitLog(t, "active: delivering")
			r.roundTrip(got)
			t.Log("the standby was delivering after", time.Since(start))
			r.requireAllDelivered(got)
		})
	}
}

func TestFrozenRelayStandsDownWhenItWakes(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	frozen, standby := r.startActive(), r.startStandby()
	r.write(2000, events{keys: 4})
	got.Wait(t, 100)

	frozen.Freeze()
	standby.WaitLog(t, "active: delivering")
	r.write(1000, events{keys: 4})
	got.Wait(t, got.Len()+100)
	frozen.Thaw()
	frozen.WaitLog(t, "standby: another relay is active")
	r.requireAllDelivered(got)

	r.roundTrip(got)
	before := got.Len()
	r.write(100, events{keys: 4})
	r.requireAllDelivered(got)
	assert.Equal(t, before+100, got.Len(), "only one relay delivers")
}

func TestStandbyWithABrokerReplacesARelayWithout(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testenv.Proxy){"refused": (*testenv.Proxy).Refuse, "silent": (*testenv.Proxy).Silence} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			got := r.subscribe()
			broker := r.proxyBroker()
			r.startActive()
			r.env["RELAY_AMQP_URL"] = r.vhost.URL
			r.startStandby()

			fault(broker)
			r.write(100, events{keys: 4})
			r.requireAllDelivered(got)
		})
	}
}

func TestSIGTERMFinishesWhatIsInFlight(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	broker := r.proxyBroker()
	relay := r.startActive()
	r.roundTrip(got)

	broker.SetDelay(time.Second)
	inFlight := r.write(50, events{keys: 50})
	r.write(450, events{keys: 50})
	got.WaitFor(t, inFlight...)
	relay.Signal(syscall.SIGTERM)
	code, err := relay.Wait(t.Context())
	require.NoError(t, err)
	assert.Zero(t, code)
	assert.Equal(t, 50, r.count("status = 'sent' AND id = ANY ($1)", inFlight))

	broker.SetDelay(0)
	r.start()
	r.requireAllDelivered(got)
	assert.Equal(t, 501, got.Len(), "a clean stop leaves no duplicates")
}

func TestSIGTERMEndsARelayWhoseServersAreSilent(t *testing.T) {
	r := newRig(t)
	got := r.subscribe()
	broker, database := r.proxyBroker(), r.proxyDatabase()
	relay := r.startActive()
	r.roundTrip(got)
	broker.HoldReplies()
	got.WaitFor(t, r.write(10, events{keys: 10})...)
	broker.Silence()
	database.Silence()

	start := time.Now()
	r.stop(relay)
	t.Log("it exited after", time.Since(start))
	assert.Equal(t, 10, r.count("status = 'pending'"))
}

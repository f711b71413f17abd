package delivery_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestLargeEventsDrainIn128MiB(t *testing.T) {
	r := newRig(t)
	r.fillWith(1000, 1<<20)
	// An event over RELAY_MAX_MESSAGE_BYTES must fail without being loaded.
	r.db.Exec(t, `SELECT outbox.enqueue('order.huge', payload_bytes => convert_to(repeat('x', 130 << 20), 'UTF8'))`)

	r.drainIn128MiB(1000)
	assert.Equal(t, 1, r.count("status = 'failed' AND type = 'order.huge'"))
	assert.Len(t, r.vhost.Collect(t, "last").Wait(t, 1)[0].Body, 1<<20)
}

// Buffers come in powers of two, and an envelope needs a second one.
func TestWastefulSizesDrainIn128MiB(t *testing.T) {
	r := newRig(t)
	r.env["RELAY_FORMAT"] = "envelope"
	r.fillWith(3000, 64<<10+1)
	r.drainIn128MiB(3000)
}

// fillWith writes a backlog for a queue that keeps only the last message, to spare the broker a gigabyte.
func (r *rig) fillWith(events, size int) {
	r.t.Helper()
	r.vhost.DeclareQueue(r.t, "last", amqp.Table{amqp.QueueMaxLenArg: 1})
	r.vhost.Bind(r.t, "last", "events", "#")
	r.db.Exec(r.t, fmt.Sprintf(`
		CREATE TABLE sample AS SELECT convert_to(repeat('x', %d), 'UTF8') AS body;
		INSERT INTO outbox.events (type, key, payload_bytes)
		SELECT 'order.large', (n %% %d)::text, body FROM sample, generate_series(1, %d) n`, size, events*3/10, events))
}

func (r *rig) drainIn128MiB(events int) {
	r.t.Helper()
	relay := r.startPlain()
	testenv.Within(r.t, 3*testenv.Patience, "the drain", func() bool { return r.count("status = 'pending'") == 0 })
	assert.Equal(r.t, events, r.count("status = 'sent'"))
	peak := peakResidentKiB(r.t, relay.PID())
	r.t.Logf("peak resident memory: %d MiB", peak>>10)
	assert.Less(r.t, peak, 128<<10, "peak resident KiB")
}

func peakResidentKiB(t *testing.T, pid int) (peak int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(value, &peak)
	require.NoError(t, err)
	return peak
}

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
	// The queue keeps only the last message, to spare the broker a gigabyte.
	r.vhost.DeclareQueue(t, "last", amqp.Table{amqp.QueueMaxLenArg: 1})
	r.vhost.Bind(t, "last", "events", "#")
	r.db.Exec(t, `
		CREATE TABLE sample AS SELECT convert_to(repeat('x', 1 << 20), 'UTF8') AS body;
		INSERT INTO outbox.events (type, key, payload_bytes)
		SELECT 'order.large', (n % 300)::text, body FROM sample, generate_series(1, 1000) n`)
	// An event over RELAY_MAX_MESSAGE_BYTES must fail without being loaded.
	r.db.Exec(t, `SELECT outbox.enqueue('order.huge', payload_bytes => convert_to(repeat('x', 130 << 20), 'UTF8'))`)
	relay := r.startPlain()

	testenv.Within(t, 3*testenv.Patience, "the drain", func() bool { return r.count("status = 'pending'") == 0 })
	assert.Equal(t, 1000, r.count("status = 'sent'"))
	assert.Equal(t, 1, r.count("status = 'failed' AND type = 'order.huge'"))
	assert.Len(t, r.vhost.Collect(t, "last").Wait(t, 1)[0].Body, 1<<20)
	peak := peakResidentKiB(t, relay.PID())
	t.Logf("peak resident memory: %d MiB", peak>>10)
	assert.Less(t, peak, 128<<10, "peak resident KiB")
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

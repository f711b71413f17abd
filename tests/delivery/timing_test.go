package delivery_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/outbox-relay/relay/internal/testenv"
)

const (
	// noticeLimit is the promised time to notice a silent socket, or a row that nothing announced.
	noticeLimit = 30 * time.Second
	// gracePeriod is what Kubernetes allows between SIGTERM and SIGKILL.
	gracePeriod = 30 * time.Second
	// watchFor is how long a test watches for something that must stay rare. Load only makes it rarer.
	watchFor = 4 * time.Second
)

// rate returns how much a counter grows in a second.
func rate(counter func() int64) float64 {
	start, before := time.Now(), counter()
	time.Sleep(watchFor)
	return float64(counter()-before) / time.Since(start).Seconds()
}

// awaitQuiet returns a counter's value once it is positive and has not moved for watchFor.
func awaitQuiet(t *testing.T, what string, counter func() int) int {
	t.Helper()
	value, since := 0, time.Now()
	testenv.Eventually(t, what+" to stop", func() bool {
		if now := counter(); now != value {
			value, since = now, time.Now()
		}
		return value > 0 && time.Since(since) > watchFor
	})
	return value
}

// awaitUnready waits until /readyz fails and gives a reason that contains text.
func awaitUnready(t *testing.T, relay *testenv.Relay, text string) {
	t.Helper()
	testenv.Eventually(t, "/readyz to fail with "+text, func() bool {
		status, body := relay.Get(t, "/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(body, text)
	})
}

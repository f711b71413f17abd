package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPacerAsksForSleepOnlyAtLowRates(t *testing.T) {
	for name, c := range map[string]struct {
		every time.Duration
		sleep bool
	}{
		"100 events a second":   {10 * time.Millisecond, true},
		"1,000 events a second": {time.Millisecond, false},
	} {
		t.Run(name, func(t *testing.T) {
			pace := newPacer(time.Second)
			now := pace.lastScan
			for range 500 {
				now = now.Add(c.every)
				pace.scanned(1, now, now)
			}
			pace.scanned(0, now, now)
			assert.Equal(t, c.sleep, len(pace.idle) > 0, "asked the listener to sleep")
			assert.Equal(t, !c.sleep, pace.brisk.Load(), "too brisk for notifications")
		})
	}
}

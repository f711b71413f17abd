package memory_test

import (
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/memory"
)

func gcPercent() uint64 {
	synctest.Wait()
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestHeapGrowsOnlyWhileBusy(t *testing.T) {
	t.Setenv("GOGC", "")
	synctest.Test(t, func(t *testing.T) {
		governor := memory.NewGovernor()
		go governor.Run(t.Context())
		for range 5000 {
			governor.Note()
		}
		require.EqualValues(t, 300, gcPercent())
		time.Sleep(time.Minute)
		require.EqualValues(t, 100, gcPercent())
	})
}

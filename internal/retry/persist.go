package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"
)

// persist repeats attempt, with backoff, until ctx ends. An attempt calls working once it has got
// somewhere. Only the first failure after that is logged, so an outage of any length costs two lines.
func persist(ctx context.Context, log *zap.Logger, complaint string, attempt func(working func()) error) {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 100*time.Millisecond, 3*time.Second
	failing := false
	working := func() {
		if failing {
			log.Info("retries are moving again")
			failing = false
			pause.Reset()
		}
	}
	for {
		err := attempt(working)
		select {
		case <-time.After(pause.NextBackOff()):
		case <-ctx.Done():
			return
		}
		// Logging after the pause keeps every queue from repeating that their shared connection is gone.
		if !failing {
			log.Warn(complaint, zap.Error(err))
			failing = true
		}
	}
}

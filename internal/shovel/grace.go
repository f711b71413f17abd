package shovel

import (
	"context"
	"time"
)

// AfterGrace calls abort when grace has passed since ctx ended, unless stop is called first. The time
// between lets confirmed copies be acknowledged, so that an orderly stop duplicates nothing.
func AfterGrace(ctx context.Context, grace time.Duration, abort func()) (stop func()) {
	stopped := make(chan struct{})
	release := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			abort()
		case <-stopped:
		}
	})
	return func() {
		release()
		close(stopped)
	}
}

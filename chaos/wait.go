package main

import (
	"context"
	"fmt"
	"time"
)

// patience is how long anything may go without progress.
const patience = 90 * time.Second

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// await polls until done. An error from done is taken to pass, and is reported only if patience runs out.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ctx.Err() == nil; sleep(ctx, 20*time.Millisecond) {
		ok, err := done()
		switch {
		case ok && err == nil:
			return nil
		case time.Now().Before(deadline):
		case err != nil:
			return fmt.Errorf("waited %s for %s: %w", patience, what, err)
		default:
			return fmt.Errorf("waited %s for %s", patience, what)
		}
	}
	return ctx.Err()
}

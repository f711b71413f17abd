package engine

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/store"
)

// sparse is the least time between notifications at which the relay stays asleep through them. Any
// closer, and writers may be queueing for the lock that NOTIFY takes.
const sparse = 25 * time.Millisecond

// listen keeps a listener until ctx ends. Polling carries on without one.
func (t *term) listen(ctx context.Context, pace *pacer) {
	for retry := newBackoff(); !t.pooled.Load(); {
		listener, err := t.options.Line.Listen(ctx, t.poll)
		if errors.Is(err, store.ErrPooled) {
			t.pooled.Store(true)
			t.options.Log.Info("polling only, without LISTEN", zap.String("reason", err.Error()))
			return
		}
		if err == nil {
			retry.Reset()
			t.health.report(partListening, nil)
			err = t.useListener(ctx, listener, pace)
		}
		if ctx.Err() != nil {
			return
		}
		t.health.report(partListening, err)
		sleep(ctx, retry.NextBackOff())
	}
}

func (t *term) useListener(ctx context.Context, listener *store.Listener, pace *pacer) (err error) {
	defer listener.Close()
	t.listening.Store(true)
	defer t.listening.Store(false)
	pace.listening.Store(true)
	defer pace.listening.Store(false)
	t.poll()
	for err == nil {
		select {
		case <-pace.idle:
			err = t.doze(ctx, listener, pace)
		case <-time.After(store.ListenerPatience):
			err = listener.Ping(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// doze has writers notify the relay, if it can, until they do so too often.
func (t *term) doze(ctx context.Context, listener *store.Listener, pace *pacer) error {
	if asleep, err := listener.Sleep(ctx); !asleep {
		return err
	}
	pace.asleep.Store(true)
	t.poll() // for what was committed silently since the last read
	var err error
	for often := false; !often && err == nil; {
		began := time.Now()
		err = listener.Wait(ctx)
		often = time.Since(began) < sparse
	}
	if err == nil {
		err = listener.Wake(ctx)
	}
	pace.asleep.Store(false)
	t.poll() // The feeder may be in a pause meant for sleep.
	return err
}

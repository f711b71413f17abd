package engine

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/store"
)

// Writers that queue for the lock which NOTIFY takes commit one after the other, and on a slow disk that
// looks like a modest rate. So the relay also wakes after a streak of notifications without a break.
const (
	maxStreak   = 64
	streakBreak = 50 * time.Millisecond
)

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
	for streak := 0; streak < maxStreak && !pace.brisk.Load() && err == nil; streak++ {
		began := time.Now()
		if err = listener.Wait(ctx); time.Since(began) > streakBreak {
			streak = 0
		}
	}
	if err == nil {
		err = listener.Wake(ctx)
	}
	pace.asleep.Store(false)
	t.poll() // The feeder may be in a pause meant for sleep.
	return err
}

package engine

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
)

const (
	leaseTerm  = 3 * time.Second
	renewEvery = leaseTerm / 3
	// standbyPoll is how often a standby tries for the lease.
	standbyPoll = 250 * time.Millisecond
	// leaseGrace is how long the active relay carries on without a renewal. Two active relays cost only
	// duplicates, and so would giving up with marks unstored during a short restart of the database.
	leaseGrace  = 15 * time.Second
	schemaEvery = 10 * time.Second
)

// awaitLease reports whether this relay became the active one before ctx or the publisher ended.
func (t *term) awaitLease(ctx context.Context) bool {
	retry := newBackoff()
	var checked time.Time
	for announced := false; t.publisher.Err() == nil; {
		t.beat()
		won, ok := t.tryLease(ctx, &checked)
		if won {
			return true
		}
		pause := standbyPoll
		if ok {
			retry.Reset()
		} else {
			checked, pause = time.Time{}, retry.NextBackOff()
		}
		if ok && !announced {
			announced = true
			t.options.Log.Info("standby: another relay is active", zap.String("relay", t.options.Name))
		}
		if !sleep(ctx, pause) {
			break
		}
	}
	return false
}

// tryLease checks the schema if that is due, and then tries for the lease. It is ok if both could be done.
func (t *term) tryLease(ctx context.Context, checked *time.Time) (won, ok bool) {
	err := t.recheckSchema(ctx, checked)
	if err == nil {
		won, err = t.options.Line.AcquireLease(ctx, t.token, t.options.Name, leaseTerm)
	}
	if ctx.Err() == nil {
		t.health.report(partDatabase, err)
	}
	return won, err == nil
}

func (t *term) recheckSchema(ctx context.Context, checked *time.Time) error {
	if time.Since(*checked) < schemaEvery {
		return nil
	}
	*checked = time.Now()
	return t.options.Line.CheckSchema(ctx)
}

// keepLease returns when ctx ends or this relay should no longer be the active one.
func (t *term) keepLease(ctx context.Context) {
	renewed, checked := time.Now(), time.Now()
	for sleep(ctx, renewEvery) {
		t.reportAlarm()
		held, err := t.options.Line.RenewLease(ctx, t.token, leaseTerm)
		if held {
			renewed = time.Now()
			err = t.recheckSchema(ctx, &checked)
		}
		if ctx.Err() != nil {
			return
		}
		t.health.report(partDatabase, err)
		if err == nil && !held {
			t.options.Log.Warn("standing down: another relay has taken over")
			return
		}
		if needsOperator(err) || time.Since(renewed) > leaseGrace {
			t.options.Log.Warn("standing down until the database is available")
			return
		}
	}
}

func (t *term) reportAlarm() {
	var err error
	if reason := t.publisher.Blocked(); reason != "" {
		err = fmt.Errorf("blocked by an alarm in RabbitMQ: %s", reason)
	}
	t.health.report(partAlarm, err)
}

// handOver ends the lease, so that a standby need not wait for it to run out.
func (t *term) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOverTimeout)
	defer cancel()
	if _, err := t.options.Line.RenewLease(ctx, t.token, 0); err != nil {
		t.options.Log.Debug("the lease is left to run out", zap.Error(err))
	}
}

package testenv

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	probeTimeout = 10 * time.Second
	stopTimeout  = 20 * time.Second
)

// daemon is the life cycle that all private servers share: a process that can be killed and started
// again on the same files and ports. Its methods are for one goroutine at a time.
type daemon struct {
	*home
	*Process
	argv  []string
	ready func(context.Context) error
	// quit is the signal that ends the server fastest and leaves nothing outside its home.
	quit syscall.Signal
}

// Start starts a server that is not running, and returns once it accepts clients.
func (d *daemon) Start(ctx context.Context) error {
	if d.Process != nil && !d.Exited() {
		return fmt.Errorf("start %s: it is already running", d.argv[0])
	}
	process, err := StartProcess(d.command(context.WithoutCancel(ctx), d.argv[0], d.argv[1:]...))
	if err != nil {
		return fmt.Errorf("start %s: %w", d.argv[0], err)
	}
	d.Process = process
	if err := d.awaitReady(ctx); err != nil {
		return fmt.Errorf("start %s: %w\n%s", d.argv[0], err, tail(d.Logs()))
	}
	return nil
}

func (d *daemon) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !d.Exited() {
		probe, cancelProbe := context.WithTimeout(ctx, probeTimeout)
		err := d.ready(probe)
		cancelProbe()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return errors.New("it exited")
}

// Close ends the server, in whatever state it is, and deletes its files.
func (d *daemon) Close() error {
	if d.Process != nil {
		d.Thaw()
		if d.quit != syscall.SIGKILL {
			ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
			defer cancel()
			d.Signal(d.quit)
			_, _ = d.Wait(ctx) // Kill follows either way.
		}
		d.Kill()
	}
	return d.remove()
}

// firstStart lets prepare fill the home, then starts the server. On failure it leaves nothing behind.
func (d *daemon) firstStart(ctx context.Context, name string, prepare func() error) (err error) {
	if d.home, err = newHome(name); err != nil {
		return err
	}
	if err = prepare(); err == nil {
		err = d.Start(ctx)
	}
	if err != nil {
		return errors.Join(err, d.Close())
	}
	return nil
}

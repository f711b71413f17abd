package rig

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	mebibyte = 1 << 20
	tick     = 10 * time.Millisecond // the unit of /proc/PID/stat
)

// CPU is processor time, user and system.
type CPU struct{ Harness, Postgres, Broker time.Duration }

// CPU returns what each has used so far. The peers run inside the harness.
func (r *Rig) CPU() (CPU, error) {
	all, err := procfs.AllProcs()
	var cpu CPU
	for _, proc := range all {
		stat, err := proc.Stat()
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			return r.CPU() // It has ended, and now counts towards its parent, which may have been read already.
		} else if err != nil {
			continue // It is another user's.
		}
		own, reaped := time.Duration(stat.UTime+stat.STime)*tick, time.Duration(stat.CUTime+stat.CSTime)*tick
		switch {
		case stat.PID == os.Getpid():
			cpu.Harness = own
		case stat.PID == r.Broker.PID():
			cpu.Broker = own
		case stat.PID == r.Postgres.PID() || stat.PPID == r.Postgres.PID():
			cpu.Postgres += own + reaped
		}
	}
	return cpu, err
}

// Usage is what a process has cost so far. Memory is in MiB.
type Usage struct {
	CPU          time.Duration
	RSS, PeakRSS float64
}

// UsageOf reads the scheduler's own clock, which is fine enough for an idle process.
func UsageOf(pid int) (Usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, err
	}
	status, statusErr := proc.NewStatus()
	usage := Usage{RSS: float64(status.VmRSS) / mebibyte, PeakRSS: float64(status.VmHWM) / mebibyte}
	threads, err := procfs.AllThreads(pid)
	for _, thread := range threads {
		stat, statErr := thread.Schedstat()
		usage.CPU += time.Duration(stat.RunningNanoseconds)
		err = errors.Join(err, statErr)
	}
	return usage, errors.Join(statusErr, err)
}

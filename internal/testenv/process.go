package testenv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Process is a child process whose output is captured. It does not outlive this process, even if
// this one panics or is killed.
type Process struct {
	cmd    *exec.Cmd
	output lockedBuffer
	done   chan struct{}
}

// StartProcess starts cmd in a process group of its own, and captures its stdout and stderr.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dismiss, err := onOwnDeath(`kill -s KILL -- "-$1"`, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	go func() {
		defer close(p.done)
		defer dismiss()
		_ = cmd.Wait() // Wait reports the exit code.
	}()
	return p, nil
}

// onOwnDeath has a shell run script if this process ends before dismiss is called.
func onOwnDeath(script, arg string) (dismiss func(), err error) {
	cmd := exec.Command("sh", "-c", "read -r dismissed || { "+script+"; }", "sh", arg)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_, _ = pipe.Write([]byte("\n"))
		_ = cmd.Wait()
	}, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Logs returns all that the process has written to stdout and stderr so far.
func (p *Process) Logs() string { return p.output.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit code, or -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for %s to exit: %w", p.cmd.Path, ctx.Err())
	}
}

// Signal sends sig to the process alone. It does nothing once the process has ended.
func (p *Process) Signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill is kill -9 for the process and its children. It returns when they are gone, and may be repeated.
func (p *Process) Kill() {
	p.signalFamily(syscall.SIGKILL)
	<-p.done
}

// Freeze suspends the process and its children. Their sockets stay open.
func (p *Process) Freeze() { p.signalFamily(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.signalFamily(syscall.SIGCONT) }

// signalFamily lists the children because PostgreSQL's leave the process group. The parent is
// suspended first, so that it starts no more of them.
func (p *Process) signalFamily(sig syscall.Signal) {
	if p.cmd.Process.Signal(syscall.SIGSTOP) != nil {
		return
	}
	children, _ := exec.Command("pgrep", "-P", strconv.Itoa(p.PID())).Output() // It fails if there are none.
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, sig)
		}
	}
	_ = syscall.Kill(-p.PID(), sig)
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// tail returns the end of a log, for an error message.
func tail(log string) string {
	const limit = 6000
	return log[max(0, len(log)-limit):]
}

package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// nobody is the user and group that servers run as under root, which PostgreSQL and PgBouncer refuse.
const nobody = 65534

// home is a server's temporary directory, and the whole environment of the programs run in it.
// Only search paths are inherited, so the user's PG and RABBITMQ variables cannot point them elsewhere.
type home struct {
	dir     string
	env     []string
	dismiss func()
}

func newHome(name string) (*home, error) {
	dir, err := os.MkdirTemp("", "outbox-"+name+"-")
	if err != nil {
		return nil, err
	}
	// The pause lets the server, which is killed at the same moment, stop writing.
	dismiss, err := onOwnDeath(`sleep 2; rm -rf "$1"`, dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	h := &home{dir: dir, dismiss: dismiss, env: []string{"HOME=" + dir, "LANG=C.UTF-8"}}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH"} {
		if value := os.Getenv(name); value != "" {
			h.env = append(h.env, name+"="+value)
		}
	}
	if err := handOver(dir); err != nil {
		return nil, errors.Join(err, h.remove())
	}
	return h, nil
}

func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

func (h *home) path(name string) string { return filepath.Join(h.dir, name) }

// write creates files, by name, that only the server can read.
func (h *home) write(files map[string]string) error {
	for name, content := range files {
		if err := os.WriteFile(h.path(name), []byte(content), 0o600); err != nil {
			return err
		}
		if err := handOver(h.path(name)); err != nil {
			return err
		}
	}
	return nil
}

func (h *home) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = h.dir, h.env
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (h *home) run(ctx context.Context, program string, args ...string) (string, error) {
	output, err := h.command(ctx, program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, tail(string(output)))
	}
	return string(output), nil
}

func (h *home) remove() error {
	h.dismiss()
	return os.RemoveAll(h.dir)
}

package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"syscall"
)

// PostgresOptions changes a private server from the stock settings.
type PostgresOptions struct {
	// Settings are server settings, each as "name=value".
	Settings []string
	// TLS makes the server demand TLS and a client certificate from this authority, as well as the password.
	TLS *Authority
}

// Postgres is a private PostgreSQL server, with Kill, Start, Freeze, Thaw, Logs and Close.
type Postgres struct {
	PostgresAdmin
	daemon
}

// StartPostgres creates a cluster in a temporary directory and starts it on a loopback port.
func StartPostgres(ctx context.Context, opts PostgresOptions) (*Postgres, error) {
	password := rand.Text()
	return startPostgres(ctx, password, opts, func(h *home) error {
		if err := h.write(map[string]string{"password": password}); err != nil {
			return err
		}
		_, err := h.run(ctx, "initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
			"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
		return err
	})
}

// StartStandby starts a read-only copy of p that follows it by asynchronous streaming replication.
// p must not demand TLS.
func (p *Postgres) StartStandby(ctx context.Context) (*Postgres, error) {
	password, _ := mustParse(p.URL).User.Password()
	return startPostgres(ctx, password, PostgresOptions{}, func(h *home) error {
		_, err := h.run(ctx, "pg_basebackup", "--pgdata=data", "--dbname="+p.URL,
			"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
		return err
	})
}

// Promote turns a standby into a primary, and returns once it accepts writes.
func (p *Postgres) Promote(ctx context.Context) error {
	_, err := p.run(ctx, "pg_ctl", "promote", "--pgdata=data", "--wait")
	return err
}

func startPostgres(ctx context.Context, password string, opts PostgresOptions, createData func(*home) error) (*Postgres, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	p := &Postgres{}
	p.URL = fmt.Sprintf("postgres://postgres:%s@%s/postgres?%s", password, localAddr(port), opts.TLS.postgresQuery())
	p.quit = syscall.SIGQUIT
	p.ready = func(ctx context.Context) error { return p.Exec(ctx, "SELECT") }
	err = p.firstStart(ctx, "postgres", func() error {
		if err := createData(p.home); err != nil {
			return err
		}
		return p.configure(port, opts)
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Postgres) configure(port int, opts PostgresOptions) error {
	settings := []string{
		"listen_addresses=" + loopback, "port=" + strconv.Itoa(port), "unix_socket_directories=",
		"max_connections=500", "max_prepared_transactions=20",
	}
	files := map[string]string{}
	if opts.TLS != nil {
		settings = append(settings, "ssl=on", "ssl_ca_file="+p.path(caFile),
			"ssl_cert_file="+p.path(serverCertFile), "ssl_key_file="+p.path(serverKeyFile))
		files["data/pg_hba.conf"] = "hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n"
		maps.Copy(files, opts.TLS.serverFiles)
	}
	p.argv = []string{"postgres", "-D", "data"}
	for _, setting := range append(settings, opts.Settings...) {
		p.argv = append(p.argv, "-c", setting)
	}
	return p.write(files)
}

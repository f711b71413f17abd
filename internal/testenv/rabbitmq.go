package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"syscall"
)

// RabbitMQOptions changes a private broker from the stock settings.
type RabbitMQOptions struct {
	// Config holds lines for rabbitmq.conf, such as "max_message_size = 65536".
	Config []string
	// QuickDeadLetters makes the broker repeat a dead-lettering that a restart interrupted after three
	// seconds, not three minutes.
	QuickDeadLetters bool
	// TLS makes AMQP demand TLS and a client certificate from this authority, as well as the password.
	TLS *Authority
}

// RabbitMQ is a private broker node, with Kill, Start, Freeze, Thaw, Logs and Close.
type RabbitMQ struct {
	RabbitMQAdmin
	daemon
	// Node is the Erlang node name.
	Node string

	erlang *erlangNetwork
	opts   RabbitMQOptions
	// founder is set on the node that started the Erlang network, and ends it.
	founder bool
}

// StartRabbitMQ starts a broker in a temporary directory, on loopback ports.
func StartRabbitMQ(ctx context.Context, opts RabbitMQOptions) (*RabbitMQ, error) {
	erlang, err := startErlangNetwork(ctx)
	if err != nil {
		return nil, err
	}
	r := &RabbitMQ{erlang: erlang, opts: opts, founder: true}
	if err := r.launch(ctx, rand.Text(), ""); err != nil {
		return nil, errors.Join(err, erlang.Close())
	}
	return r, nil
}

// StartPeer starts another node, which joins r's cluster. Close it before r.
func (r *RabbitMQ) StartPeer(ctx context.Context) (*RabbitMQ, error) {
	peer := &RabbitMQ{erlang: r.erlang, opts: r.opts}
	password, _ := mustParse(r.URL).User.Password()
	if err := peer.launch(ctx, password, r.Node); err != nil {
		return nil, err
	}
	// A 3.x node takes clients a moment before the rest of the cluster counts it as running.
	if _, err := peer.Ctl(ctx, "await_startup"); err != nil {
		return nil, errors.Join(err, peer.Close())
	}
	return peer, nil
}

// Ctl runs rabbitmqctl against this node and returns its output. Each call costs a second or so.
func (r *RabbitMQ) Ctl(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, "rabbitmqctl", append([]string{"--node", r.Node}, args...)...)
}

// SetMemoryAlarm raises or clears the memory alarm, which blocks publishers.
func (r *RabbitMQ) SetMemoryAlarm(ctx context.Context, on bool) error {
	watermark := "0.6"
	if on {
		watermark = "0.0000001"
	}
	_, err := r.Ctl(ctx, "set_vm_memory_high_watermark", watermark)
	return err
}

// SetDiskAlarm raises or clears the disk alarm, which blocks publishers.
func (r *RabbitMQ) SetDiskAlarm(ctx context.Context, on bool) error {
	limit := "50MB"
	if on {
		limit = "1000000GB"
	}
	_, err := r.Ctl(ctx, "set_disk_free_limit", limit)
	return err
}

// Close ends the node, in whatever state it is, and deletes its files.
func (r *RabbitMQ) Close() error {
	err := r.daemon.Close()
	if r.founder {
		return errors.Join(err, r.erlang.Close())
	}
	return err
}

type rabbitPorts struct{ amqp, management, distribution int }

// launch starts the node for the first time. It joins seed, if there is one.
func (r *RabbitMQ) launch(ctx context.Context, password, seed string) error {
	var ports rabbitPorts
	if err := reservePorts(&ports.amqp, &ports.management, &ports.distribution); err != nil {
		return err
	}
	r.Node = UniqueName("outbox") + "@localhost"
	r.URL = fmt.Sprintf("amqp://admin:%s@%s/", password, localAddr(ports.amqp))
	if r.opts.TLS != nil {
		r.URL = fmt.Sprintf("amqps://admin:%s@%s/?%s", password, localAddr(ports.amqp), r.opts.TLS.amqpQuery())
	}
	r.ManagementURL = fmt.Sprintf("http://admin:%s@%s", password, localAddr(ports.management))
	r.argv, r.quit, r.ready = []string{"rabbitmq-server"}, syscall.SIGKILL, r.probe
	return r.firstStart(ctx, "rabbitmq", func() error {
		r.env = append(r.env, r.environment(ports)...)
		files := map[string]string{
			".erlang.cookie":    r.erlang.cookie,
			"enabled_plugins":   "[rabbitmq_management].\n",
			"rabbitmq-env.conf": "",
			"rabbitmq.conf":     r.config(ports, password, seed),
		}
		if r.opts.QuickDeadLetters {
			files["advanced.config"] = "[{rabbit, [{dead_letter_worker_publisher_confirm_timeout, 3000}]}].\n"
		}
		if r.opts.TLS != nil {
			maps.Copy(files, r.opts.TLS.serverFiles)
		}
		return r.write(files)
	})
}

func (r *RabbitMQ) probe(ctx context.Context) error {
	if err := dialAndClose(ctx, Addr(r.URL)); err != nil {
		return err
	}
	return r.API(ctx, http.MethodGet, "vhosts/%2F", nil, nil)
}

// environment overrides every path at which RabbitMQ would find the machine's own installation.
func (r *RabbitMQ) environment(ports rabbitPorts) []string {
	return append(r.erlang.environment(),
		"RABBITMQ_NODENAME="+r.Node,
		"RABBITMQ_DIST_PORT="+strconv.Itoa(ports.distribution),
		"RABBITMQ_CONF_ENV_FILE="+r.path("rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+r.path("rabbitmq.conf"),
		"RABBITMQ_CONFIG_FILES="+r.path("conf.d"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+r.path("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+r.path("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+r.path("data"),
		"RABBITMQ_LOG_BASE="+r.path("log"),
		"RABBITMQ_LOGS=-",
		// The start script then becomes the broker instead of its parent, so signals reach the broker.
		"RUNNING_UNDER_SYSTEMD=true",
	)
}

func (r *RabbitMQ) config(ports rabbitPorts, password, seed string) string {
	lines := []string{
		"default_user = admin",
		"default_pass = " + password,
		"management.tcp.ip = " + loopback,
		"management.tcp.port = " + strconv.Itoa(ports.management),
		"log.console.level = warning",
	}
	if r.opts.TLS == nil {
		lines = append(lines, "listeners.tcp.1 = "+localAddr(ports.amqp))
	} else {
		lines = append(lines, "listeners.tcp = none", "listeners.ssl.1 = "+localAddr(ports.amqp),
			"ssl_options.cacertfile = "+r.path(caFile),
			"ssl_options.certfile = "+r.path(serverCertFile),
			"ssl_options.keyfile = "+r.path(serverKeyFile),
			"ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = true")
	}
	if seed != "" {
		lines = append(lines, "cluster_formation.peer_discovery_backend = classic_config",
			"cluster_formation.classic_config.nodes.1 = "+seed,
			"cluster_formation.classic_config.nodes.2 = "+r.Node)
	}
	return strings.Join(append(lines, r.opts.Config...), "\n") + "\n"
}

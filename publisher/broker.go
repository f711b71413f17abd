package publisher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout = 5 * time.Second
	heartbeat   = 10 * time.Second
)

// Broker is the nodes of one RabbitMQ cluster. It is safe for concurrent use.
type Broker struct {
	nodes []node
	name  string
	// first is the node that Dial tries first.
	first atomic.Int64
}

type node struct {
	url     string
	address string // safe to print
}

var urlSeparator = regexp.MustCompile(`\s*,\s*(amqps?://)`)

// SplitURLs splits a comma-separated list of AMQP URLs. A comma inside a password stays.
func SplitURLs(list string) []string {
	return strings.Split(urlSeparator.ReplaceAllString(strings.TrimRight(list, ", "), "\x00$1"), "\x00")
}

// NewBroker checks the URLs without connecting. Its errors never quote them. The management UI shows
// connections under connectionName.
func NewBroker(urls []string, connectionName string) (*Broker, error) {
	if len(urls) == 0 {
		return nil, errors.New("no URL")
	}
	b := &Broker{name: connectionName}
	for i, raw := range urls {
		uri, err := amqp.ParseURI(raw)
		if err != nil || !wellFormed(raw) {
			return nil, fmt.Errorf("URL %d of %d is not valid: write amqp://user:password@host:5672/vhost or amqps://..., "+
				"with commas between whole URLs, and percent-encode any of @ / ? # %% in the password", i+1, len(urls))
		}
		b.nodes = append(b.nodes, node{url: raw, address: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))})
	}
	return b, nil
}

// wellFormed refuses a URL whose password, through an unescaped delimiter, would be read as a host or vhost.
func wellFormed(raw string) bool {
	u, err := url.Parse(raw)
	if err != nil || u.Opaque != "" || strings.Contains(u.Host, ",") {
		return false
	}
	_, rest, _ := strings.Cut(raw, "://")
	end := strings.IndexAny(rest, "/?#")
	return end < 0 || !strings.Contains(rest[end:], "@")
}

// Dial connects to the node that last worked, or else to the next one that does.
func (b *Broker) Dial(ctx context.Context) (*Conn, error) {
	var failures []error
	first := int(b.first.Load())
	for i := range b.nodes {
		index := (first + i) % len(b.nodes)
		conn, err := b.dial(ctx, b.nodes[index])
		if err == nil {
			b.first.Store(int64(index))
			conn.node = index
			return conn, nil
		}
		failures = append(failures, fmt.Errorf("connect to RabbitMQ at %s: %w", b.nodes[index].address, err))
		if ctx.Err() != nil {
			break
		}
	}
	return nil, errors.Join(failures...)
}

// avoid makes Dial try conn's node last. A node that is cut off from its cluster can still take logins.
func (b *Broker) avoid(conn *Conn) {
	b.first.CompareAndSwap(int64(conn.node), int64((conn.node+1)%len(b.nodes)))
}

func (b *Broker) dial(ctx context.Context, n node) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", n.address)
	if err != nil {
		return nil, err
	}
	sock := &socket{Conn: raw}
	stop := context.AfterFunc(ctx, sock.abort)
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(b.name)
	conn, err := amqp.DialConfig(n.url, amqp.Config{
		Heartbeat:  heartbeat,
		Properties: properties,
		Dial:       func(string, string) (net.Conn, error) { return sock, nil },
	})
	if !stop() {
		err = fmt.Errorf("no answer to the login: %w", ctx.Err())
	}
	if err != nil {
		sock.abort()
		return nil, err
	}
	sock.expectTraffic(conn.Config.Heartbeat * 3 / 2)
	return &Conn{Connection: conn, socket: sock}, nil
}

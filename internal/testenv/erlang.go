package testenv

import (
	"context"
	"crypto/rand"
	"net"
	"strconv"
	"syscall"
)

// erlangNetwork is a port mapper and a cookie. With its own, a broker can neither see nor be seen by
// the machine's other Erlang nodes.
type erlangNetwork struct {
	daemon
	port   int
	cookie string
}

func startErlangNetwork(ctx context.Context) (*erlangNetwork, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	n := &erlangNetwork{port: port, cookie: rand.Text()}
	n.argv, n.quit = []string{"epmd", "-address", loopback, "-port", strconv.Itoa(port)}, syscall.SIGKILL
	n.ready = func(ctx context.Context) error { return dialAndClose(ctx, localAddr(port)) }
	return n, n.firstStart(ctx, "epmd", func() error { return nil })
}

func (n *erlangNetwork) environment() []string {
	return []string{
		"ERL_EPMD_ADDRESS=" + loopback,
		"ERL_EPMD_PORT=" + strconv.Itoa(n.port),
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	}
}

func dialAndClose(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

package testenv

import (
	"context"
	"net"
	"sync"
	"time"
)

// Proxy forwards TCP connections to one server, and spoils them on request. It is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	target   string
	links    map[*link]struct{}
	delay    time.Duration
	refusing bool
	silent   bool
	accepted int
	tap      func([]byte)
}

// StartProxy listens on a loopback port and forwards to target, a host:port.
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", localAddr(0))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Proxy{listener: listener, cancel: cancel, target: target, links: map[*link]struct{}{}}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(ctx, client) })
		}
	})
	return p, nil
}

// Addr returns the host:port to connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// URL returns a server's URL, changed to go through the proxy.
func (p *Proxy) URL(direct string) string { return WithAddr(direct, p.Addr()) }

// Accepted returns how many connections clients have made, refused ones included.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

// Cut closes the open connections. New ones work.
func (p *Proxy) Cut() { p.change(func() {}, (*link).cut) }

// Refuse closes the open connections, and each new one until Restore.
func (p *Proxy) Refuse() { p.change(func() { p.refusing = true }, (*link).cut) }

// Silence lets nothing through, not even a close, on open and new connections, until Restore.
func (p *Proxy) Silence() { p.change(func() { p.silent = true }, (*link).silence) }

// SilenceWhere silences the open connections that match, and returns their number. New ones work.
// match is given the first bytes that the client sent.
func (p *Proxy) SilenceWhere(match func(sent []byte) bool) (silenced int) {
	p.change(func() {}, func(l *link) {
		if match(l.opening.bytes()) {
			l.silence()
			silenced++
		}
	})
	return silenced
}

// HoldReplies keeps back what the server sends on the open connections, until Restore.
func (p *Proxy) HoldReplies() { p.change(func() {}, func(l *link) { l.toClient.shut() }) }

// Restore ends Refuse and any silence. What was kept back is delivered, as after a network partition.
func (p *Proxy) Restore() {
	p.change(func() { p.refusing, p.silent = false, false }, (*link).resume)
}

// SetDelay adds roundTrip to every exchange, half in each direction, without limiting throughput.
func (p *Proxy) SetDelay(roundTrip time.Duration) {
	p.change(func() { p.delay = roundTrip / 2 }, func(l *link) { l.delay.Store(int64(p.delay)) })
}

// Retarget sends new connections to another host:port, as a changed DNS record would.
func (p *Proxy) Retarget(target string) { p.change(func() { p.target = target }, func(*link) {}) }

// Tap shows see all that clients send on new connections. It is called from many goroutines.
func (p *Proxy) Tap(see func(sent []byte)) { p.change(func() { p.tap = see }, func(*link) {}) }

// Close closes the listener and all connections, and waits for their goroutines.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.cancel()
	p.running.Wait()
	return err
}

// change applies a fault to the proxy and to its open connections in one step.
func (p *Proxy) change(proxy func(), each func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	proxy()
	for l := range p.links {
		each(l)
	}
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l := &link{cancel: cancel}
	target, ok := p.admit(l)
	if !ok {
		return
	}
	l.run(ctx, client, target)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *Proxy) admit(l *link) (target string, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accepted++
	if p.refusing {
		return "", false
	}
	if p.silent {
		l.silence()
	}
	l.delay.Store(int64(p.delay))
	l.tap = p.tap
	p.links[l] = struct{}{}
	return p.target, true
}

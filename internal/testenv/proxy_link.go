package testenv

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// link is one connection through a Proxy.
type link struct {
	cancel             context.CancelFunc
	toServer, toClient gate
	delay              atomic.Int64 // one way, in nanoseconds
	opening            prefix
	tap                func([]byte)
}

// chunk is bytes on their way, and the time at which they are to arrive.
type chunk struct {
	data []byte
	due  time.Time
}

// Write observes what the client sends.
func (l *link) Write(sent []byte) (int, error) {
	l.opening.add(sent)
	if l.tap != nil {
		l.tap(sent)
	}
	return len(sent), nil
}

func (l *link) cut() { l.cancel() }

func (l *link) silence() {
	l.toServer.shut()
	l.toClient.shut()
}

func (l *link) resume() {
	l.toServer.open()
	l.toClient.open()
}

// run forwards until either side's close has come through, or the link is cut.
func (l *link) run(ctx context.Context, client net.Conn, target string) {
	if !l.toServer.pass(ctx) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	const inFlight = 256
	requests, replies := make(chan chunk, inFlight), make(chan chunk, inFlight)
	var pumps sync.WaitGroup
	pumps.Go(func() { l.read(ctx, io.TeeReader(client, l), requests) })
	pumps.Go(func() { l.write(ctx, requests, &l.toServer, server) })
	pumps.Go(func() { l.read(ctx, server, replies) })
	pumps.Go(func() { l.write(ctx, replies, &l.toClient, client) })
	<-ctx.Done()
	_, _ = client.Close(), server.Close()
	pumps.Wait()
}

func (l *link) read(ctx context.Context, from io.Reader, chunks chan<- chunk) {
	defer close(chunks)
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		select {
		case chunks <- chunk{bytes.Clone(buf[:n]), time.Now().Add(time.Duration(l.delay.Load()))}:
		case <-ctx.Done():
			return
		}
	}
}

func (l *link) write(ctx context.Context, chunks <-chan chunk, g *gate, to io.Writer) {
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		if !g.pass(ctx) {
			return
		}
		// The other direction reports a dead peer, when its own gate lets it.
		_, _ = to.Write(c.data)
	}
	g.pass(ctx)
	l.cancel()
}

// gate stops one direction of a link. The zero value is open.
type gate struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

// pass waits until the gate is open, and returns false if ctx has ended.
func (g *gate) pass(ctx context.Context) bool {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// prefix keeps the first bytes added to it.
type prefix struct {
	mu   sync.Mutex
	kept []byte
}

func (p *prefix) add(data []byte) {
	const limit = 16 << 10
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kept = append(p.kept, data[:min(len(data), limit-len(p.kept))]...)
}

func (p *prefix) bytes() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.kept
}

package publisher

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	closeTimeout = time.Second
	// writeBuffer bounds what a socket holds back.
	writeBuffer = 64 << 10
)

// Conn is a connection that notices a silent peer and can always be closed.
type Conn struct {
	*amqp.Connection
	socket *socket
	node   int
}

// Close says goodbye to the broker, and drops the socket if that takes more than a second, as it does
// during an alarm. Calls that are blocked on the connection then return. It may be called repeatedly.
func (c *Conn) Close() error {
	timer := time.AfterFunc(closeTimeout, c.socket.abort)
	defer timer.Stop()
	defer c.socket.abort()
	return c.Connection.Close()
}

// socket joins the client library's one write for each message into one for each batch, and keeps the
// read deadline itself: the library stops extending it while a write is blocked, which would turn every
// broker alarm into a lost connection.
type socket struct {
	net.Conn
	silence atomic.Int64 // the longest wait for a byte, as a time.Duration; zero is no limit

	mu      sync.Mutex
	holding bool
	held    []byte
}

func (s *socket) expectTraffic(within time.Duration) {
	s.silence.Store(int64(within))
	s.extendDeadline()
}

func (s *socket) extendDeadline() {
	if silence := s.silence.Load(); silence > 0 {
		_ = s.Conn.SetReadDeadline(time.Now().Add(time.Duration(silence))) // A closed socket fails the read too.
	}
}

func (s *socket) SetReadDeadline(time.Time) error { return nil }

func (s *socket) Read(p []byte) (int, error) {
	s.extendDeadline()
	n, err := s.Conn.Read(p)
	if err != nil {
		s.abort() // The library's own shutdown would wait behind a blocked write.
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held)+len(p) > writeBuffer {
		if err := s.writeHeld(); err != nil {
			return 0, err
		}
	}
	if !s.holding || len(p) > writeBuffer {
		return s.Conn.Write(p)
	}
	s.held = append(s.held, p...)
	return len(p), nil
}

// hold delays writes until release.
func (s *socket) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = true
}

// release writes what was held. A failure closes the socket, and so reaches everyone who waits on it.
func (s *socket) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = false
	if s.writeHeld() != nil {
		s.abort()
	}
}

func (s *socket) writeHeld() error {
	if len(s.held) == 0 {
		return nil
	}
	_, err := s.Conn.Write(s.held)
	s.held = s.held[:0]
	return err
}

func (s *socket) abort() { _ = s.Close() }

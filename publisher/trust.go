package publisher

import (
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// refusalEcho is how long a refusal also answers for like messages, which spares the broker a closed
	// channel for each of them.
	refusalEcho = 500 * time.Millisecond
	// A message that costs a whole connection is refused unsent for longer each time, up to this.
	maxCrashEcho = 10 * time.Minute
	// doubtSpan is how long after a refusal each routing key on that exchange has to prove itself.
	doubtSpan = time.Minute
	// trustEntries bounds each map. Forgetting costs only a trial.
	trustEntries = 10_000
)

// standing is how likely a message is to close its channel, which voids everyone's confirms on it.
type standing uint8

const (
	proven      standing = iota // the like of it has passed: pipeline it
	untried                     // send it alone
	doubted                     // the like of it has failed: send it alone, on the quarantine connection
	justRefused                 // the like of it failed a moment ago: do not send it
)

// subject is what trust judges a message by.
type subject struct {
	id, exchange, routingKey string
	size                     int
}

func subjectOf[T any](m *Message[T]) subject {
	return subject{m.MessageId, m.Exchange, m.RoutingKey, len(m.Body)}
}

// trust remembers what the broker has taken and refused. The zero value knows nothing.
type trust struct {
	mu        sync.Mutex
	exchanges map[string]*doubt // nil for an exchange in good standing
	culprits  map[string]*doubt // ids of messages that closed a whole connection
	largest   int
	rejected  bool
}

type doubt struct {
	since  time.Time
	echo   time.Duration
	reason string
	// Topic permissions refuse one routing key and allow another.
	perKey     bool
	routingKey string
	cleared    map[string]bool
}

func (t *trust) judge(s subject) (_ standing, refusal string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	d, known := t.exchanges[s.exchange]
	if culprit := t.culprits[s.id]; culprit != nil {
		d = culprit
	}
	switch {
	case d != nil && !d.cleared[s.routingKey]:
		if time.Since(d.since) < d.echo && (!d.perKey || d.routingKey == s.routingKey) {
			return justRefused, d.reason
		}
		return doubted, ""
	// The broker does not tell its size limit. Until it has rejected something, doubling is safe enough.
	case !known, s.size > 2*t.largest, t.rejected && s.size > t.largest:
		return untried, ""
	}
	return proven, ""
}

func (t *trust) passed(s subject) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.largest = max(t.largest, s.size)
	delete(t.culprits, s.id)
	if d := t.exchanges[s.exchange]; d != nil && d.perKey && time.Since(d.since) < doubtSpan {
		remember(&d.cleared, s.routingKey, true)
		return
	}
	remember(&t.exchanges, s.exchange, nil)
}

func (t *trust) failed(s subject, outcome Outcome, cause *amqp.Error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if outcome == Rejected {
		t.rejected = true
		return
	}
	doubts, name := &t.exchanges, s.exchange
	if d, known := t.exchanges[name]; !cause.Recover && known && d == nil {
		doubts, name = &t.culprits, s.id // The exchange is known to work.
	}
	d := (*doubts)[name]
	if d == nil {
		d = new(doubt)
		remember(doubts, name, d)
	}
	if cause.Recover {
		d.echo = refusalEcho
	} else {
		d.echo = min(4*max(d.echo, 4*refusalEcho), maxCrashEcho)
	}
	d.since, d.reason, d.routingKey = time.Now(), cause.Reason, s.routingKey
	d.perKey = strings.Contains(cause.Reason, "access to topic")
	if delete(d.cleared, s.routingKey); !d.perKey {
		d.cleared = nil
	}
}

func remember[V any](m *map[string]V, key string, value V) {
	if *m == nil || len(*m) >= trustEntries {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

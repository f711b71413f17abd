package topology

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	maxNameBytes   = 255
	reservedPrefix = "amq."
	// neverDrop is the delivery limit of helper queues. From 4.0 the broker's default of 20 would let
	// looking at a queue empty it, and on 3.x the documented -1 drops at the first return.
	neverDrop = int64(1_000_000_000)
	// moveLimit is how often relays may fail to move a rejected message before the broker itself puts it in
	// the DLQ. One whose headers have outgrown frame_max cannot even be read, and would stop all retries.
	moveLimit = int64(50)
)

// DLX names the exchange that queue dead-letters to.
func DLX(queue string) string { return queue + ".dlx" }

// DLQ names queue's dead-letter queue, and the fanout exchange that leads to it.
func DLQ(queue string) string { return queue + ".dlq" }

// Rejected names the queue where queue's dead letters wait for a relay to retry them or give them up.
func Rejected(queue string) string { return queue + ".rejected" }

// Delay names the queue where queue's messages sit out one delay, and the fanout exchange that leads to it.
func Delay(queue string, delay time.Duration) string { return queue + ".retry." + FormatDelay(delay) }

// Return names the fanout exchange that leads to queue alone. Unlike the default exchange, it leaves the
// routing key free to be the message's own.
func Return(queue string) string {
	name := queue + ".return"
	if len(name) > maxNameBytes || strings.HasPrefix(name, reservedPrefix) {
		return fmt.Sprintf("%x.return", sha256.Sum256([]byte(queue)))
	}
	return name
}

// FormatDelay writes a delay in the largest unit that divides it, so that 60s and 1m name one queue.
func FormatDelay(delay time.Duration) string {
	switch {
	case delay%time.Hour == 0:
		return fmt.Sprintf("%dh", delay/time.Hour)
	case delay%time.Minute == 0:
		return fmt.Sprintf("%dm", delay/time.Minute)
	case delay%time.Second == 0:
		return fmt.Sprintf("%ds", delay/time.Second)
	}
	return fmt.Sprintf("%dms", delay.Milliseconds())
}

// RetryQueues names the helper queues where q's messages wait between tries.
func (q Queue) RetryQueues() []string {
	var names []string
	for _, helper := range helpers(q).Queues {
		if helper.Role != RoleDead {
			names = append(names, helper.Name)
		}
	}
	return names
}

// helpers is what carries work's retries and dead letters.
//
// A queue's arguments cannot change, so they must not depend on the retry list. The DLX therefore has the
// DLQ as its alternate exchange, and one binding, which can come and go atomically, turns retries on.
func helpers(work Queue) Plan {
	var p Plan
	name := work.Name
	fanout := func(exchange, queue string, arguments amqp.Table) {
		p.Exchanges = append(p.Exchanges, Exchange{Name: exchange, Type: Fanout, Arguments: arguments, Owner: name})
		if queue != "" {
			p.Bindings = append(p.Bindings, Binding{Source: exchange, Destination: queue, DestinationType: ToQueue, Owner: name})
		}
	}
	queue := func(queue string, role Role, arguments amqp.Table) {
		arguments[argQueueType], arguments[argDeliveryLimit] = string(Quorum), neverDrop
		if role == RoleRejected {
			arguments[argDeliveryLimit] = moveLimit
		}
		p.Queues = append(p.Queues, Queue{Name: queue, Type: Quorum, Role: role, Arguments: arguments, Owner: name})
	}

	queue(DLQ(name), RoleDead, amqp.Table{})
	fanout(DLQ(name), DLQ(name), nil)
	fanout(Return(name), name, nil)
	for _, delay := range slices.Compact(slices.Sorted(slices.Values(work.Retry))) {
		// Messages expire only at a queue's head, so each delay needs a queue of its own.
		arguments := safeDeadLettering(Return(name))
		arguments[argMessageTTL] = delay.Milliseconds()
		queue(Delay(name, delay), RoleDelay, arguments)
		fanout(Delay(name, delay), Delay(name, delay), nil)
	}
	var retrying string
	if len(work.Retry) > 0 {
		retrying = Rejected(name)
		queue(retrying, RoleRejected, safeDeadLettering(DLQ(name)))
	}
	fanout(DLX(name), retrying, amqp.Table{argAlternateExchange: DLQ(name)})
	return p
}

// safeDeadLettering makes a quorum queue keep a dead letter until its next queue has confirmed it. The
// broker silently ignores the strategy under any other overflow.
func safeDeadLettering(exchange string) amqp.Table {
	return amqp.Table{argDeadLetterExchange: exchange, argDeadLetterStrategy: "at-least-once", argOverflow: rejectPublish}
}

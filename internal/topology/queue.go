package topology

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	argAlternateExchange  = "alternate-exchange"
	argDeadLetterExchange = "x-dead-letter-exchange"
	argDeadLetterStrategy = "x-dead-letter-strategy"
	argDeliveryLimit      = "x-delivery-limit"
	argMatch              = "x-match"
	argMessageTTL         = "x-message-ttl"
	argOverflow           = "x-overflow"
	argQueueType          = "x-queue-type"

	rejectPublish = "reject-publish"
	dropHead      = "drop-head"

	// defaultDeliveryLimit is that of RabbitMQ 4. Stating it gives 3.x, which has none, the same.
	defaultDeliveryLimit = int64(20)
	maxRetries           = 100
)

// option is a field of a queue that becomes one argument.
type option struct {
	field, argument string
	types           []QueueType
	read            func(e entry, field string) any
}

var options = []option{
	{"message_ttl", argMessageTTL, []QueueType{Quorum, Classic}, func(e entry, field string) any {
		return e.duration(e.value(field), field, time.Millisecond).Milliseconds()
	}},
	{"max_length", "x-max-length", []QueueType{Quorum, Classic}, func(e entry, field string) any {
		return e.number(field, 1, math.MaxInt32)
	}},
	{"max_length_bytes", "x-max-length-bytes", []QueueType{Quorum, Classic, Stream}, func(e entry, field string) any {
		return e.size(field)
	}},
	{"overflow", argOverflow, []QueueType{Quorum, Classic}, func(e entry, field string) any {
		return e.choice(field, rejectPublish, dropHead)
	}},
	{"delivery_limit", argDeliveryLimit, []QueueType{Quorum}, func(e entry, field string) any {
		return e.number(field, 0, neverDrop)
	}},
	{"max_priority", "x-max-priority", []QueueType{Classic}, func(e entry, field string) any {
		return e.number(field, 1, math.MaxUint8)
	}},
	{"single_active_consumer", "x-single-active-consumer", []QueueType{Quorum, Classic}, func(e entry, field string) any {
		return e.flag(field)
	}},
	{"max_age", "x-max-age", []QueueType{Stream}, func(e entry, field string) any {
		return fmt.Sprintf("%ds", e.duration(e.value(field), field, time.Second)/time.Second)
	}},
}

// readQueue reads all of a queue's entry but its name and bindings.
func readQueue(e entry) Queue {
	settings := []string{"type", "retry", "arguments"}
	for _, o := range options {
		settings = append(settings, o.field)
	}
	e.only("a queue", append([]string{"name", "bindings", "external"}, settings...)...)
	if e.flag("external") {
		e.forbid("an external queue, which someone else declares", settings...)
		return Queue{Role: RoleWork, External: true}
	}
	kind := QueueType(e.choice("type", string(Quorum), string(Classic), string(Stream)))
	return Queue{Type: kind, Role: RoleWork, Arguments: readArguments(e, kind), Retry: readRetry(e, kind)}
}

func readArguments(e entry, kind QueueType) amqp.Table {
	arguments := readFurtherArguments(e)
	arguments[argQueueType] = string(kind)
	switch kind {
	case Quorum:
		maps.Copy(arguments, safeDeadLettering("")) // The exchange follows from the name.
		arguments[argDeliveryLimit] = defaultDeliveryLimit
	case Classic:
		arguments[argOverflow] = rejectPublish
	case Stream:
	}
	for _, o := range options {
		switch {
		case !e.has(o.field):
		case !slices.Contains(o.types, kind):
			e.fail(e.line(o.field), "a %s queue cannot have %s; remove it, or set type: %s", kind, o.field, o.types[0])
		default:
			if value := o.read(e, o.field); value != false {
				arguments[o.argument] = value
			}
		}
	}
	if kind == Quorum && arguments[argOverflow] == dropHead {
		delete(arguments, argDeadLetterStrategy)
		e.warn(e.line("overflow"), "with drop-head RabbitMQ dead-letters at most once, so a broker crash can lose a message on its way out of this queue")
	}
	return arguments
}

// readFurtherArguments refuses those that would contradict a field, or lead dead letters astray.
func readFurtherArguments(e entry) amqp.Table {
	arguments := e.table("arguments")
	if len(arguments) == 0 {
		return arguments
	}
	further, _ := e.mapping(e.value("arguments"), "arguments")
	for _, o := range append([]option{{field: "type", argument: argQueueType}}, options...) {
		if further.has(o.argument) {
			e.fail(further.line(o.argument), "set the queue's field %s instead of the argument %s", o.field, o.argument)
		}
	}
	further.forbid("a queue whose dead letters the relay routes; use external: true for one that is declared elsewhere",
		argDeadLetterExchange, argDeadLetterStrategy, "x-dead-letter-routing-key")
	return arguments
}

func readRetry(e entry, kind QueueType) []time.Duration {
	nodes := e.list("retry")
	switch {
	case len(nodes) > 0 && kind == Stream:
		e.fail(e.line("retry"), "a stream cannot have retry, since its consumers cannot reject; remove it, or set type: quorum")
	case len(nodes) > maxRetries:
		e.fail(e.line("retry"), "retry has %d delays, and the limit is %d", len(nodes), maxRetries)
		return nil
	}
	var delays []time.Duration
	for _, node := range nodes {
		delays = append(delays, e.duration(node, "a retry delay", time.Millisecond))
	}
	return delays
}

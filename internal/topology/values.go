package topology

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"
	"go.yaml.in/yaml/v4"
)

const (
	day = 24 * time.Hour
	// maxDuration is the longest TTL that RabbitMQ takes.
	maxDuration = 3650 * day
)

// duration reads Go's notation, or whole days. The result is a multiple of unit.
func (r *report) duration(node *yaml.Node, what string, unit time.Duration) time.Duration {
	text := resolve(node).Value
	value, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		value = time.Duration(days) * day //nolint:gosec // It has 16 bits.
	}
	switch {
	case err != nil:
		r.fail(node.Line, "%s must be a duration with its unit, such as 500ms, 10s, 5m, 2h or 7d, not %s", what, describe(resolve(node)))
	case value < unit || value > maxDuration || value%unit != 0:
		r.fail(node.Line, "%s must be from %s to 3650d in steps of %[2]s, not %q", what, unit, text)
	default:
		return value
	}
	return unit
}

func (e entry) size(name string) int64 {
	value, err := humanize.ParseBytes(e.value(name).Value)
	if err != nil || value < 1 || value > math.MaxInt64 || strings.Contains(e.value(name).Value, ",") {
		e.mustBe(name, "a size such as 1048576 or 512MiB")
		return 0
	}
	return int64(value)
}

// table reads a mapping whose names are the user's own. The result is never nil.
func (e entry) table(name string) amqp.Table {
	if isNull(e.value(name)) {
		return amqp.Table{}
	}
	return e.tableOf(e.value(name), name)
}

func (r *report) tableOf(node *yaml.Node, what string) amqp.Table {
	table := amqp.Table{}
	e, _ := r.mapping(node, what)
	for name := range e.fields {
		if len(name) > maxNameBytes {
			r.fail(e.line(name), "a name in %s has %d bytes, and AMQP carries at most %d", what, len(name), maxNameBytes)
		}
		table[name] = r.fieldOf(e.value(name), what)
	}
	return table
}

// fieldOf gives a value the AMQP type that the same value has in an event's JSON headers.
func (r *report) fieldOf(node *yaml.Node, what string) any {
	node = resolve(node)
	switch node.ShortTag() {
	case "!!null": // RabbitMQ's definitions cannot hold one, and it is usually a value that went missing.
		r.fail(node.Line, "a value in %s is empty; write one, in quotes if it starts with #", what)
		return nil
	case "!!map":
		return r.tableOf(node, what)
	case "!!seq":
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = r.fieldOf(item, what)
		}
		return items
	case "!!bool":
		return strings.EqualFold(node.Value, "true")
	case "!!int":
		if value, ok := decimal(node.Value); ok {
			return value
		}
	case "!!float":
		if value, err := strconv.ParseFloat(node.Value, 64); err == nil && strings.ContainsAny(node.Value, ".eE") {
			return value
		}
	default:
		return node.Value
	}
	r.fail(node.Line, "%s in %s is not a plain decimal number within 64 bits; quote it if it is text", describe(node), what)
	return nil
}

// ParseHeaders reads NAME=VALUE pairs. Values are typed as in the file: 2 is a number, and "2" is text.
func ParseHeaders(pairs []string) (amqp.Table, error) {
	headers := amqp.Table{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("header %q must be NAME=VALUE", pair)
		}
		headers[name] = headerValue(value)
	}
	return headers, nil
}

// headerValue keeps as text whatever is not one valid scalar to YAML.
func headerValue(value string) any {
	if text, err := strconv.Unquote(value); err == nil {
		return text
	}
	var document yaml.Node
	if yaml.Unmarshal([]byte(value), &document) != nil || len(document.Content) == 0 || document.Content[0].Value != value {
		return value
	}
	return cmp.Or[any](new(report).fieldOf(document.Content[0], "a header"), value)
}

package topology

import (
	"cmp"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// bindingReader reads bindings once every exchange is known.
type bindingReader struct {
	*report
	sources  map[string]Exchange
	names    []string // of the sources, sorted
	fallback string   // the source of a binding that names none
}

func (r bindingReader) readAll(owner entry, destination object) []Binding {
	var bindings []Binding
	for _, node := range owner.list("bindings") {
		if e, ok := r.mapping(node, "a binding"); ok {
			bindings = append(bindings, r.read(e, destination))
		}
	}
	return bindings
}

func (r bindingReader) read(e entry, destination object) Binding {
	before := len(r.errors)
	e.only("a binding", "exchange", "routing_key", "headers", "match")
	b := Binding{Source: r.fallback, Destination: destination.name, DestinationType: destination.kind, RoutingKey: e.text("routing_key")}
	if e.has("exchange") {
		b.Source = e.text("exchange")
	}
	source, known := r.sources[b.Source]
	switch {
	case len(r.errors) > before: // What follows would only repeat it in other words.
	case b.Source == "":
		e.fail(e.line("exchange"), "the default exchange takes no bindings; it already reaches every queue by its name")
	case !known:
		e.fail(e.line("exchange"), "unknown exchange %q; %s", b.Source,
			cmp.Or(suggest(b.Source, r.names), "list it under exchanges, with external: true if someone else declares it"))
	case destination == object{ToExchange, b.Source}:
		e.fail(e.line("exchange"), "exchange %q is bound to itself; a binding names the exchange that messages come from", b.Source)
	case source.Type == Headers:
		b.Arguments = readHeaderMatch(e, source)
	case strings.HasPrefix(string(source.Type), "x-"):
		b.Arguments = e.table("headers")
		e.forbid("a binding to a plugin's exchange; put what it needs under headers", "match")
	default:
		e.forbid("a binding to the "+string(source.Type)+" exchange "+source.Name+"; that needs a headers exchange", "headers", "match")
		checkRoutingKey(e, source, b.RoutingKey)
	}
	return b
}

func checkRoutingKey(e entry, source Exchange, key string) {
	line := e.line("routing_key")
	switch {
	case source.Type == "": // The exchange's own entry is reported.
	case source.Type == Fanout:
		if key != "" && key != "#" {
			e.warn(line, "%q is a fanout exchange, which ignores routing_key: this binding gets every message", source.Name)
		}
	case !e.has("routing_key"):
		e.fail(line, `a binding to the %s exchange %q needs a routing_key (on a topic exchange, "#" matches all)`, source.Type, source.Name)
	case source.Type == Direct && strings.ContainsAny(key, "*#"):
		e.warn(line, "%q is a direct exchange, so %q matches only itself; patterns need a topic exchange", source.Name, key)
	default:
		for _, word := range words(key) {
			if len(word) > 1 && strings.ContainsAny(word, "*#") {
				e.warn(line, "%q matches only itself: * and # are wildcards only as whole words between dots", word)
			}
		}
	}
}

func readHeaderMatch(e entry, source Exchange) amqp.Table {
	arguments, mode := e.table("headers"), e.choice("match", "all", "any")
	_, stated := arguments[argMatch]
	switch {
	case stated:
		e.fail(e.line("headers"), "set the binding's field match instead of the header %s", argMatch)
	case len(arguments) == 0 && (mode == "any" || !e.has("headers")):
		e.fail(e.line("headers"), "a binding to the headers exchange %q needs headers to match", source.Name)
	case e.value("routing_key").Value != "":
		e.warn(e.line("routing_key"), "%q is a headers exchange, which ignores routing_key", source.Name)
	}
	for name := range arguments {
		if strings.HasPrefix(name, "x-") {
			mode += "-with-x" // The plain modes skip such headers.
			break
		}
	}
	arguments[argMatch] = mode
	return arguments
}

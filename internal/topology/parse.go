package topology

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// parser turns the file's entries into a plan. It reads all objects first and then their bindings, so the
// order of the file does not matter.
type parser struct {
	report
	defaultExchange string
	plan            Plan
	claims          map[object]claim
	// bound holds the entries whose bindings are still to be read.
	bound []boundEntry
}

// object identifies a queue or an exchange, whose names do not collide with each other's.
type object struct {
	kind DestinationType
	name string
}

type claim struct {
	line  int
	owner string
}

type boundEntry struct {
	entry
	object
}

func newParser(defaultExchange string) *parser {
	return &parser{defaultExchange: defaultExchange, claims: map[object]claim{}}
}

func (p *parser) parse(root *yaml.Node) *Plan {
	if !isNull(root) {
		p.readObjects(root)
	}
	_, listed := p.claims[object{ToExchange, p.defaultExchange}]
	if !listed && p.defaultExchange != "" && !strings.HasPrefix(p.defaultExchange, reservedPrefix) {
		p.plan.Exchanges = slices.Insert(p.plan.Exchanges, 0, Exchange{Name: p.defaultExchange, Type: Topic, Implicit: true})
	}
	sources := p.plan.exchangesByName()
	maps.DeleteFunc(sources, func(_ string, e Exchange) bool { return e.Owner != "" })
	bindings := bindingReader{report: &p.report, sources: sources, names: slices.Sorted(maps.Keys(sources)), fallback: p.defaultExchange}
	for _, b := range p.bound {
		p.plan.Bindings = append(p.plan.Bindings, bindings.readAll(b.entry, b.object)...)
	}
	return &p.plan
}

func (p *parser) readObjects(root *yaml.Node) {
	file, ok := p.mapping(root, "the file")
	if !ok {
		return
	}
	// As in a compose file, x- fields are a place for anchors.
	maps.DeleteFunc(file.fields, func(name string, _ yaml.Node) bool { return strings.HasPrefix(name, "x-") })
	file.only("the file", "exchanges", "queues")
	for _, node := range file.list("exchanges") {
		if e, ok := p.mapping(node, "an exchange"); ok {
			p.addExchange(e)
		}
	}
	for _, node := range file.list("queues") {
		if e, ok := p.mapping(node, "a queue"); ok {
			p.addQueue(e)
		}
	}
}

func (p *parser) addExchange(e entry) {
	e.only("an exchange", "name", "type", "bindings", "internal", "arguments", "external")
	exchange := Exchange{Internal: e.flag("internal"), Arguments: e.table("arguments"), External: e.flag("external")}
	switch kind := e.value("type").Value; {
	case !e.has("type"):
		e.fail(e.node.Line, "an exchange needs a type: direct, fanout, topic or headers")
	case strings.HasPrefix(kind, "x-"):
		exchange.Type = ExchangeType(e.text("type"))
	default:
		exchange.Type = ExchangeType(e.choice("type", string(Fanout), string(Direct), string(Topic), string(Headers)))
	}
	if exchange.External {
		e.forbid("an external exchange, which someone else declares", "internal", "arguments")
	}
	if exchange.Name = p.name(e, ToExchange); exchange.Name == "" {
		return
	}
	if exchange.Internal && exchange.Name == p.defaultExchange {
		e.fail(e.line("internal"), "%q is RELAY_EXCHANGE, and nobody can publish to an internal exchange", exchange.Name)
	}
	p.plan.Exchanges = append(p.plan.Exchanges, exchange)
}

func (p *parser) addQueue(e entry) {
	queue := readQueue(e)
	if queue.Name = p.name(e, ToQueue); queue.Name == "" {
		return
	}
	if queue.HasDLQ() {
		queue.Arguments[argDeadLetterExchange] = DLX(queue.Name)
		p.addHelpers(queue, e.line("name"))
	}
	p.plan.Queues = append(p.plan.Queues, queue)
}

func (p *parser) addHelpers(work Queue, line int) {
	extra := helpers(work)
	longest := 0
	for _, e := range extra.Exchanges {
		p.claim(object{ToExchange, e.Name}, claim{line, work.Name})
		longest = max(longest, len(e.Name))
	}
	for _, q := range extra.Queues {
		p.claim(object{ToQueue, q.Name}, claim{line, work.Name})
		longest = max(longest, len(q.Name))
	}
	if longest > maxNameBytes {
		p.fail(line, "the name leaves no room for its helpers' suffixes; shorten it by %d bytes", longest-maxNameBytes)
	}
	p.plan.Exchanges = append(p.plan.Exchanges, extra.Exchanges...)
	p.plan.Queues = append(p.plan.Queues, extra.Queues...)
	p.plan.Bindings = append(p.plan.Bindings, extra.Bindings...)
}

// name claims the entry's name, and returns "" if it cannot have it.
func (p *parser) name(e entry, kind DestinationType) string {
	before := len(p.errors)
	name, line := e.text("name"), e.line("name")
	switch {
	case len(p.errors) > before:
	case name == "":
		p.fail(line, "the %s needs a name", kind)
	case strings.HasPrefix(name, reservedPrefix):
		p.fail(line, "names that start with %q are the broker's own; its built-in exchanges need no entry", reservedPrefix)
	case strings.TrimSpace(name) != name || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		p.fail(line, "the name %+q has an invisible character, or a space at one end; remove it", name)
	default:
		p.claim(object{kind, name}, claim{line: line})
	}
	p.bound = append(p.bound, boundEntry{e, object{kind, name}})
	if len(p.errors) > before {
		return ""
	}
	return name
}

func (p *parser) claim(o object, c claim) {
	first, taken := p.claims[o]
	switch {
	case !taken:
		p.claims[o] = c
	case first.owner != "":
		p.fail(c.line, "%s %q is already declared as a helper of queue %q on line %d; remove or rename it", o.kind, o.name, first.owner, first.line)
	case c.owner != "":
		p.fail(first.line, "%s %q is also declared as a helper of queue %q on line %d; remove or rename it", o.kind, o.name, c.owner, c.line)
	default:
		p.fail(c.line, "%s %q is already declared on line %d", o.kind, o.name, first.line)
	}
}

// forbid reports those of the fields that are set.
func (e entry) forbid(what string, fields ...string) {
	for _, name := range fields {
		if e.has(name) {
			e.fail(e.line(name), "%s cannot be set on %s", name, what)
		}
	}
}

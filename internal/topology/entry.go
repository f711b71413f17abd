package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"
)

// report collects findings, so that one run shows all that is wrong.
type report struct {
	errors, warnings []Finding
}

func (r *report) fail(line int, format string, args ...any) {
	r.errors = append(r.errors, Finding{line, fmt.Sprintf(format, args...)})
}

func (r *report) warn(line int, format string, args ...any) {
	r.warnings = append(r.warnings, Finding{line, fmt.Sprintf(format, args...)})
}

// entry is one mapping of the file. Its getters report a bad value and return the zero value for it, as
// they do for a field that is absent.
type entry struct {
	*report
	node   *yaml.Node
	fields map[string]yaml.Node
}

// mapping reads node, with any merge keys resolved.
func (r *report) mapping(node *yaml.Node, what string) (e entry, ok bool) {
	e = entry{report: r, node: resolve(node)}
	if e.node.Kind != yaml.MappingNode || e.node.Decode(&e.fields) != nil {
		r.fail(node.Line, "%s must be a mapping of names to values, not %s", what, describe(e.node))
		return e, false
	}
	return e, true
}

// only reports every field but the known ones.
func (e entry) only(what string, known ...string) {
	for _, name := range slices.Sorted(maps.Keys(e.fields)) {
		if !slices.Contains(known, name) {
			hint := cmp.Or(suggest(name, known), "the fields are "+strings.Join(known, ", "))
			e.fail(e.line(name), "unknown field %q in %s; %s", name, what, hint)
		}
	}
}

// suggest returns a question that names the candidate nearest to name, if one is near.
func suggest(name string, candidates []string) string {
	best, least := "", min(len(name), 12)/3+2
	for _, candidate := range candidates {
		if max(len(name)-len(candidate), len(candidate)-len(name)) >= least {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), candidate); distance < least {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("did you mean %q?", best)
}

// line is where a field is written, or else where the entry starts.
func (e entry) line(name string) int {
	for pair := range slices.Chunk(e.node.Content, 2) {
		if pair[0].Value == name {
			return pair[0].Line
		}
	}
	return cmp.Or(e.fields[name].Line, e.node.Line)
}

func (e entry) has(name string) bool {
	_, set := e.fields[name]
	return set
}

func (e entry) value(name string) *yaml.Node {
	node := e.fields[name]
	return resolve(&node)
}

func (e entry) mustBe(name, want string) {
	e.fail(e.line(name), "%s must be %s, not %s", name, want, describe(e.value(name)))
}

// text returns a scalar as it was written, so that 1.10 and 007 stay what they are.
func (e entry) text(name string) string {
	node := e.value(name)
	switch {
	case !e.has(name):
	case node.Kind != yaml.ScalarNode:
		e.mustBe(name, "text")
	case isNull(node):
		e.fail(e.line(name), "%s has no value; quote one that starts with #", name)
	case len(node.Value) > maxNameBytes:
		e.fail(e.line(name), "%s has %d bytes, and AMQP carries at most %d", name, len(node.Value), maxNameBytes)
	default:
		return node.Value
	}
	return ""
}

// choice returns one of the options, of which the first is the default.
func (e entry) choice(name string, options ...string) string {
	if value := e.value(name).Value; slices.Contains(options, value) {
		return value
	}
	if e.has(name) {
		last := len(options) - 1
		e.mustBe(name, strings.Join(options[:last], ", ")+" or "+options[last])
	}
	return options[0]
}

func (e entry) flag(name string) (value bool) {
	if e.has(name) && (isNull(e.value(name)) || e.value(name).Decode(&value) != nil) {
		e.mustBe(name, "true or false")
	}
	return value
}

func (e entry) number(name string, least, most int64) int64 {
	value, ok := decimal(e.value(name).Value)
	if !ok || value < least || value > most {
		e.mustBe(name, fmt.Sprintf("a whole number from %d to %d, in plain digits", least, most))
	}
	return value
}

// decimal takes only the usual spelling: to YAML, 010 is eight.
func decimal(text string) (value int64, ok bool) {
	value, err := strconv.ParseInt(text, 10, 64)
	return value, err == nil && strconv.FormatInt(value, 10) == text
}

func (e entry) list(name string) []*yaml.Node {
	node := e.value(name)
	if !isNull(node) && node.Kind != yaml.SequenceNode {
		e.mustBe(name, "a list, in [brackets] or with a dash before each item")
		return nil
	}
	return node.Content
}

func resolve(node *yaml.Node) *yaml.Node {
	return cmp.Or(node.Alias, node)
}

func isNull(node *yaml.Node) bool {
	return node.ShortTag() == "!!null"
}

func describe(node *yaml.Node) string {
	switch {
	case isNull(node):
		return "empty"
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.60q", node.Value)
}

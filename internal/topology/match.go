package topology

import (
	"reflect"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// MatchTopic reports whether a topic exchange would send key down a binding of pattern: "*" is one word
// and "#" is any number. It takes at most the product of their word counts in steps.
func MatchTopic(pattern, key string) bool {
	want, have := words(pattern), words(key)
	// Only the latest "#" ever needs to take another word, since it can cover for any earlier one.
	p, k, afterHash, hashEnd := 0, 0, -1, 0
	for k < len(have) {
		switch {
		case p < len(want) && want[p] == "#":
			p++
			afterHash, hashEnd = p, k
		case p < len(want) && (want[p] == "*" || want[p] == have[k]):
			p, k = p+1, k+1
		case afterHash >= 0:
			hashEnd++
			p, k = afterHash, hashEnd
		default:
			return false
		}
	}
	for p < len(want) && want[p] == "#" {
		p++
	}
	return p == len(want)
}

// words splits as the broker does, for which the empty key has no words.
func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

// matchHeaders is the rule of a headers exchange.
func matchHeaders(binding, headers amqp.Table) bool {
	wanted, found := 0, 0
	for name, want := range binding {
		if name == argMatch {
			continue
		}
		wanted++
		if reflect.DeepEqual(want, headers[name]) {
			found++
		}
	}
	if mode, _ := binding[argMatch].(string); strings.HasPrefix(mode, "any") {
		return found > 0
	}
	return found == wanted
}

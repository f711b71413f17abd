package event

import (
	"hash/fnv"
	"strings"
)

// Route is a hash of an exchange and a routing key. It is stored, so its definition must not change.
//
// Routes that differ only in words with digits, as when a routing key holds an id, are a family and share
// their high bits. That keeps a family of any size from hiding the other routes.
type Route int64

// FamilyMask has the bits set in which the routes of a family differ.
const FamilyMask Route = 1<<40 - 1

// Route returns the route that the event takes.
func (c *Content) Route() Route {
	family := []string{c.Exchange}
	for word := range strings.SplitSeq(c.RoutingKey, ".") {
		if !strings.ContainsAny(word, "0123456789") {
			family = append(family, word)
		}
	}
	return hash(family...)<<40 | hash(c.Exchange, c.RoutingKey)&FamilyMask
}

func hash(words ...string) Route {
	h := fnv.New64a()
	_, _ = h.Write([]byte(strings.Join(words, "\x00"))) // A hash takes every write.
	return Route(h.Sum64())                             //nolint:gosec // Only the bits matter.
}

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// fault is one planned occurrence of a kind.
type fault struct {
	*kind
	// victim counts from the active relay, which is 0.
	victim      int
	delay, hold time.Duration
}

// burst is up to three faults that overlap. Each strikes another part of the system.
type burst struct {
	calm   time.Duration
	faults []fault
}

func (b burst) String() string {
	names := make([]string, len(b.faults))
	for i, f := range b.faults {
		names[i] = f.name
		if f.victim != 0 {
			names[i] += " (standby)"
		}
	}
	return strings.Join(names, " + ")
}

type plan []burst

// newPlan deals every kind once, so that even a short run meets them all, and then deals by weight.
func newPlan(seed uint64, count int) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit) + 1)) }
	var deck []*kind
	for _, k := range kinds {
		deck = append(deck, slices.Repeat([]*kind{k}, k.weight)...)
	}
	opening := random.Perm(len(kinds))

	var p plan
	for n := range count {
		f := fault{kind: deck[random.IntN(len(deck))], delay: upTo(200 * time.Millisecond)}
		if n < len(opening) {
			f.kind = kinds[opening[n]]
		} else if f.part < postgresServer && random.IntN(5) == 0 {
			f.victim = 1 + random.IntN(relays-1)
		}
		f.hold = f.longest/4 + upTo(f.longest*3/4)
		if len(p) == 0 || !p[len(p)-1].admits(f) || random.IntN(5) == 0 {
			p = append(p, burst{calm: upTo(300 * time.Millisecond)})
		}
		p[len(p)-1].faults = append(p[len(p)-1].faults, f)
	}
	return p
}

func (b burst) admits(f fault) bool {
	return len(b.faults) < 3 && !slices.ContainsFunc(b.faults, func(other fault) bool { return other.part == f.part })
}

func (p plan) count(k *kind) (n int) {
	for _, b := range p {
		for _, f := range b.faults {
			if f.kind == k {
				n++
			}
		}
	}
	return n
}

func (p plan) String() string {
	var lines strings.Builder
	total := 0
	for _, k := range kinds {
		total += p.count(k)
		fmt.Fprintf(&lines, "    %4d %s\n", p.count(k), k.name)
	}
	return fmt.Sprintf("%d faults in %d bursts\n%s", total, len(p), &lines)
}

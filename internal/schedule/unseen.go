package schedule

import (
	"math"
	"slices"
	"sort"

	"github.com/outbox-relay/relay/internal/event"
)

// maxGaps bounds the cost of a scan while a long transaction keeps gaps from closing.
const maxGaps = 4096

// unseen is the seq values where a row may still turn up: the gaps that open transactions may fill,
// and the endless tail.
type unseen struct {
	// ranges ascend. They are replaced, never changed, because a read under way shares them.
	ranges []event.Range
	// Every row up to settled that will ever commit has done so.
	settled int64
	// fence is the sample whose writers must end before its LastSeq is settled.
	fence *event.Writers
}

func everything() unseen {
	return unseen{ranges: []event.Range{{Lo: math.MinInt64, Hi: math.MaxInt64}}, settled: math.MinInt64}
}

// frontier is the start of the tail.
func (u *unseen) frontier() int64 { return u.ranges[len(u.ranges)-1].Lo }

func (u *unseen) contains(seq int64) bool {
	i := sort.Search(len(u.ranges), func(i int) bool { return u.ranges[i].Hi >= seq })
	return u.ranges[i].Lo <= seq
}

// merged reports whether there are so many gaps that some may have been joined.
func (u *unseen) merged() bool { return len(u.ranges) > maxGaps/2 }

// open reports whether settling more would shrink the ranges.
func (u *unseen) open() bool {
	return u.settled == math.MinInt64 || len(u.ranges) > 1 && u.ranges[len(u.ranges)-2].Hi > u.settled
}

// saw takes a sample of the writers, and reports whether more is settled. A transaction locks the
// table before it draws a seq, so whoever drew one up to LastSeq has ended or is in the sample.
func (u *unseen) saw(w event.Writers) bool {
	before := u.settled
	switch {
	case w.Prepared:
	case len(w.Open) == 0:
		u.settled, u.fence = w.LastSeq, nil
	case u.fence == nil:
		u.fence = &w
	case !slices.ContainsFunc(u.fence.Open, func(tx string) bool { return slices.Contains(w.Open, tx) }):
		u.settled, u.fence = u.fence.LastSeq, &w
	}
	// A sequence that was set back must show as one, by falling below what is settled.
	u.settled = max(u.settled, before)
	return u.settled > before
}

// remove takes out the rows that a scan of the ranges returned, and the settled values that it passed
// without finding a row.
func (u *unseen) remove(rows []*event.Row, truncated bool) {
	final := u.settled
	if truncated {
		final = min(final, rows[len(rows)-1].Seq)
	}
	var rest []event.Range
	keep := func(lo, hi int64) {
		if lo = max(lo, min(final, math.MaxInt64-1)+1); lo <= hi {
			rest = append(rest, event.Range{Lo: lo, Hi: hi})
		}
	}
	for _, r := range u.ranges {
		// The tail keeps its last value, and so always exists.
		for ; len(rows) > 0 && rows[0].Seq <= min(r.Hi, math.MaxInt64-1); rows = rows[1:] {
			if seq := rows[0].Seq; seq >= r.Lo {
				if seq > r.Lo {
					keep(r.Lo, seq-1)
				}
				r.Lo = seq + 1
			}
		}
		keep(r.Lo, r.Hi)
	}
	u.ranges = mergeClosest(rest, maxGaps)
}

// mergeClosest joins the gaps with the fewest rows between them until at most limit are left. Those rows
// are read again, and recognised. The tail stays as it is.
func mergeClosest(ranges []event.Range, limit int) []event.Range {
	gaps := ranges[:len(ranges)-1]
	excess := len(gaps) - limit
	if excess <= 0 {
		return ranges
	}
	distances := make([]int64, len(gaps)-1)
	for i := range distances {
		distances[i] = gaps[i+1].Lo - gaps[i].Hi
	}
	widest := slices.Sorted(slices.Values(distances))[excess-1]
	merged := []event.Range{gaps[0]}
	for i, gap := range gaps[1:] {
		if distances[i] < widest || distances[i] == widest && excess > 0 {
			merged[len(merged)-1].Hi = gap.Hi
			excess--
		} else {
			merged = append(merged, gap)
		}
	}
	return append(merged, ranges[len(gaps)])
}

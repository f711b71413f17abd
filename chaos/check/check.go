// Package check compares what an application committed with what a consumer got. It knows nothing of the
// relay or its table.
package check

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// Event is what the application's own records say it committed.
type Event struct {
	ID string
	// Key is empty for an event that may arrive in any order.
	Key string
	// Version rises with each commit on the key.
	Version int64
	Sum     uint32
}

// Delivery is a message as the consumer got it.
type Delivery struct {
	ID  string
	Sum uint32
}

// Sum is the checksum of a payload.
func Sum(payload []byte) uint32 { return crc32.ChecksumIEEE(payload) }

// Finding counts one kind of broken promise, and keeps the first few cases to start an inquiry from.
type Finding struct {
	Count    int
	Examples []string
}

func (f *Finding) add(format string, args ...any) {
	if f.Count++; f.Count <= 5 {
		f.Examples = append(f.Examples, fmt.Sprintf(format, args...))
	}
}

// Verdict is the result of a comparison.
type Verdict struct {
	Committed, Delivered int
	// Lost events were committed and never delivered.
	Lost Finding
	// Phantom messages were delivered and never committed.
	Phantom Finding
	// OutOfOrder events were first delivered after a later version of their key.
	OutOfOrder Finding
	// Altered messages, first or repeated, have another body than was committed.
	Altered Finding
	// Duplicates are allowed: they repeat an id that was delivered before.
	Duplicates int
}

// Compare judges deliveries, which must be in the queue's order. Each id is committed at most once.
func Compare(committed []Event, deliveries []Delivery) Verdict {
	v := Verdict{Committed: len(committed), Delivered: len(deliveries)}
	events := make(map[string]*Event, len(committed))
	for i := range committed {
		events[committed[i].ID] = &committed[i]
	}
	seen := make(map[string]bool, len(committed))
	newest := map[string]int64{}
	for _, d := range deliveries {
		e, known := events[d.ID]
		if known && e.Sum != d.Sum {
			v.Altered.add("%s", d.ID)
		}
		switch {
		case seen[d.ID]:
			v.Duplicates++
		case !known:
			v.Phantom.add("%s", d.ID)
		case e.Key != "" && e.Version < newest[e.Key]:
			v.OutOfOrder.add("%s: version %d of %s after version %d", e.ID, e.Version, e.Key, newest[e.Key])
		default:
			newest[e.Key] = e.Version
		}
		seen[d.ID] = true
	}
	for _, e := range committed {
		if !seen[e.ID] {
			v.Lost.add("%s: version %d of key %q", e.ID, e.Version, e.Key)
		}
	}
	return v
}

// OK says whether every promise held.
func (v Verdict) OK() bool {
	return v.Lost.Count+v.Phantom.Count+v.OutOfOrder.Count+v.Altered.Count == 0
}

// String gives each count on a line of its own.
func (v Verdict) String() string {
	var b strings.Builder
	line := func(name string, f Finding) {
		fmt.Fprintf(&b, "%-14s%9d\n", name, f.Count)
		for _, example := range f.Examples {
			fmt.Fprintf(&b, "    %s\n", example)
		}
	}
	line("committed", Finding{Count: v.Committed})
	line("delivered", Finding{Count: v.Delivered})
	line("lost", v.Lost)
	line("phantom", v.Phantom)
	line("out of order", v.OutOfOrder)
	line("altered", v.Altered)
	line("duplicates", Finding{Count: v.Duplicates})
	return b.String()
}

package event

import "time"

// Range is the seq values from Lo to Hi, both included.
type Range struct{ Lo, Hi int64 }

// Read asks for rows in line.
type Read struct {
	// Load names rows to return with their content. LoadBytes is their size.
	Load      []int64
	LoadBytes int
	// Scan asks for the first Limit rows in these ascending ranges, from one snapshot. Rows larger
	// than Inline come without their content.
	Scan   []Range
	Limit  int
	Inline int
}

// Batch answers a Read.
type Batch struct {
	Loaded  []*Row
	Scanned []*Row // by seq
	// Epoch and LastSeq were read after everything else.
	Epoch   Epoch
	LastSeq int64
	// Now is the database's clock.
	Now time.Time
}

// Epoch changes whenever rows may have entered the line behind a reader's back.
type Epoch struct {
	// Releases counts those of any relay, and Edits the changes that operators have announced.
	Releases, Edits int64
	// Server differs after a restart or a failover, and Sequence after a restart of the sequence.
	Server   int64
	Sequence uint32
}

// Writers is a sample of who could still commit a row.
type Writers struct {
	// LastSeq is the last seq handed out before the sample.
	LastSeq int64
	// Open names the transactions that have written to the table and not ended.
	Open []string
	// Prepared is true if one of them is prepared for two-phase commit, which can change its name.
	Prepared bool
}

// Pile is the rows that wait for a retry on one route, either as Pending or as Unrouted.
type Pile struct {
	Status Status
	Route  Route
}

// Waiter is a row in a pile.
type Waiter struct {
	Version
	Pile
	Seq int64
	// Ready is true once its backoff is over.
	Ready bool
	// Address is a hash of all that the broker may route it by, as the row stands now.
	Address int64
}

// Cursor is a place in a pile: the next waiter has a seq above After.
type Cursor struct {
	Pile
	After int64
}

// Survey asks for the oldest waiter of up to Limit piles with one status, in order of route.
type Survey struct {
	From Pile
	// Skip is zero to visit every route, or FamilyMask to visit the first of each family.
	Skip  Route
	Limit int
}

// KeyPage is a stretch of the held keys, in order.
type KeyPage struct {
	// Free lists those that only followers are left of.
	Free []string
	// Next continues the walk, and is empty at its end.
	Next string
}

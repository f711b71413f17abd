// Package event holds the types that describe a row of the outbox on its way through the relay.
package event

import (
	"time"
	"uuid"
)

// Status is the status column.
type Status string

// The statuses.
const (
	Pending   Status = "pending"
	Sent      Status = "sent"
	Unrouted  Status = "unrouted"
	Failed    Status = "failed"
	Discarded Status = "discarded"
)

// Wait is the waits_for column: why an unsent row is out of line.
type Wait string

// The reasons to wait. The zero value is a row in line.
const (
	ForTime        Wait = "time"
	ForRetry       Wait = "retry"
	ForPredecessor Wait = "predecessor"
)

// Version identifies one turn of a row in the line. Putting a row back in line raises its revision,
// so whatever is still under way for an earlier turn cannot touch it.
type Version struct {
	ID       uuid.UUID
	Revision int32
}

// Content is what the writer stored, with the defaults for exchange and routing key filled in.
type Content struct {
	Type          string
	Payload       []byte
	Binary        bool // the payload came from payload_bytes
	ContentType   string
	Headers       []byte // a JSON object, or nil
	Exchange      string
	RoutingKey    string
	CorrelationID string
	ReplyTo       string
	Priority      uint8
	TTLMillis     *int64
	CreatedAt     time.Time // zero if the column is infinite
}

// Row is a row in line, as it was read.
type Row struct {
	Version
	Seq int64
	Key string
	// Size is the memory that Content takes, or would take.
	Size     int
	Attempts int32
	// DeliverAt is zero if the row has none. Early is true if it is still to come.
	DeliverAt time.Time
	Early     bool
	// Due is the later of created_at and DeliverAt.
	Due time.Time
	// Retry is true if it waited for a retry before this turn, and Unrouted if that was for a binding.
	Retry    bool
	Unrouted bool

	// Content is nil if it was not loaded, and the fields below are then unset.
	Content *Content
	// Defect says why it can never be sent as it stands.
	Defect string
	// Expired is true if it has outlived its ttl_ms.
	Expired bool
	// Held is true if the table has an earlier row that holds its key, and BehindUnrouted if it has
	// an earlier unrouted one with the same key and route.
	Held           bool
	BehindUnrouted bool
}

// Mark is a change to a row that takes it out of line.
type Mark struct {
	Version
	Status Status
	Wait   Wait
	// Charged counts a failed attempt.
	Charged bool
	// Reason replaces last_error unless it is empty.
	Reason string
	// Route and Backoff go with ForRetry.
	Route   Route
	Backoff time.Duration
}

// Holds reports whether later events of the key must wait for the marked one.
func (m Mark) Holds() bool {
	return m.Status == Failed || m.Status == Pending && m.Wait != ForTime
}

// ReasonExpired is the last_error of an unrouted event that outlived its ttl_ms.
const ReasonExpired = "no queue was bound within its ttl_ms"

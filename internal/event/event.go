// Package event holds the types that describe a row of the outbox on its way through the relay.
package event

import (
	"time"

	"github.com/google/uuid"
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
	ID            uuid.UUID
	Seq           int64
	Type          string
	Key           string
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

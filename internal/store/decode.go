package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"time"
	"uuid"

	"github.com/outbox-relay/relay/internal/event"
)

// columns walks the values of one row as pgx receives them: text types and JSON as text, the rest in
// binary. Decoding them here costs a fraction of a general Scan. NULL reads as zero.
type columns [][]byte

func (c *columns) next() []byte {
	value := (*c)[0]
	*c = (*c)[1:]
	return value
}

func (c *columns) text(ifNull string) string {
	if value := c.next(); value != nil {
		return string(value)
	}
	return ifNull
}

func (c *columns) flag() bool { return c.next()[0] != 0 }

//nolint:gosec // The conversions reinterpret two's complement.
func (c *columns) number() (n int64, set bool) {
	switch value := c.next(); len(value) {
	case 8:
		return int64(binary.BigEndian.Uint64(value)), true
	case 4:
		return int64(int32(binary.BigEndian.Uint32(value))), true
	case 2:
		return int64(int16(binary.BigEndian.Uint16(value))), true
	}
	return 0, false
}

func (c *columns) integer() int64 {
	n, _ := c.number()
	return n
}

// time returns a timestamp, the infinite ones as times some 292,000 years away.
func (c *columns) time() (t time.Time, finite bool) {
	const year2000 = 946_684_800
	micros, set := c.number()
	if !set {
		return time.Time{}, false
	}
	return time.Unix(year2000+micros/1e6, micros%1e6*1e3), micros != math.MaxInt64 && micros != math.MinInt64
}

// decodeRow reads rowColumns. It copies what it keeps, because pgx reuses the buffer.
//
//nolint:gosec // The columns' types and checks bound each conversion.
func (l Line) decodeRow(c columns) *event.Row {
	row := &event.Row{ID: uuid.UUID(c.next()), Revision: int32(c.integer()), Seq: c.integer(), Key: c.text("")}
	payloadSize, headersSize := int(c.integer()), int(c.integer())
	row.Size, row.Attempts, row.Retry, row.Unrouted = payloadSize+headersSize, int32(max(c.integer(), 0)), c.flag(), c.flag()
	createdAt, finite := c.time()
	if !finite {
		createdAt = time.Time{}
	}
	row.DeliverAt, _ = c.time()
	if row.Due = createdAt; row.DeliverAt.After(createdAt) {
		row.Due = row.DeliverAt
	}

	payload, payloadBytes, headers := c[len(c)-3], c[len(c)-2], c[len(c)-1]
	switch {
	case payloadSize > l.MaxBytes:
		row.Size, row.Defect = 0, fmt.Sprintf("the payload has %d bytes, and RELAY_MAX_MESSAGE_BYTES is %d", payloadSize, l.MaxBytes)
	case headersSize > maxHeaderBytes:
		row.Size, row.Defect = 0, fmt.Sprintf("the headers have %d bytes, far more than an AMQP frame holds", headersSize)
	case payload == nil && payloadBytes == nil:
		return row
	}
	content := &event.Content{Type: c.text(""), CreatedAt: createdAt, Binary: payload == nil, Headers: bytes.Clone(headers)}
	if content.Binary {
		payload = payloadBytes
	}
	content.SetPayload(payload)
	content.ContentType, content.Exchange, content.RoutingKey = c.text(""), c.text(l.Exchange), c.text(content.Type)
	content.CorrelationID, content.ReplyTo, content.Priority = c.text(""), c.text(""), uint8(c.integer())
	if ttl, set := c.number(); set {
		content.TTLMillis = new(ttl)
	}
	row.Content = content
	return row
}

// applyClock sets what depends on the database's time.
func applyClock(row *event.Row, now time.Time) {
	row.Early = row.DeliverAt.After(now)
	row.Expired = row.Content != nil && row.Content.TTLMillis != nil && now.Sub(row.Due).Milliseconds() > *row.Content.TTLMillis
}

package publisher

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	maxShortString = 255
	// fixedHeaderBytes covers the frame, the content header and the properties of fixed size.
	fixedHeaderBytes = 8 + 14 + 10
)

// validate finds what would make the broker close the connection or the channel.
func validate[T any](m *Message[T], frameMax, room int) error {
	size := fixedHeaderBytes
	for _, field := range [...]struct{ name, value string }{
		{"exchange", m.Exchange}, {"routing key", m.RoutingKey}, {"content type", m.ContentType},
		{"content encoding", m.ContentEncoding}, {"correlation id", m.CorrelationId}, {"reply-to", m.ReplyTo},
		{"expiration", m.Expiration}, {"message id", m.MessageId}, {"type", m.Type}, {"user id", m.UserId}, {"app id", m.AppId},
	} {
		if len(field.value) > maxShortString {
			return fmt.Errorf("the %s has %d bytes, and AMQP carries at most %d", field.name, len(field.value), maxShortString)
		}
		size += 1 + len(field.value)
	}
	size -= 2 + len(m.Exchange) + len(m.RoutingKey) // These travel in another frame.

	headers, err := fieldSize(m.Headers)
	if err != nil {
		return err
	}
	if limit := frameMax - min(room, frameMax/2); frameMax > 0 && size+headers > limit {
		return fmt.Errorf("the headers and properties take %d bytes, and the broker's frame_max leaves room for %d", size+headers, limit)
	}
	for _, name := range [...]string{"CC", "BCC"} {
		if value, set := m.Headers[name]; set {
			if _, isArray := value.([]any); !isArray {
				return fmt.Errorf("header %s must be an array of routing keys", name)
			}
		}
	}
	return nil
}

// fieldSize is an upper bound, tight for strings, on the encoded size of a header value.
func fieldSize(value any) (int, error) {
	size := 5
	switch v := value.(type) {
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, item := range v {
			n, err := fieldSize(item)
			if err != nil {
				return 0, err
			}
			size += n
		}
	case amqp.Table:
		for name, item := range v {
			if len(name) > maxShortString {
				return 0, fmt.Errorf("a header name has %d bytes, and AMQP carries at most %d", len(name), maxShortString)
			}
			n, err := fieldSize(item)
			if err != nil {
				return 0, err
			}
			size += 1 + len(name) + n
		}
	case nil, bool, byte, int8:
		size = 2
	case int64, float64:
		size = 9
	default:
		return 9, amqp.Table{"value": v}.Validate()
	}
	return size, nil
}

package message

import (
	"encoding/base64"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/outbox-relay/relay/internal/event"
)

// The wrappers are written by hand because a JSON encoder would reformat the payload.

func envelope(id string, c *event.Content) []byte {
	body := open(id, c)
	body = appendTime(body, `,"occurredAt":`, c.CreatedAt)
	if c.Binary || c.ContentType != "" {
		body = appendString(append(body, `,"dataContentType":`...), contentType(c))
	}
	if c.Binary {
		return closeBase64(body, `,"dataEncoding":"base64","data":`, c.Payload)
	}
	return closeJSON(body, c.Payload)
}

func (b Builder) cloudEvent(id string, row *event.Row) []byte {
	c := row.Content
	body := append(append(open(id, c), `,"specversion":"1.0","source":`...), b.sourceURI...)
	body = appendTime(body, `,"time":`, c.CreatedAt)
	if row.Key != "" {
		body = appendString(append(body, `,"partitionkey":`...), row.Key)
	}
	body = appendString(append(body, `,"datacontenttype":`...), contentType(c))
	// Under any other content type, even one that ends in +json, some readers demand a string in data.
	if c.Binary || !isJSON(contentType(c)) {
		return closeBase64(body, `,"data_base64":`, c.Payload)
	}
	return closeJSON(body, c.Payload)
}

func open(id string, c *event.Content) []byte {
	const attributes = 256
	size := len(c.Payload)
	if c.Binary {
		size = base64.StdEncoding.EncodedLen(size)
	}
	body := appendString(append(make([]byte, 0, attributes+size), `{"id":`...), id)
	return appendString(append(body, `,"type":`...), c.Type)
}

func closeJSON(body, payload []byte) []byte {
	return append(append(append(body, `,"data":`...), payload...), '}')
}

func closeBase64(body []byte, member string, payload []byte) []byte {
	body = append(append(body, member...), '"')
	return append(base64.StdEncoding.AppendEncode(body, payload), '"', '}')
}

// appendTime leaves out a time that RFC 3339 cannot express.
func appendTime(body []byte, member string, t time.Time) []byte {
	if t = t.UTC(); t.IsZero() || t.Year() < 0 || t.Year() > 9999 {
		return body
	}
	body = append(append(body, member...), '"')
	return append(t.AppendFormat(body, time.RFC3339Nano), '"')
}

func appendString(body []byte, s string) []byte { return gjson.AppendJSONString(body, s) }

func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	return mediaType == jsonType || mediaType == "text/json"
}

// uriReference escapes what CloudEvents does not allow in a source.
func uriReference(source string) string {
	if u, err := url.Parse(source); err == nil {
		return u.String()
	}
	return url.QueryEscape(source)
}

package message_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"uuid"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/config"
	"github.com/outbox-relay/relay/internal/event"
	"github.com/outbox-relay/relay/internal/message"
)

const awkwardJSON = "{\"b\": 1.10,\n\t\"a\":\"<\\u0000é>\", \"b\": 12345678901234567890}"

var (
	id      = uuid.MustParse("0193a1b2-0000-7000-8000-000000000001")
	written = time.Date(2026, 3, 4, 5, 6, 7, 123456000, time.UTC)
)

func build(t *testing.T, format config.Format, content event.Content) amqp.Publishing {
	t.Helper()
	content.Type, content.CreatedAt = "order.\"created\"\n", written
	m, err := message.NewBuilder(format, "my shop").Build(&event.Row{ID: id, Seq: 7, Key: "k\\1", Content: &content})
	require.NoError(t, err)
	return m
}

func TestHeadersKeepEveryDigit(t *testing.T) {
	m := build(t, config.FormatRaw, event.Content{Headers: []byte(`{"max": 9223372036854775807, "over": 9223372036854775808, "half": 0.50,
		"fine": 0.1234567890123456789012, "whole": 100.0, "outbox-seq": "mine", "deep": {"list": [null, true, "\u00e9\n", {"n": -1}]}}`)})
	require.Equal(t, amqp.Table{
		"max": int64(9223372036854775807), "over": "9223372036854775808", "half": 0.5, "fine": "0.1234567890123456789012", "whole": 100.0,
		"deep":       amqp.Table{"list": []any{nil, true, "é\n", amqp.Table{"n": int64(-1)}}},
		"outbox-seq": int64(7), "outbox-key": `k\1`,
	}, m.Headers)
}

func TestHeadersNestedTooDeepAreRefused(t *testing.T) {
	headers := `{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + `}`
	_, err := message.NewBuilder(config.FormatRaw, "").Build(&event.Row{Content: &event.Content{Headers: []byte(headers)}})
	require.ErrorContains(t, err, "levels deep")
}

func TestEnvelopeHoldsThePayloadUntouched(t *testing.T) {
	m := build(t, config.FormatEnvelope, event.Content{Payload: []byte(awkwardJSON)})
	require.Equal(t, "application/json", m.ContentType)
	require.True(t, json.Valid(m.Body))
	require.Equal(t, `{"id":"`+id.String()+`","type":"order.\"created\"\n","occurredAt":"2026-03-04T05:06:07.123456Z","data":`+awkwardJSON+`}`, string(m.Body))
}

func TestEnvelopeEncodesBytes(t *testing.T) {
	var got struct {
		DataEncoding, DataContentType string
		Data                          []byte
	}
	require.NoError(t, json.Unmarshal(build(t, config.FormatEnvelope, event.Content{Payload: []byte{0, 255, '"'}, Binary: true}).Body, &got))
	require.Equal(t, []byte{0, 255, '"'}, got.Data)
	require.Equal(t, "base64 application/octet-stream", got.DataEncoding+" "+got.DataContentType)
}

func TestCloudEventsParseWithTheOfficialSDK(t *testing.T) {
	for name, content := range map[string]event.Content{
		"object":        {Payload: []byte(awkwardJSON)},
		"string":        {Payload: []byte(`"text"`)},
		"with charset":  {Payload: []byte(awkwardJSON), ContentType: "application/json; charset=utf-8"},
		"vendor JSON":   {Payload: []byte(awkwardJSON), ContentType: "application/vnd.shop+json"},
		"JSON as other": {Payload: []byte(awkwardJSON), ContentType: "text/plain"},
		"bytes":         {Payload: []byte{0, 255, '"'}, Binary: true},
		"bytes as JSON": {Payload: []byte(`{broken`), Binary: true, ContentType: "application/json"},
	} {
		t.Run(name, func(t *testing.T) {
			m := build(t, config.FormatCloudEvents, content)
			require.Equal(t, cloudevents.ApplicationCloudEventsJSON, m.ContentType)
			var got cloudevents.Event
			require.NoError(t, json.Unmarshal(m.Body, &got))
			require.NoError(t, got.Validate())
			require.Equal(t, content.Payload, got.Data())
			require.Equal(t, []string{"1.0", id.String(), "my%20shop", m.Type}, []string{got.SpecVersion(), got.ID(), got.Source(), got.Type()})
			require.True(t, written.Equal(got.Time()))
			require.Equal(t, `k\1`, got.Extensions()["partitionkey"])
		})
	}
}

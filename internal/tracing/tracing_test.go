package tracing

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/outbox-relay/relay/internal/testenv"
)

const (
	traceID   = "4bf92f3577b34da6a3ce929d0e0e4736"
	writer    = "00f067aa0ba902b7"
	sampled   = "00-" + traceID + "-" + writer + "-01"
	unsampled = "00-" + traceID + "-" + writer + "-00"
)

// sink is an OTLP collector.
type sink struct {
	collector.UnimplementedTraceServiceServer
	spans chan *otlp.Span
}

func (s *sink) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	for _, span := range request.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
		s.spans <- span
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func (s *sink) serve(t *testing.T, protocol string) (endpoint string) {
	t.Helper()
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := grpc.NewServer()
		collector.RegisterTraceServiceServer(server, s)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return "http://" + listener.Addr().String()
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err == nil && proto.Unmarshal(body, &request) == nil {
			_, _ = s.Export(r.Context(), &request)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// deliver sends one event for each traceparent, stops the relay, and returns the traceparents that arrived.
func deliver(t *testing.T, env testenv.Env, traceparents ...string) (arrived []string) {
	t.Helper()
	db, vhost := testenv.NewDatabase(t), testenv.NewVhost(t)
	consumer := vhost.Subscribe(t, "events", "#")
	db.Exec(t, `INSERT INTO outbox.events (type, key, payload, headers)
		SELECT 't', 'k', '{}', jsonb_build_object('traceparent', unnest($1::text[]), 'tracestate', 'a=b')`, traceparents)
	env["RELAY_DATABASE_URL"], env["RELAY_AMQP_URL"], env["OTEL_BSP_SCHEDULE_DELAY"] = db.URL, vhost.URL, "50"
	relay := testenv.NewRelay(t, env)
	for _, message := range consumer.Wait(t, len(traceparents)) {
		assert.Equal(t, "a=b", message.Headers["tracestate"])
		arrived = append(arrived, message.Headers["traceparent"].(string))
	}
	require.NoError(t, relay.Stop(t.Context()))
	return arrived
}

func TestPublishSpanJoinsWriterAndConsumer(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s := &sink{spans: make(chan *otlp.Span, 10)}
			env := testenv.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": s.serve(t, protocol), "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
			arrived := deliver(t, env, sampled, unsampled)
			require.Len(t, s.spans, 1)
			span := <-s.spans
			assert.Equal(t, "publish events", span.GetName())
			assert.Equal(t, otlp.Span_SPAN_KIND_PRODUCER, span.GetKind())
			assert.Equal(t, writer, hex.EncodeToString(span.GetParentSpanId()))
			assert.Equal(t, []string{"00-" + traceID + "-" + hex.EncodeToString(span.GetSpanId()) + "-01", unsampled}, arrived)
		})
	}
}

func TestTraceparentPassesUntouchedWhenTracingIsOff(t *testing.T) {
	s := &sink{spans: make(chan *otlp.Span, 10)}
	endpoint := s.serve(t, "http/protobuf")
	for name, env := range map[string]testenv.Env{
		"unset":       {},
		"disabled":    {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_SDK_DISABLED": "TRUE"},
		"unsupported": {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_TRACES_EXPORTER": "zipkin"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, []string{sampled}, deliver(t, env, sampled))
			assert.Empty(t, s.spans)
		})
	}
}

func TestSilentCollectorHoldsUpNeitherDeliveryNorExit(t *testing.T) {
	t.Parallel()
	proxy, endpoint := testenv.NewProxy(t, new(sink).serve(t, "http/protobuf"))
	proxy.Silence()
	assert.Len(t, deliver(t, testenv.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}, sampled, "malformed", sampled), 3)
}

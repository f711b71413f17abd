// Package tracing adds an OpenTelemetry span to each publish, when the standard OTEL_ variables ask for one.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const flushTimeout = 2 * time.Second

// Tracer is an engine.Tracer that exports over OTLP.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// Wanted reports whether the environment asks for traces, by naming an exporter or an OTLP endpoint.
func Wanted() bool {
	exporter := setting("OTEL_TRACES_EXPORTER")
	if setting("OTEL_SDK_DISABLED") == "true" || exporter == "none" {
		return false
	}
	return exporter != "" || setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != "" || setting("OTEL_EXPORTER_OTLP_ENDPOINT") != ""
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// Start prepares the export without connecting. A collector that is slow or down loses spans, and never
// delays an event.
func Start(ctx context.Context, version string, log *zap.Logger) (*Tracer, error) {
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "outbox-relay"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	onceAMinute := zap.New(zapcore.NewSamplerWithOptions(log.Core(), time.Minute, 1, 0))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { onceAMinute.Warn("cannot export traces", zap.Error(err)) }))
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return &Tracer{provider: provider, tracer: provider.Tracer("github.com/outbox-relay/relay")}, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	if exporter := cmp.Or(setting("OTEL_TRACES_EXPORTER"), "otlp"); exporter != "otlp" {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, not %q", exporter)
	}
	switch protocol := cmp.Or(setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), setting("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
	}
}

// Close exports the last spans, or gives up on them after two seconds.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

package tracing

import (
	"cmp"
	"context"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/outbox-relay/relay/publisher"
)

// StartPublish starts a span under the message's traceparent, and makes it the consumer's parent. A message
// whose span is not sampled stays as it is.
func (t *Tracer) StartPublish(exchange, routingKey string, message *amqp.Publishing) func(publisher.Outcome, string) {
	carrier := propagation.MapCarrier{}
	for _, name := range (propagation.TraceContext{}).Fields() {
		carrier[name], _ = message.Headers[name].(string)
	}
	destination := cmp.Or(exchange, "amq.default")
	ctx := propagation.TraceContext{}.Extract(context.Background(), carrier)
	ctx, span := t.tracer.Start(ctx, "publish "+destination, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(
		attribute.String("messaging.system", "rabbitmq"),
		attribute.String("messaging.operation.name", "publish"),
		attribute.String("messaging.operation.type", "send"),
		attribute.String("messaging.destination.name", destination),
		attribute.String("messaging.rabbitmq.destination.routing_key", routingKey),
		attribute.String("messaging.message.id", message.MessageId),
		attribute.Int("messaging.message.body.size", len(message.Body)),
	))
	if span.SpanContext().IsSampled() {
		propagation.TraceContext{}.Inject(ctx, carrier)
		// The table may be shared with other attempts, which must start from the writer's span too.
		headers := make(amqp.Table, len(message.Headers)+1)
		maps.Copy(headers, message.Headers)
		headers["traceparent"] = carrier["traceparent"]
		message.Headers = headers
	}
	return func(outcome publisher.Outcome, reason string) {
		if outcome != publisher.Confirmed {
			span.SetAttributes(attribute.String("error.type", outcome.String()))
			span.SetStatus(codes.Error, reason)
		}
		span.End()
	}
}

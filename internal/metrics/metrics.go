// Package metrics exposes a relay to Prometheus. No label takes a value from an event, so the number of series
// depends only on the topology file.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/publisher"
)

// Metrics is an engine.Observer, and the handler of /metrics.
type Metrics struct {
	http.Handler
	registry *prometheus.Registry
	outcomes [publisher.Rejected + 1]prometheus.Counter
	latency  prometheus.Histogram
}

// New returns the metrics of board, which is not read before the first scrape.
func New(board *ops.Board) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	// A gzip writer is a megabyte, to shrink ten kilobytes.
	m.Handler = promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		relayCollector{board}, outboxCollector{board}, queueCollector{board})

	factory := promauto.With(m.registry)
	publishes := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "outbox_publishes_total",
		Help: "Publishes by the broker's answer. Only confirmed ones are deliveries.",
	}, []string{"outcome"})
	for outcome := range m.outcomes {
		m.outcomes[outcome] = publishes.WithLabelValues(publisher.Outcome(outcome).String())
	}
	m.latency = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "outbox_delivery_latency_seconds",
		Help:    "Time from when an event was written, or fell due, to the broker's confirm.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 1800},
	})
	return m
}

// CountRetention adds the number of events that retention has deleted.
func (m *Metrics) CountRetention(retention *ops.Retention) {
	promauto.With(m.registry).NewCounterFunc(prometheus.CounterOpts{
		Name: "outbox_retention_deleted_total",
		Help: "Sent and discarded events that this relay has deleted.",
	}, func() float64 { return float64(retention.Deleted()) })
}

// Published implements engine.Observer.
func (m *Metrics) Published(outcome publisher.Outcome, latency time.Duration) {
	m.outcomes[outcome].Inc()
	if outcome == publisher.Confirmed {
		m.latency.Observe(max(0, latency.Seconds()))
	}
}

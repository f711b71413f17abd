package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outbox-relay/relay/internal/ops"
)

// Each collector reads one source, so that the registry reads them side by side. None describes its metrics,
// because a figure that cannot be read is left out: a zero would clear an alert.
type (
	relayCollector  struct{ *ops.Board }
	outboxCollector struct{ *ops.Board }
	queueCollector  struct{ *ops.Board }
)

func (relayCollector) Describe(chan<- *prometheus.Desc)  {}
func (outboxCollector) Describe(chan<- *prometheus.Desc) {}
func (queueCollector) Describe(chan<- *prometheus.Desc)  {}

func (c relayCollector) Collect(out chan<- prometheus.Metric) {
	const connected = "1 while this relay can use the server."
	state := c.State()
	out <- labelled("outbox_build_info", "The relay's version.", 1, "version", c.Version)
	out <- labelled("outbox_connected", connected, flag(state.Broker == nil), "server", "broker")
	out <- gauge("outbox_broker_blocked", "1 while a broker alarm blocks publishing.", flag(state.Blocked != ""))
	if c.Outbox != nil {
		out <- labelled("outbox_connected", connected, flag(state.Database == nil), "server", "database")
		out <- gauge("outbox_leader", "1 on the active relay, and 0 on a standby.", flag(state.Active))
		out <- gauge("outbox_listening", "1 while LISTEN can wake this relay.", flag(state.Listening))
	}
}

func (c outboxCollector) Collect(out chan<- prometheus.Metric) {
	if c.Outbox == nil {
		return
	}
	s, err := c.Status.Read(context.Background())
	out <- readable("database", err)
	if err != nil {
		return
	}
	out <- gauge("outbox_pending_events", "The backlog: pending events that are due.", s.Backlog)
	out <- gauge("outbox_scheduled_events", "Pending events whose deliver_at has not come.", s.Scheduled)
	out <- gauge("outbox_refused_events", "Pending events that the broker refused, and that are being retried.", s.Refused)
	out <- gauge("outbox_unrouted_events", "Events that no queue is bound for.", s.Unrouted)
	out <- gauge("outbox_failed_events", "Events that wait for an operator.", s.Failed)
	out <- gauge("outbox_held_keys", "Keys that a failed or refused event holds up, counted up to 5,000.", s.HeldKeys)
	out <- gauge("outbox_counts_estimated", "1 while a count of events or keys is too large to be exact.", flag(len(s.Estimated) > 0))
	out <- gauge("outbox_oldest_pending_age_seconds", "How long the oldest pending event has been due.", s.OldestPendingSeconds)
	out <- gauge("outbox_oldest_unrouted_age_seconds", "How long the oldest unrouted event has been due.", s.OldestUnroutedSeconds)
}

func (c queueCollector) Collect(out chan<- prometheus.Metric) {
	picture, err := c.Queues.Read(context.Background())
	out <- readable("broker", err)
	out <- gauge("outbox_topology_problems", "Objects of the topology that the broker refused to declare.", int64(len(picture.Problems)))
	if err != nil {
		return
	}
	for _, q := range picture.Queues {
		depth := func(name, help string, messages *int) {
			if messages != nil {
				out <- labelled(name, help, float64(*messages), "queue", q.Name)
			}
		}
		depth("outbox_queue_messages", "Messages ready in a queue of the topology file.", q.Messages)
		if q.Retry != nil {
			depth("outbox_retry_messages", "Rejected messages that wait to return to the queue.", q.Retry.Messages)
		}
		if q.DLQ != nil {
			depth("outbox_dlq_messages", "Messages in the queue's dead-letter queue.", q.DLQ.Messages)
		}
	}
}

func readable(server string, err error) prometheus.Metric {
	return labelled("outbox_scrape_ok", "1 if this scrape has the server's figures.", flag(err == nil), "server", server)
}

func gauge[N int64 | float64](name, help string, value N) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(value))
}

func labelled(name, help string, value float64, label, labelValue string) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, []string{label}, nil), prometheus.GaugeValue, value, labelValue)
}

func flag(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

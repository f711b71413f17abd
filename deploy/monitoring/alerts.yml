# Prometheus alert rules. Each has an entry in docs/operations.md.
#
# They take one scrape job to be the relays of one outbox, and its name to contain "relay".
# Standbys report the outbox's figures too, hence max by (job).
groups:
  - name: outbox-relay
    rules:
      - alert: OutboxRelayDown
        expr: max by (job) (up{job=~".*relay.*"}) == 0 or absent(up{job=~".*relay.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No relay can be scraped
          runbook: docs/operations.md#outboxrelaydown

      - alert: OutboxNoActiveRelay
        expr: max by (job) (outbox_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Relays are running, but none is delivering
          runbook: docs/operations.md#outboxnoactiverelay

      - alert: OutboxServerUnreachable
        expr: outbox_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its {{ $labels.server }}"
          runbook: docs/operations.md#outboxserverunreachable

      - alert: OutboxBrokerBlocked
        expr: max by (job) (outbox_broker_blocked) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A RabbitMQ alarm blocks publishing
          runbook: docs/operations.md#outboxbrokerblocked

      - alert: OutboxLagging
        expr: max by (job) (outbox_oldest_pending_age_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The oldest pending event has waited {{ $value | humanizeDuration }}"
          runbook: docs/operations.md#outboxlagging

      - alert: OutboxFailedEvents
        expr: max by (job) (outbox_failed_events) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Failed events hold up their keys: {{ $value }}"
          runbook: docs/operations.md#outboxfailedevents

      - alert: OutboxUnroutedEvents
        expr: max by (job) (outbox_oldest_unrouted_age_seconds) > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "An event has had no queue for {{ $value | humanizeDuration }}"
          runbook: docs/operations.md#outboxunroutedevents

      - alert: OutboxDeadLetters
        expr: max by (job, queue) (outbox_dlq_messages) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Dead letters of {{ $labels.queue }}: {{ $value }}"
          runbook: docs/operations.md#outboxdeadletters

      - alert: OutboxFiguresMissing
        expr: max by (job, server) (outbox_scrape_ok) == 0 and on (job, server) max by (job, server) (outbox_connected) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No relay can read figures from the {{ $labels.server }}, so other alerts are blind"
          runbook: docs/operations.md#outboxfiguresmissing

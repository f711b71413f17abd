# A sample topology: docs/topology.md has every field. Try it with
#   relay topology route order.created --file deploy/topology.yaml

# The topic exchange "events" (RELAY_EXCHANGE) needs no entry.
exchanges:
  - name: audit
    type: fanout
    bindings:
      - {exchange: events, routing_key: "#"}

queues:
  # A rejected message comes back after each delay, and then goes to billing.dlq.
  - name: billing
    bindings:
      - {exchange: events, routing_key: "order.*"}
    retry: [1s, 10s, 1m]

  # One consumer at a time and no retries, so each key's events are handled in order.
  - name: shipping
    bindings:
      - {exchange: events, routing_key: order.paid}
      - {exchange: events, routing_key: order.cancelled}
    single_active_consumer: true

  # A week of every event, which any number of readers can go through.
  - name: audit-log
    type: stream
    max_age: 7d
    bindings:
      - {exchange: audit}

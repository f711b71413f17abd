# A rejected message comes back after each delay, and then goes to webhooks.dlq.
queues:
  - name: webhooks
    bindings:
      - {exchange: events, routing_key: webhook.due}
    retry: [200ms, 1s]

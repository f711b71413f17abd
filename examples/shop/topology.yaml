# The sample topology, for the demo, the compose stack and the Python and Node.js examples.
queues:
  - name: billing # a durable quorum queue, with billing.dlq for its dead letters
    bindings:
      - {exchange: events, routing_key: "order.*"}
    retry: [1s, 2s]

# Every carrier gets each request. Replies reach their queue through the default exchange, by name.
queues:
  - name: carrier.air
    bindings:
      - {exchange: events, routing_key: quote.requested}
  - name: carrier.rail
    bindings:
      - {exchange: events, routing_key: quote.requested}
  - name: carrier.road
    bindings:
      - {exchange: events, routing_key: quote.requested}
  - name: checkout.quotes

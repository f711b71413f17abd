# Each subscriber has its own queue, and gets its own copy of the events that it binds.
queues:
  - name: mailer
    bindings:
      - {exchange: events, routing_key: user.registered}
  - name: analytics
    bindings:
      - {exchange: events, routing_key: "user.*"}

# The headers exchange gets every invoice event, and routes it by its headers.
exchanges:
  - name: invoices
    type: headers
    bindings:
      - {exchange: events, routing_key: "invoice.*"}
queues:
  - name: eu-business
    bindings:
      - {exchange: invoices, match: all, headers: {region: eu, customer: business}}
  - name: review
    bindings:
      - {exchange: invoices, match: any, headers: {region: us, flagged: true}}

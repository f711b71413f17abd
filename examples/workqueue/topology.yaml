# Workers share one queue, so each job goes to one of them.
queues:
  - name: thumbnails
    bindings:
      - {exchange: events, routing_key: image.uploaded}

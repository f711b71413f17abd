# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy pair raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="relay",instance="a"}', values: 1x10}
      - {series: 'up{job="relay",instance="b"}', values: 1x10}
      - {series: 'outbox_leader{job="relay",instance="a"}', values: 1x10}
      - {series: 'outbox_leader{job="relay",instance="b"}', values: 0x10}
      - {series: 'outbox_connected{job="relay",instance="a",server="database"}', values: 1x10}
      - {series: 'outbox_scrape_ok{job="relay",instance="a",server="database"}', values: 1x10}
      - {series: 'outbox_broker_blocked{job="relay",instance="a"}', values: 0x10}
      - {series: 'outbox_oldest_pending_age_seconds{job="relay",instance="a"}', values: 1 1 1 1 1 1 1 1 90000 90000 1}
      - {series: 'outbox_failed_events{job="relay",instance="a"}', values: 0x10}
      - {series: 'outbox_oldest_unrouted_age_seconds{job="relay",instance="a"}', values: 0+60x10}
      - {series: 'outbox_dlq_messages{job="relay",instance="a",queue="billing"}', values: 0x10}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 10m, exp_samples: []}

  - name: each trouble raises its alert once, however many relays report it
    interval: 1m
    input_series:
      - {series: 'up{job="relay",instance="a"}', values: 0x10}
      - {series: 'outbox_leader{job="relay",instance="a"}', values: 0x10}
      - {series: 'outbox_connected{job="relay",instance="a",server="database"}', values: 0x10}
      - {series: 'outbox_connected{job="relay",instance="a",server="broker"}', values: 1x10}
      - {series: 'outbox_scrape_ok{job="relay",instance="a",server="database"}', values: 0x10}
      - {series: 'outbox_scrape_ok{job="relay",instance="a",server="broker"}', values: 0x10}
      - {series: 'outbox_broker_blocked{job="relay",instance="a"}', values: 1x10}
      - {series: 'outbox_oldest_pending_age_seconds{job="relay",instance="a"}', values: 0+60x10}
      - {series: 'outbox_failed_events{job="relay",instance="a"}', values: 1x10}
      - {series: 'outbox_failed_events{job="relay",instance="b"}', values: 1x10}
      - {series: 'outbox_oldest_unrouted_age_seconds{job="relay",instance="a"}', values: 900+60x10}
      - {series: 'outbox_dlq_messages{job="relay",instance="a",queue="billing"}', values: 3x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="OutboxRelayDown"}', value: 1}
          - {labels: '{alertname="OutboxNoActiveRelay"}', value: 1}
          - {labels: '{alertname="OutboxServerUnreachable"}', value: 1}
          - {labels: '{alertname="OutboxBrokerBlocked"}', value: 1}
          - {labels: '{alertname="OutboxLagging"}', value: 1}
          - {labels: '{alertname="OutboxFailedEvents"}', value: 1}
          - {labels: '{alertname="OutboxUnroutedEvents"}', value: 1}
          - {labels: '{alertname="OutboxDeadLetters"}', value: 1}
          - {labels: '{alertname="OutboxFiguresMissing"}', value: 1}

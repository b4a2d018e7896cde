route:
  receiver: desk
  group_by: [alertname, job, kind]
  group_wait: 10s # With Prometheus's two intervals, this must stay under the monitor's `metrics.hold`.
  group_interval: 1m
  repeat_interval: 12h
  routes:
    - matchers: ['severity="critical"']
      receiver: pager
      repeat_interval: 4h
    - matchers: ['severity="info"']
      receiver: nobody

inhibit_rules:
  # What follows from an outage is not news.
  - source_matchers: ['alertname=~"OddlotStuck|OddlotBrokerUnreachable|OddlotStoreUnavailable"']
    target_matchers: ['alertname=~"OddlotFallingBehind|OddlotSnapshotStale|OddlotOutboxStuck"']
    equal: [job, instance]

# Until you fill these in, alerts show only on Alertmanager's own page.
receivers:
  - name: pager
    # webhook_configs: [{url: "https://hooks.example.org/pager"}]
  - name: desk
    # webhook_configs: [{url: "https://hooks.example.org/desk"}]
  - name: nobody

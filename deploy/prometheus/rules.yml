groups:
  # These read a gauge, not a counter's increase, so a reporter's first incident fires too. Each rule's second line
  # keeps it firing while no monitor is running: the fault has not ended just because nobody is looking.
  - name: oddlot-data
    rules:
      - alert: OddlotCriticalIncident
        expr: |
          sum by (job, kind, reporter) (oddlot_active_incidents{severity="critical"}) > 0
          or (sum by (job, kind, reporter) (ALERTS{alertname="OddlotCriticalIncident"}) unless on (job) oddlot_streams > 0)
        labels:
          severity: critical
        annotations:
          summary: '{{ or $labels.reporter "The feed" }}: {{ $labels.kind }} incident'
          runbook: docs/runbook.md#oddlotcriticalincident

      - alert: OddlotIncident
        expr: |
          sum by (job, kind, reporter) (oddlot_active_incidents{severity="warning"}) > 0
          or (sum by (job, kind, reporter) (ALERTS{alertname="OddlotIncident"}) unless on (job) oddlot_streams > 0)
        labels:
          severity: warning
        annotations:
          summary: '{{ or $labels.reporter "The feed" }}: {{ $labels.kind }} incident'
          runbook: docs/runbook.md#oddlotincident

      - alert: OddlotNotice
        expr: |
          sum by (job, kind, reporter) (oddlot_active_incidents{severity="info"}) > 0
          or (sum by (job, kind, reporter) (ALERTS{alertname="OddlotNotice"}) unless on (job) oddlot_streams > 0)
        labels:
          severity: info
        annotations:
          summary: '{{ or $labels.reporter "The feed" }}: {{ $labels.kind }} incident'
          runbook: docs/runbook.md#oddlotnotice

  - name: oddlot-health
    rules:
      - alert: OddlotDown
        expr: up{job="oddlot"} == 0 or absent(up{job="oddlot"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The monitor is not running, so nothing watches the feed
          runbook: docs/runbook.md#oddlotdown

      - alert: OddlotStuck
        expr: oddlot_loop_age_seconds > 300
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The monitor runs but has stopped working
          runbook: docs/runbook.md#oddlotstuck

      - alert: OddlotBrokerUnreachable
        expr: oddlot_broker_up == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The monitor cannot reach its source
          runbook: docs/runbook.md#oddlotbrokerunreachable

      - alert: OddlotStoreUnavailable
        expr: oddlot_store_up == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The store is down, locked or full, and the monitor is waiting
          runbook: docs/runbook.md#oddlotstoreunavailable

      - alert: OddlotPartitionUnwatched
        expr: sum by (job) (oddlot_streams) < max by (job) (oddlot_expected_streams)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No monitor owns some of the topic's partitions
          runbook: docs/runbook.md#oddlotpartitionunwatched

      - alert: OddlotFallingBehind
        expr: oddlot_consumer_lag_records > 10000 and deriv(oddlot_consumer_lag_records[5m]) >= 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The monitor lags and is not catching up
          runbook: docs/runbook.md#oddlotfallingbehind

      # A loss is usually found at the start, before the first scrape, where it shows no increase.
      - alert: OddlotRecordsLost
        expr: |
          increase(oddlot_lost_records_total[1h]) > 0
          or (oddlot_lost_records_total > 0 and time() - process_start_time_seconds < 3600)
        labels:
          severity: critical
        annotations:
          summary: Kafka deleted records before the monitor read them
          runbook: docs/runbook.md#oddlotrecordslost

      - alert: OddlotSnapshotStale
        expr: oddlot_snapshot_age_seconds > 3600 and oddlot_last_record_age_seconds < 600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Baselines have not been saved for over an hour
          runbook: docs/runbook.md#oddlotsnapshotstale

      - alert: OddlotOutboxStuck
        expr: min_over_time(oddlot_outbox_messages[5m]) > 0 and deriv(oddlot_outbox_messages[5m]) >= 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Alerts are not reaching the alert topic
          runbook: docs/runbook.md#oddlotoutboxstuck

# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: A new reporter's first alert fires at once, and resolves with its incident
    interval: 1m
    input_series:
      - series: 'oddlot_streams{job="oddlot", instance="m"}'
        values: 1x10
      - series: 'oddlot_active_incidents{job="oddlot", instance="m", kind="outliers", reporter="Newcomer", severity="warning"}'
        values: _ _ 1 1 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: OddlotIncident, exp_alerts: []}
      - eval_time: 2m
        alertname: OddlotIncident
        exp_alerts:
          - exp_labels: {job: oddlot, kind: outliers, reporter: Newcomer, severity: warning}
            exp_annotations:
              summary: "Newcomer: outliers incident"
              runbook: docs/runbook.md#oddlotincident
      - {eval_time: 2m, alertname: OddlotCriticalIncident, exp_alerts: []}
      - {eval_time: 4m, alertname: OddlotIncident, exp_alerts: []}

  - name: An incident does not resolve just because the monitor stops
    interval: 1m
    input_series:
      - series: 'oddlot_streams{job="oddlot", instance="m"}'
        values: 1 1 stale _x8 1 1
      - series: 'oddlot_active_incidents{job="oddlot", instance="m", kind="shift", reporter="Alder", severity="critical"}'
        values: 1 1 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: OddlotCriticalIncident
        exp_alerts:
          - exp_labels: {job: oddlot, kind: shift, reporter: Alder, severity: critical}
            exp_annotations:
              summary: "Alder: shift incident"
              runbook: docs/runbook.md#oddlotcriticalincident
      - eval_time: 9m
        alertname: OddlotCriticalIncident
        exp_alerts:
          - exp_labels: {job: oddlot, kind: shift, reporter: Alder, severity: critical}
            exp_annotations:
              summary: "Alder: shift incident"
              runbook: docs/runbook.md#oddlotcriticalincident
      - {eval_time: 12m, alertname: OddlotCriticalIncident, exp_alerts: []}

  - name: A market move is only a notice, and muted incidents are nothing
    interval: 1m
    input_series:
      - series: 'oddlot_streams{job="oddlot", instance="m"}'
        values: 1x5
      - series: 'oddlot_active_incidents{job="oddlot", instance="m", kind="market", reporter="", severity="info"}'
        values: 0 1
      - series: 'oddlot_active_incidents{job="oddlot", instance="m", kind="shift", reporter="", severity="critical"}'
        values: 0x5
      - series: 'oddlot_muted_incidents{job="oddlot", instance="m"}'
        values: 3x5
    alert_rule_test:
      - {eval_time: 0m, alertname: OddlotNotice, exp_alerts: []}
      - eval_time: 1m
        alertname: OddlotNotice
        exp_alerts:
          - exp_labels: {job: oddlot, kind: market, severity: info}
            exp_annotations:
              summary: "The feed: market incident"
              runbook: docs/runbook.md#oddlotnotice
      - {eval_time: 1m, alertname: OddlotCriticalIncident, exp_alerts: []}
      - {eval_time: 1m, alertname: OddlotIncident, exp_alerts: []}

  - name: A stopped monitor
    interval: 1m
    input_series:
      - series: 'up{job="oddlot", instance="m"}'
        values: 1 0 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: OddlotDown, exp_alerts: []}
      - eval_time: 2m
        alertname: OddlotDown
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: critical}
            exp_annotations:
              summary: "The monitor is not running, so nothing watches the feed"
              runbook: docs/runbook.md#oddlotdown
      - {eval_time: 4m, alertname: OddlotDown, exp_alerts: []}

  - name: A monitor that is not even a target
    interval: 1m
    alert_rule_test:
      - eval_time: 2m
        alertname: OddlotDown
        exp_alerts:
          - exp_labels: {job: oddlot, severity: critical}
            exp_annotations:
              summary: "The monitor is not running, so nothing watches the feed"
              runbook: docs/runbook.md#oddlotdown

  - name: A stuck loop
    interval: 1m
    input_series:
      - series: 'oddlot_loop_age_seconds{job="oddlot", instance="m"}'
        values: 0+60x10
    alert_rule_test:
      - {eval_time: 6m, alertname: OddlotStuck, exp_alerts: []}
      - eval_time: 7m
        alertname: OddlotStuck
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: critical}
            exp_annotations:
              summary: "The monitor runs but has stopped working"
              runbook: docs/runbook.md#oddlotstuck

  - name: Outages
    interval: 1m
    input_series:
      - series: 'oddlot_broker_up{job="oddlot", instance="m"}'
        values: 1 0x4 1
      - series: 'oddlot_store_up{job="oddlot", instance="m"}'
        values: 1 0x4 1
    alert_rule_test:
      - {eval_time: 3m, alertname: OddlotBrokerUnreachable, exp_alerts: []}
      - eval_time: 4m
        alertname: OddlotBrokerUnreachable
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: critical}
            exp_annotations:
              summary: "The monitor cannot reach its source"
              runbook: docs/runbook.md#oddlotbrokerunreachable
      - {eval_time: 6m, alertname: OddlotBrokerUnreachable, exp_alerts: []}
      - {eval_time: 3m, alertname: OddlotStoreUnavailable, exp_alerts: []}
      - eval_time: 4m
        alertname: OddlotStoreUnavailable
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: critical}
            exp_annotations:
              summary: "The store is down, locked or full, and the monitor is waiting"
              runbook: docs/runbook.md#oddlotstoreunavailable
      - {eval_time: 6m, alertname: OddlotStoreUnavailable, exp_alerts: []}

  - name: Lag that grows, then shrinks
    interval: 1m
    input_series:
      - series: 'oddlot_consumer_lag_records{job="oddlot", instance="m"}'
        values: 20000+9000x15 150000-5000x15
    alert_rule_test:
      - {eval_time: 10m, alertname: OddlotFallingBehind, exp_alerts: []}
      - eval_time: 12m
        alertname: OddlotFallingBehind
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: warning}
            exp_annotations:
              summary: "The monitor lags and is not catching up"
              runbook: docs/runbook.md#oddlotfallingbehind
      - {eval_time: 25m, alertname: OddlotFallingBehind, exp_alerts: []}

  - name: Records lost at the start, and again later
    interval: 1m
    input_series:
      - series: 'oddlot_lost_records_total{job="oddlot", instance="m"}'
        values: 500x89 900x80
      - series: 'process_start_time_seconds{job="oddlot", instance="m"}'
        values: 0x170
    alert_rule_test:
      - eval_time: 0m
        alertname: OddlotRecordsLost
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: critical}
            exp_annotations:
              summary: "Kafka deleted records before the monitor read them"
              runbook: docs/runbook.md#oddlotrecordslost
      - {eval_time: 70m, alertname: OddlotRecordsLost, exp_alerts: []}
      - eval_time: 91m
        alertname: OddlotRecordsLost
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: critical}
            exp_annotations:
              summary: "Kafka deleted records before the monitor read them"
              runbook: docs/runbook.md#oddlotrecordslost
      - {eval_time: 160m, alertname: OddlotRecordsLost, exp_alerts: []}

  - name: An old snapshot matters only while records come
    interval: 1m
    input_series:
      - series: 'oddlot_snapshot_age_seconds{job="oddlot", instance="m"}'
        values: 4000+60x60
      - series: 'oddlot_last_record_age_seconds{job="oddlot", instance="m"}'
        values: 1x20 61+60x40
    alert_rule_test:
      - {eval_time: 14m, alertname: OddlotSnapshotStale, exp_alerts: []}
      - eval_time: 15m
        alertname: OddlotSnapshotStale
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: warning}
            exp_annotations:
              summary: "Baselines have not been saved for over an hour"
              runbook: docs/runbook.md#oddlotsnapshotstale
      - {eval_time: 40m, alertname: OddlotSnapshotStale, exp_alerts: []}

  - name: An outbox that does not empty
    interval: 1m
    input_series:
      - series: 'oddlot_outbox_messages{job="oddlot", instance="m"}'
        values: 3+1x15 0x5
    alert_rule_test:
      - {eval_time: 10m, alertname: OddlotOutboxStuck, exp_alerts: []}
      - eval_time: 12m
        alertname: OddlotOutboxStuck
        exp_alerts:
          - exp_labels: {job: oddlot, instance: m, severity: warning}
            exp_annotations:
              summary: "Alerts are not reaching the alert topic"
              runbook: docs/runbook.md#oddlotoutboxstuck
      - {eval_time: 17m, alertname: OddlotOutboxStuck, exp_alerts: []}

  - name: A partition that nobody takes over, though monitors run
    interval: 1m
    input_series:
      - series: 'oddlot_expected_streams{job="oddlot", instance="m"}'
        values: 3x20
      - series: 'oddlot_expected_streams{job="oddlot", instance="n"}'
        values: 3x20
      - series: 'oddlot_streams{job="oddlot", instance="m"}'
        values: 2x20
      - series: 'oddlot_streams{job="oddlot", instance="n"}'
        values: 1x6 0x6 1x6
    alert_rule_test:
      - {eval_time: 11m, alertname: OddlotPartitionUnwatched, exp_alerts: []}
      - eval_time: 12m
        alertname: OddlotPartitionUnwatched
        exp_alerts:
          - exp_labels: {job: oddlot, severity: critical}
            exp_annotations:
              summary: "No monitor owns some of the topic's partitions"
              runbook: docs/runbook.md#oddlotpartitionunwatched
      - {eval_time: 14m, alertname: OddlotPartitionUnwatched, exp_alerts: []}

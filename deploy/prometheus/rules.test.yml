# promtool test rules deploy/prometheus/rules.test.yml
# Samples are a minute apart. Series in the namespace `well`, or of the instance `well`, must not fire.
rule_files: [rules.yml]

tests:
  - name: workers serve nothing, or vanish
    interval: 1m
    input_series:
      - {series: 'stream_devig_partitions{namespace="idle"}', values: 6x4 0x20}
      - {series: 'stream_devig_partitions{namespace="gone"}', values: 6x4 stale}
      - {series: 'stream_devig_partitions{namespace="well",instance="a"}', values: 6x25}
      - {series: 'stream_devig_partitions{namespace="well",instance="spare"}', values: 0x25}
    alert_rule_test:
      - {eval_time: 6m, alertname: StreamDevigDown, exp_alerts: []}
      - eval_time: 8m
        alertname: StreamDevigDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: idle}
            exp_annotations:
              summary: "No worker is serving, so no price is being published."
              runbook: docs/runbook.md#streamdevigdown
          - exp_labels: {severity: critical, namespace: gone}
            exp_annotations:
              summary: "No worker is serving, so no price is being published."
              runbook: docs/runbook.md#streamdevigdown

  - name: no worker was ever scraped
    interval: 1m
    input_series:
      - {series: 'stream_devig_board_readers', values: 0x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamDevigDown, exp_alerts: []}
      - eval_time: 3m
        alertname: StreamDevigDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No worker is serving, so no price is being published."
              runbook: docs/runbook.md#streamdevigdown

  - name: the feed stops, which a restart neither hides nor feigns
    interval: 1m
    input_series:
      - {series: 'stream_devig_last_update_timestamp_seconds', values: 0+60x10 600x3 0x20}
      - series: 'stream_devig_last_update_timestamp_seconds{namespace="well"}'
        values: 0+60x13 0x6 1260+60x10
    alert_rule_test:
      - {eval_time: 20m, alertname: StreamDevigFeedSilent, exp_alerts: []}
      - eval_time: 22m
        alertname: StreamDevigFeedSilent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No update has been accepted for 10 minutes."
              runbook: docs/runbook.md#streamdevigfeedsilent

  - name: lag in records, or in time
    interval: 1m
    input_series:
      - {series: 'stream_devig_lag_records{partition="0"}', values: 0+10000x20}
      - {series: 'stream_devig_lag_records{namespace="well",partition="0"}', values: 900000x3 200x20}
      - {series: 'stream_devig_commit_latency_seconds_sum{namespace="thin"}', values: 0 0+600x20}
      - {series: 'stream_devig_commit_latency_seconds_count{namespace="thin"}', values: 0+10x21}
      - {series: 'stream_devig_commit_latency_seconds_sum{namespace="well"}', values: 0+1x20}
      - {series: 'stream_devig_commit_latency_seconds_count{namespace="well"}', values: 0+10x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamDevigLagging, exp_alerts: []}
      - eval_time: 12m
        alertname: StreamDevigLagging
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The workers are over 50,000 updates or 5 seconds behind the feed."
              runbook: docs/runbook.md#streamdeviglagging
          - exp_labels: {severity: critical, namespace: thin}
            exp_annotations:
              summary: "The workers are over 50,000 updates or 5 seconds behind the feed."
              runbook: docs/runbook.md#streamdeviglagging

  - name: over 1% of the modelled matches are suspect
    interval: 1m
    input_series:
      - {series: 'stream_devig_matches{status="suspect"}', values: 4x20}
      - {series: 'stream_devig_matches{status="priced"}', values: 196x20}
      - {series: 'stream_devig_matches{status="ended"}', values: 5000x20}
      - {series: 'stream_devig_matches{namespace="well",status="suspect"}', values: 9x20}
      - {series: 'stream_devig_matches{namespace="well",status="priced"}', values: 991x20}
      - {series: 'stream_devig_matches{namespace="small",status="suspect"}', values: 1x20}
      - {series: 'stream_devig_matches{namespace="small",status="priced"}', values: 9x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: StreamDevigOutlierShare, exp_alerts: []}
      - eval_time: 16m
        alertname: StreamDevigOutlierShare
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "2% of matches fit no model and have no prices."
              runbook: docs/runbook.md#streamdevigoutliershare

  - name: fits keep failing
    interval: 1m
    input_series:
      - {series: 'stream_devig_solver_failures_total', values: 0+60x20}
      - {series: 'stream_devig_fits_total', values: 0+6000x20}
      - {series: 'stream_devig_solver_failures_total{namespace="well"}', values: 0+1x20}
      - {series: 'stream_devig_fits_total{namespace="well"}', values: 0+6000x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamDevigSolverFailures, exp_alerts: []}
      - eval_time: 15m
        alertname: StreamDevigSolverFailures
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "1% of fits fail."
              runbook: docs/runbook.md#streamdevigsolverfailures

  - name: workers refuse updates, and their own ticks do not dilute the share
    interval: 1m
    input_series:
      - {series: 'stream_devig_refusals_total{reason="no_key",scope="record"}', values: 0+300x20}
      - {series: 'stream_devig_refusals_total{reason="bad_odds",scope="markets"}', values: 0+6x20}
      - {series: 'stream_devig_updates_total{outcome="accepted"}', values: 0+5700x20}
      - {series: 'stream_devig_updates_total{outcome="refused"}', values: 0+300x20}
      - {series: 'stream_devig_updates_total{outcome="tick"}', values: 0+60000x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamDevigRefusals, exp_alerts: []}
      - eval_time: 15m
        alertname: StreamDevigRefusals
        exp_alerts:
          - exp_labels: {severity: warning, reason: no_key}
            exp_annotations:
              summary: "Workers refuse 5% of updates: no_key."
              runbook: docs/runbook.md#streamdevigrefusals

  - name: ingest can read nothing
    interval: 1m
    input_series:
      - {series: 'stream_devig_ingest_refusals_total{instance="a",reason="bad_field"}', values: 0+5x20}
      - {series: 'stream_devig_ingest_updates_total{instance="a"}', values: 0x20}
      - {series: 'stream_devig_ingest_refusals_total{instance="well",reason="bad_field"}', values: 0+5x20}
      - {series: 'stream_devig_ingest_updates_total{instance="well"}', values: 0+6000x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamDevigIngestRefusals, exp_alerts: []}
      - eval_time: 15m
        alertname: StreamDevigIngestRefusals
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Ingest at a cannot read over 1% of its input."
              runbook: docs/runbook.md#streamdevigingestrefusals

  - name: one of ours restarts again and again
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{instance="a"}', values: 1x4 2x4 3x4 4x4}
      - {series: 'stream_devig_partitions{instance="a"}', values: 3x20}
      - {series: 'process_start_time_seconds{instance="well"}', values: 1x9 2x9}
      - {series: 'stream_devig_partitions{instance="well"}', values: 3x20}
      - {series: 'process_start_time_seconds{instance="not-ours"}', values: 1+1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: StreamDevigRestarts, exp_alerts: []}
      - eval_time: 16m
        alertname: StreamDevigRestarts
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a has restarted 3 times in 30 minutes."
              runbook: docs/runbook.md#streamdevigrestarts

  - name: a worker keeps recovering
    interval: 1m
    input_series:
      - {series: 'stream_devig_recoveries_total{instance="a"}', values: 0+2x20}
      - {series: 'stream_devig_recoveries_total{instance="well"}', values: 0x8 12x12}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamDevigRecovering, exp_alerts: []}
      - eval_time: 12m
        alertname: StreamDevigRecovering
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a keeps failing and rejoining its group."
              runbook: docs/runbook.md#streamdevigrecovering

  - name: producers use different partitioners
    interval: 1m
    input_series:
      - {series: 'stream_devig_mixed_partitioners{instance="a"}', values: 0x4 1x5}
      - {series: 'stream_devig_mixed_partitioners{instance="well"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamDevigMixedPartitioners, exp_alerts: []}
      - eval_time: 5m
        alertname: StreamDevigMixedPartitioners
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Producers disagree on partitions, so a match may be priced twice, from half its quotes."
              runbook: docs/runbook.md#streamdevigmixedpartitioners

  - name: Kafka refuses one worker's ticks, until they are allowed
    interval: 1m
    input_series:
      - {series: 'stream_devig_ticks_denied{instance="a"}', values: 0x4 1x4 0x5}
      - {series: 'stream_devig_ticks_denied{instance="well"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamDevigTicksDenied, exp_alerts: []}
      - eval_time: 5m
        alertname: StreamDevigTicksDenied
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Workers may not write to the updates topic, so expired prices are not withdrawn."
              runbook: docs/runbook.md#streamdevigticksdenied
      - {eval_time: 10m, alertname: StreamDevigTicksDenied, exp_alerts: []}

  - name: a link stays down
    interval: 1m
    input_series:
      - {series: 'stream_devig_relay_up{instance="a",link="webhook"}', values: 1 0x10}
      - {series: 'stream_devig_ingest_up{instance="b",link="mqtt"}', values: 1 0x10}
      - {series: 'stream_devig_relay_up{instance="well",link="webhook"}', values: 1 0x3 1x6}
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamDevigLinkDown, exp_alerts: []}
      - eval_time: 7m
        alertname: StreamDevigLinkDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, link: webhook}
            exp_annotations:
              summary: "The webhook link of a is down."
              runbook: docs/runbook.md#streamdeviglinkdown
          - exp_labels: {severity: critical, instance: b, link: mqtt}
            exp_annotations:
              summary: "The mqtt link of b is down."
              runbook: docs/runbook.md#streamdeviglinkdown

  - name: the relay stops, and is not just replaced
    interval: 1m
    input_series:
      - {series: 'stream_devig_relay_up{job="relay",instance="a"}', values: 1x2 stale}
      - {series: 'stream_devig_ingest_up{job="ingest",instance="old"}', values: 1x2 stale}
      - {series: 'stream_devig_ingest_up{job="ingest",instance="well"}', values: _x4 1x10}
    alert_rule_test:
      - {eval_time: 7m, alertname: StreamDevigBridgeGone, exp_alerts: []}
      - eval_time: 9m
        alertname: StreamDevigBridgeGone
        exp_alerts:
          - exp_labels: {severity: critical, job: relay}
            exp_annotations:
              summary: "The relay or ingest in relay has stopped."
              runbook: docs/runbook.md#streamdevigbridgegone

  - name: records were lost before the first scrape
    interval: 1m
    input_series:
      - {series: 'stream_devig_skipped_records_total{instance="a"}', values: _x2 40x70}
      - {series: 'stream_devig_relay_expired_total{instance="b"}', values: 0x2 7x70}
      - {series: 'stream_devig_ingest_expired_total{instance="well"}', values: 0x70}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamDevigRecordsLost, exp_alerts: []}
      - eval_time: 5m
        alertname: StreamDevigRecordsLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Kafka deleted 40 records before a read them."
              runbook: docs/runbook.md#streamdevigrecordslost
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: "Kafka deleted 7 records before b read them."
              runbook: docs/runbook.md#streamdevigrecordslost
      - {eval_time: 65m, alertname: StreamDevigRecordsLost, exp_alerts: []}

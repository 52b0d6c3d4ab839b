# Each alert has an entry in docs/runbook.md and a test in rules.test.yml.
# No rule assumes a job's name. Deployments are told apart by a `namespace` label, if there is one.
groups:
  - name: stream-devig
    rules:
      - alert: StreamDevigDown
        # Workers that serve nothing, those that have vanished, and those never seen.
        expr: |
          sum by (namespace) (stream_devig_partitions) == 0
          or (
            group by (namespace) (last_over_time(stream_devig_partitions[6h]))
            unless on (namespace) stream_devig_partitions
          )
          or absent_over_time(stream_devig_partitions[6h])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is serving, so no price is being published.
          runbook: docs/runbook.md#streamdevigdown

      - alert: StreamDevigFeedSilent
        # The range remembers the last update across a restart, which sets the gauge to 0.
        # A worker's own ticks do not move it.
        expr: |
          time() - max by (namespace) (max_over_time(stream_devig_last_update_timestamp_seconds[1h]))
          > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No update has been accepted for 10 minutes.
          runbook: docs/runbook.md#streamdevigfeedsilent

      - alert: StreamDevigLagging
        # A count of records would miss a thin feed that is minutes behind, so time counts too.
        expr: |
          sum by (namespace) (stream_devig_lag_records) > 50000
          or sum by (namespace) (rate(stream_devig_commit_latency_seconds_sum[2m]))
            / sum by (namespace) (rate(stream_devig_commit_latency_seconds_count[2m])) > 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The workers are over 50,000 updates or 5 seconds behind the feed.
          runbook: docs/runbook.md#streamdeviglagging

      - alert: StreamDevigOutlierShare
        # One match alone is over 1% of a small day.
        expr: |
          (sum by (namespace) (stream_devig_matches{status="suspect"}) > 1)
          / sum by (namespace) (stream_devig_matches{status=~"priced|thin|suspect"}) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of matches fit no model and have no prices."
          runbook: docs/runbook.md#streamdevigoutliershare

      - alert: StreamDevigSolverFailures
        expr: |
          sum by (namespace) (rate(stream_devig_solver_failures_total[5m]))
          / sum by (namespace) (rate(stream_devig_fits_total[5m])) > 0.001
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of fits fail."
          runbook: docs/runbook.md#streamdevigsolverfailures

      - alert: StreamDevigRefusals
        expr: |
          sum by (namespace, reason) (rate(stream_devig_refusals_total[5m]))
          / on (namespace) group_left
            sum by (namespace) (rate(stream_devig_updates_total{outcome!="tick"}[5m]))
          > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Workers refuse {{ $value | humanizePercentage }} of updates: {{ $labels.reason }}."
          runbook: docs/runbook.md#streamdevigrefusals

      - alert: StreamDevigIngestRefusals
        expr: |
          sum by (namespace, instance) (rate(stream_devig_ingest_refusals_total[5m]))
          > 0.01 * sum by (namespace, instance) (rate(stream_devig_ingest_updates_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Ingest at {{ $labels.instance }} cannot read over 1% of its input."
          runbook: docs/runbook.md#streamdevigingestrefusals

      - alert: StreamDevigRestarts
        expr: |
          changes(process_start_time_seconds[30m]) > 2
          and on (job, instance) (
            last_over_time(stream_devig_partitions[30m])
            or last_over_time(stream_devig_ingest_updates_total[30m])
            or last_over_time(stream_devig_relay_up[30m])
            or last_over_time(stream_devig_board_readers[30m])
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."
          runbook: docs/runbook.md#streamdevigrestarts

      - alert: StreamDevigRecovering
        expr: increase(stream_devig_recoveries_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing and rejoining its group."
          runbook: docs/runbook.md#streamdevigrecovering

      - alert: StreamDevigMixedPartitioners
        expr: max by (namespace) (stream_devig_mixed_partitioners) == 1
        labels: {severity: critical}
        annotations:
          summary: Producers disagree on partitions, so a match may be priced twice, from half its quotes.
          runbook: docs/runbook.md#streamdevigmixedpartitioners

      - alert: StreamDevigTicksDenied
        expr: max by (namespace) (stream_devig_ticks_denied) == 1
        labels: {severity: warning}
        annotations:
          summary: Workers may not write to the updates topic, so expired prices are not withdrawn.
          runbook: docs/runbook.md#streamdevigticksdenied

      - alert: StreamDevigLinkDown
        expr: stream_devig_ingest_up == 0 or stream_devig_relay_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.link }} link of {{ $labels.instance }} is down."
          runbook: docs/runbook.md#streamdeviglinkdown

      - alert: StreamDevigBridgeGone
        # By job, since a replacement has another address.
        expr: |
          group by (namespace, job) (last_over_time(stream_devig_relay_up[1h]))
            unless on (namespace, job) stream_devig_relay_up
          or group by (namespace, job) (last_over_time(stream_devig_ingest_up[1h]))
            unless on (namespace, job) stream_devig_ingest_up
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The relay or ingest in {{ $labels.job }} has stopped."
          runbook: docs/runbook.md#streamdevigbridgegone

      - alert: StreamDevigRecordsLost
        # Records are lost as a process starts, often before its first scrape, which `increase` misses.
        expr: |
          stream_devig_skipped_records_total > 0
            unless stream_devig_skipped_records_total == stream_devig_skipped_records_total offset 1h
          or stream_devig_relay_expired_total > 0
            unless stream_devig_relay_expired_total == stream_devig_relay_expired_total offset 1h
          or stream_devig_ingest_expired_total > 0
            unless stream_devig_ingest_expired_total == stream_devig_ingest_expired_total offset 1h
        labels: {severity: warning}
        annotations:
          summary: "Kafka deleted {{ $value }} records before {{ $labels.instance }} read them."
          runbook: docs/runbook.md#streamdevigrecordslost

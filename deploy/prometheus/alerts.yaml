groups:
  - name: longrein
    rules:
      - alert: LongreinStoreDown
        expr: longrein_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} cannot reach its store, so no run goes on. Run `longrein doctor`.'
      - alert: LongreinRunsFailing
        expr: >
          sum by (agent) (rate(longrein_runs_ended_total{status="failed"}[10m]))
          / sum by (agent) (rate(longrein_runs_ended_total[10m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Over 5% of the runs of {{ $labels.agent }} fail. `longrein runs show ID` gives the cause.'
      - alert: LongreinUnknownOutcome
        expr: max(longrein_waits_open{kind="unknown-outcome"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'A write may or may not have happened. Check it, and settle it with `longrein waits`.'
      - alert: LongreinDuplicateWrite
        # The second half catches a series whose first sample is already above 0.
        expr: >
          increase(longrein_duplicate_writes_total[1h]) > 0
          or (longrein_duplicate_writes_total unless longrein_duplicate_writes_total offset 1h)
        labels: { severity: critical }
        annotations:
          summary: 'A try of {{ $labels.tool }} took effect after it was judged not to have. It may have been done twice.'
      - alert: LongreinWaitNeglected
        expr: max by (kind) (longrein_wait_oldest_age_seconds{kind=~"approval|review|escalation|limit"}) > 4 * 3600
        labels: { severity: warning }
        annotations:
          summary: 'A wait of kind {{ $labels.kind }} has been open for over 4 hours.'
      - alert: LongreinToolFailing
        expr: >
          sum by (tool) (rate(longrein_tool_calls_total{outcome=~"failed|retried|unknown|unrecordable"}[10m]))
          / sum by (tool) (rate(longrein_tool_calls_total[10m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Over 20% of the tries of {{ $labels.tool }} fail.'
      - alert: LongreinModelAvoided
        expr: max by (model) (longrein_model_breaker_open) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The model {{ $labels.model }} keeps failing, and requests go to its fallbacks.'
      - alert: LongreinNoWorker
        expr: max(longrein_runs_queued) > 100 and sum(rate(longrein_runs_started_total[10m])) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Runs are queued and none starts. Unless they are delayed ones, check the workers.'
      - alert: LongreinCommitsSlow
        expr: histogram_quantile(0.95, sum by (le, instance) (rate(longrein_commit_duration_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Commits of {{ $labels.instance }} take over 100 ms. Look at the disk, or at the pool.'
      - alert: LongreinEventLoopBlocked
        expr: longrein_event_loop_delay_seconds > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The event loop of {{ $labels.instance }} stalls. Look for a tool or hook that computes in the process.'
      - alert: LongreinHeapNearlyFull
        expr: longrein_heap_used_bytes / longrein_heap_limit_bytes > 0.85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The heap of {{ $labels.instance }} is nearly full. Its `memory_pressure` log entry names a profile.'
      - alert: LongreinExportLagging
        expr: longrein_export_lag_seconds > 300
        labels: { severity: warning }
        annotations:
          summary: 'The export of {{ $labels.signal }} from {{ $labels.instance }} is over 5 minutes behind.'

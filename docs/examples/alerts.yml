# For a server run with --tau 0.01,0.5,0.99, where 1% of records should lie above the forecasts.
groups:
  - name: tauline
    rules:
      - alert: TaulineManyAbnormalRecords
        expr: |
          rate(tauline_exceedances_total{side="above"}[5m])
            / ignoring(side) rate(tauline_records_total[5m]) > 0.05
          and ignoring(side) increase(tauline_records_total[5m]) > 100
        for: 2m
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are above their forecast"
      - alert: TaulineRejectsRecords
        expr: rate(tauline_rejected_records_total[5m]) > 0
        for: 10m
        annotations:
          summary: "Records are being rejected as {{ $labels.reason }}"
      - alert: TaulinePartitionStale
        expr: tauline_partition_stale > 0
        for: 1m
        annotations:
          summary: "Partition {{ $labels.partition }} has no worker that reports"

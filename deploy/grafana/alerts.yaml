# Prometheus alert rules for tooltrail. Test them with: promtool test rules alerts_test.yaml
#
# Metrics are pushed, so a series may begin above zero, or have one sample only.
# increase() sees neither. Each process has series of its own, which never reset,
# so these rules subtract the earlier value, and take a new series whole.
groups:
  - name: tooltrail
    rules:
      - alert: TooltrailRefusingCalls
        expr: |
          sum by (tooltrail_server, host_name) (
            last_over_time(tooltrail_calls_refused_total[10m]) - last_over_time(tooltrail_calls_refused_total[1d] offset 10m)
            or last_over_time(tooltrail_calls_refused_total[10m])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tooltrail_server }} refused {{ $value }} calls that it could not record"
          description: Check the trail's volume. The cause is on stderr.

      - alert: TooltrailTrailGap
        expr: |
          sum by (tooltrail_server, host_name, tooltrail_destination) (
            last_over_time(tooltrail_records_dropped_total[10m]) - last_over_time(tooltrail_records_dropped_total[1d] offset 10m)
            or last_over_time(tooltrail_records_dropped_total[10m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} records of {{ $labels.tooltrail_server }} did not reach {{ $labels.tooltrail_destination }}"
          description: A trail.gap record gives the reason.

      - alert: TooltrailDeliveryLagging
        expr: max by (tooltrail_server, host_name) (tooltrail_delivery_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.tooltrail_server }} have waited {{ $value | humanizeDuration }} for the Collector"
          description: They stay in the trail until retention removes them.

      # Lag cannot be reported to a Collector that is down. Only pods count, since a laptop may sleep.
      - alert: TooltrailSilent
        expr: |
          sum by (tooltrail_server, k8s_namespace_name) (
            count_over_time(tooltrail_calls_active{k8s_pod_name!=""}[5m])
            or 0 * last_over_time(tooltrail_calls_active{k8s_pod_name!=""}[6h])
          ) < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No pod of {{ $labels.tooltrail_server }} is reporting"
          description: The server or the Collector is down. For a server that was removed, this ends after six hours.

      - alert: TooltrailFailedLogins
        expr: |
          sum by (tooltrail_server) (
            last_over_time(tooltrail_auth_failures_total[10m]) - last_over_time(tooltrail_auth_failures_total[1d] offset 10m)
            or last_over_time(tooltrail_auth_failures_total[10m])
          ) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tooltrail_server }} turned away {{ $value }} requests"
          description: The auth.failure records give addresses and reasons.

      - alert: TooltrailCollectorQueueFilling
        expr: |
          max by (exporter) (
            otelcol_exporter_queue_size{job="tooltrail-collector"} / otelcol_exporter_queue_capacity{job="tooltrail-collector"}
          ) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The Collector's queue for {{ $labels.exporter }} is {{ $value | humanizePercentage }} full"
          description: Its back end is down or slow.

      - alert: TooltrailRecordsRejected
        expr: |
          sum by (exporter) (
            last_over_time(otelcol_exporter_send_failed_log_records_total{job="tooltrail-collector"}[10m])
            - last_over_time(otelcol_exporter_send_failed_log_records_total{job="tooltrail-collector"}[1d] offset 10m)
            or last_over_time(otelcol_exporter_send_failed_log_records_total{job="tooltrail-collector"}[10m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "The log store rejected a batch or more, with {{ $value }} records"
          description: The trails still have them. The Collector's log gives the reason.

rule_files: [alerts.yaml]
tests:
  - name: refusals fire for ten minutes, also from a series' only sample
    interval: 1m
    input_series:
      - {series: 'tooltrail_calls_refused_total{tooltrail_server="wiki", host_name="a"}', values: 0x19 3x30}
      - {series: 'tooltrail_calls_refused_total{tooltrail_server="brief", host_name="b"}', values: _x60 2}
    alert_rule_test:
      - {alertname: TooltrailRefusingCalls, eval_time: 19m}
      - alertname: TooltrailRefusingCalls
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, tooltrail_server: wiki, host_name: a}
            exp_annotations:
              summary: wiki refused 3 calls that it could not record
              description: &refusal Check the trail's volume. The cause is on stderr.
      - {alertname: TooltrailRefusingCalls, eval_time: 31m}
      - alertname: TooltrailRefusingCalls
        eval_time: 68m
        exp_alerts:
          - exp_labels: {severity: critical, tooltrail_server: brief, host_name: b}
            exp_annotations: {summary: brief refused 2 calls that it could not record, description: *refusal}

  - name: a gap fires once, and not again after the laptop has slept
    interval: 1m
    input_series:
      - series: 'tooltrail_records_dropped_total{tooltrail_server="wiki", host_name="a", tooltrail_destination="otlp"}'
        values: 0x9 40x20 _x120 40x10
    alert_rule_test:
      - {alertname: TooltrailTrailGap, eval_time: 9m}
      - alertname: TooltrailTrailGap
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, tooltrail_server: wiki, host_name: a, tooltrail_destination: otlp}
            exp_annotations:
              summary: 40 records of wiki did not reach otlp
              description: A trail.gap record gives the reason.
      - {alertname: TooltrailTrailGap, eval_time: 155m}

  - name: lag fires only if it lasts
    interval: 1m
    input_series:
      - {series: 'tooltrail_delivery_lag_seconds{tooltrail_server="wiki", host_name="a"}', values: 0+60x15}
      - {series: 'tooltrail_delivery_lag_seconds{tooltrail_server="notes", host_name="b"}', values: 0x9 900 900 900 0x5}
    alert_rule_test:
      - {alertname: TooltrailDeliveryLagging, eval_time: 10m}
      - alertname: TooltrailDeliveryLagging
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, tooltrail_server: wiki, host_name: a}
            exp_annotations:
              summary: Records of wiki have waited 12m 0s for the Collector
              description: They stay in the trail until retention removes them.

  - name: silence fires for pods, but not for a rollout or a laptop
    interval: 1m
    input_series:
      - {series: 'tooltrail_calls_active{tooltrail_server="wiki", k8s_namespace_name="mcp", k8s_pod_name="wiki-mcp-0"}', values: 0x10}
      - {series: 'tooltrail_calls_active{tooltrail_server="notes", k8s_namespace_name="mcp", k8s_pod_name="notes-mcp-0", instance="old"}', values: 0x10}
      - {series: 'tooltrail_calls_active{tooltrail_server="notes", k8s_namespace_name="mcp", k8s_pod_name="notes-mcp-0", instance="new"}', values: _x12 0x20}
      - {series: 'tooltrail_calls_active{tooltrail_server="laptop"}', values: 0x10}
    alert_rule_test:
      - {alertname: TooltrailSilent, eval_time: 14m}
      - alertname: TooltrailSilent
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, tooltrail_server: wiki, k8s_namespace_name: mcp}
            exp_annotations:
              summary: No pod of wiki is reporting
              description: The server or the Collector is down. For a server that was removed, this ends after six hours.

  - name: failed logins add up across replicas, and a trickle stays quiet
    interval: 1m
    input_series:
      - {series: 'tooltrail_auth_failures_total{tooltrail_server="wiki", instance="a"}', values: 0+2x30}
      - {series: 'tooltrail_auth_failures_total{tooltrail_server="wiki", instance="b"}', values: 0+1x30}
      - {series: 'tooltrail_auth_failures_total{tooltrail_server="notes", instance="c"}', values: 0+1x30}
    alert_rule_test:
      - alertname: TooltrailFailedLogins
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, tooltrail_server: wiki}
            exp_annotations:
              summary: wiki turned away 30 requests
              description: The auth.failure records give addresses and reasons.

  - name: the Collector's queue and rejections fire, but not another Collector's
    interval: 1m
    input_series:
      - {series: 'otelcol_exporter_queue_size{job="tooltrail-collector", exporter="otlp_http/logs"}', values: 0x9 25x20}
      - {series: 'otelcol_exporter_queue_capacity{job="tooltrail-collector", exporter="otlp_http/logs"}', values: 100x30}
      - {series: 'otelcol_exporter_send_failed_log_records_total{job="tooltrail-collector", exporter="otlp_http/logs"}', values: _x20 7x20}
      - {series: 'otelcol_exporter_send_failed_log_records_total{job="other", exporter="otlp_http/logs"}', values: 0+5x40}
    alert_rule_test:
      - {alertname: TooltrailCollectorQueueFilling, eval_time: 12m}
      - alertname: TooltrailCollectorQueueFilling
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, exporter: otlp_http/logs}
            exp_annotations:
              summary: The Collector's queue for otlp_http/logs is 25% full
              description: Its back end is down or slow.
      - alertname: TooltrailRecordsRejected
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, exporter: otlp_http/logs}
            exp_annotations:
              summary: The log store rejected a batch or more, with 7 records
              description: The trails still have them. The Collector's log gives the reason.
      - {alertname: TooltrailRecordsRejected, eval_time: 35m}

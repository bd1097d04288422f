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

      # The count of a laptop's hooks goes on for good, so there a series that reappears is not taken whole.
      - alert: TooltrailDenialSpike
        expr: |
          sum by (tooltrail_server) (
            last_over_time(tooltrail_calls_total{tooltrail_outcome="denied"}[10m])
            - last_over_time(tooltrail_calls_total{tooltrail_outcome="denied"}[1d] offset 10m)
            or last_over_time(tooltrail_calls_total{tooltrail_outcome="denied", job!="hooks"}[10m])
          ) > 50
        labels: {severity: warning}
        annotations:
          summary: "The policy denied {{ $value }} calls to {{ $labels.tooltrail_server }}"
          description: An agent is probing or stuck, or a rule is too strict. The records name the users and the rules.

      # The next two metrics are times, which processes that share a trail report alike.
      # Each rule fires for an hour after a later time has appeared.
      - alert: TooltrailHistoryPrunedYoung
        expr: |
          time() - (
            max by (host_name) (max_over_time(tooltrail_trail_pruned_to_seconds[1h]) > 0)
            unless
            max by (host_name) (max_over_time(tooltrail_trail_pruned_to_seconds[1h]))
              <= max by (host_name) (max_over_time(tooltrail_trail_pruned_to_seconds[1d] offset 1h))
          ) < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The trail on {{ $labels.host_name }} has pruned records that are only {{ $value | humanizeDuration }} old"
          description: Something is flooding it, or --max-audit-archive-bytes is too small.

      - alert: TooltrailTrailTampered
        expr: |
          (
            max by (host_name, tooltrail_change) (max_over_time(tooltrail_trail_alarm_time_seconds[1h]))
            unless
            max by (host_name, tooltrail_change) (max_over_time(tooltrail_trail_alarm_time_seconds[1h]))
              <= max by (host_name, tooltrail_change) (max_over_time(tooltrail_trail_alarm_time_seconds[1d] offset 1h))
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            The trail on {{ $labels.host_name }}
            {{ if eq $labels.tooltrail_change "lost" }}lacks its newest records after a restart, as after a power loss{{ else }}was found {{ $labels.tooltrail_change }}{{ end }}
          description: A trail.gap record says what is missing. Run tooltrail verify there, and compare the log store's copy.

      - alert: TooltrailSessionsRunningOut
        expr: max by (tooltrail_server, host_name) (tooltrail_sessions_open / tooltrail_sessions_limit) > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tooltrail_server }} is using {{ $value | humanizePercentage }} of its sessions"
          description: Raise --max-sessions, add a replica, or find who holds them in the session.start records.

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
            last_over_time(otelcol_exporter_send_failed_log_records_total{job="tooltrail-collector", exporter!="otlp_http/named"}[10m])
            - last_over_time(otelcol_exporter_send_failed_log_records_total{job="tooltrail-collector", exporter!="otlp_http/named"}[1d] offset 10m)
            or last_over_time(otelcol_exporter_send_failed_log_records_total{job="tooltrail-collector", exporter!="otlp_http/named"}[10m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "The log store rejected a batch or more, with {{ $value }} records"
          description: The trails still have them. The Collector's log gives the reason.

  # A laptop reports only while it is awake, so these go by its last word. None is about silence, which can be a holiday.
  - name: tooltrail-agents
    interval: 1m
    rules:
      # The next two fire for an hour after a finding has arrived, if that is under a week old.
      - alert: TooltrailSeriousFinding
        expr: |
          (
            max by (tooltrail_sender, host_name, tooltrail_client_name, vcs_repository_name, tooltrail_finding) (max_over_time(tooltrail_findings_latest_seconds{tooltrail_finding_severity="high", tooltrail_finding!="unrecorded"}[1h]))
            unless
            max by (tooltrail_sender, host_name, tooltrail_client_name, vcs_repository_name, tooltrail_finding) (max_over_time(tooltrail_findings_latest_seconds{tooltrail_finding_severity="high", tooltrail_finding!="unrecorded"}[1h]))
              <= max by (tooltrail_sender, host_name, tooltrail_client_name, vcs_repository_name, tooltrail_finding) (max_over_time(tooltrail_findings_latest_seconds{tooltrail_finding_severity="high", tooltrail_finding!="unrecorded"}[7d] offset 1h))
          ) - time() + 7 * 86400 > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tooltrail_finding }} on {{ $labels.host_name }}"
          description: The agents dashboard has the record, with its session.

      - alert: TooltrailSessionUnrecorded
        expr: |
          (
            max by (tooltrail_sender, host_name, tooltrail_client_name, vcs_repository_name, tooltrail_finding) (max_over_time(tooltrail_findings_latest_seconds{tooltrail_finding="unrecorded"}[1h]))
            unless
            max by (tooltrail_sender, host_name, tooltrail_client_name, vcs_repository_name, tooltrail_finding) (max_over_time(tooltrail_findings_latest_seconds{tooltrail_finding="unrecorded"}[1h]))
              <= max by (tooltrail_sender, host_name, tooltrail_client_name, vcs_repository_name, tooltrail_finding) (max_over_time(tooltrail_findings_latest_seconds{tooltrail_finding="unrecorded"}[7d] offset 1h))
          ) - time() + 7 * 86400 > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tooltrail_client_name }} ran without its hooks on {{ $labels.host_name }}"
          description: What is known of that session comes from its transcript, which the agent could edit.

      - alert: TooltrailHooksOff
        expr: min by (tooltrail_sender, host_name, tooltrail_client_name) (last_over_time(tooltrail_status_hooks[1d])) < 1
        labels: {severity: warning}
        annotations:
          summary: "The hooks of {{ $labels.tooltrail_client_name }} are off on {{ $labels.host_name }}"
          description: Run tooltrail doctor there.

      - alert: TooltrailTrailBroken
        expr: max by (tooltrail_sender, host_name) (last_over_time(tooltrail_status_failures[1d])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The trail on {{ $labels.host_name }} does not verify"
          description: Run tooltrail verify there, and compare the log store's copy.

      # A laptop that comes back online has a backlog for a moment, so two reports in a row must have one.
      - alert: TooltrailLaptopBacklog
        expr: |
          max by (tooltrail_sender, host_name) (
            min_over_time(tooltrail_status_backlog[90m]) and count_over_time(tooltrail_status_backlog[90m]) > 1
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} records are waiting on {{ $labels.host_name }}"
          description: Its metrics arrive and these do not. tooltrail ship there says why.

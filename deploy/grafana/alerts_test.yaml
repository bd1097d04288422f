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

  - name: a spike of denials fires, and neither a trickle nor a laptop's old total does
    interval: 1m
    input_series:
      - {series: 'tooltrail_calls_total{job="wiki", tooltrail_server="wiki", tooltrail_outcome="denied"}', values: _x19 1000x30}
      - {series: 'tooltrail_calls_total{job="notes", tooltrail_server="notes", tooltrail_outcome="denied"}', values: 0+2x50}
      - {series: 'tooltrail_calls_total{job="notes", tooltrail_server="notes", tooltrail_outcome="ok"}', values: 0+500x50}
      - {series: 'tooltrail_calls_total{job="hooks", tooltrail_server="codex", tooltrail_outcome="denied"}', values: _x19 400x20 470x10}
    alert_rule_test:
      - alertname: TooltrailDenialSpike
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, tooltrail_server: wiki}
            exp_annotations:
              summary: The policy denied 1000 calls to wiki
              description: &denials An agent is probing or stuck, or a rule is too strict. The records name the users and the rules.
      - {alertname: TooltrailDenialSpike, eval_time: 35m}
      - alertname: TooltrailDenialSpike
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, tooltrail_server: codex}
            exp_annotations: {summary: The policy denied 70 calls to codex, description: *denials}

  - name: pruning fires for an hour if the records were young
    interval: 1h
    input_series:
      # The test's clock starts at 0. At hour 200, a prunes up to hour 198 and b up to hour 10.
      - {series: 'tooltrail_trail_pruned_to_seconds{host_name="a", instance="1"}', values: 0x199 712800x10}
      - {series: 'tooltrail_trail_pruned_to_seconds{host_name="a", instance="2"}', values: _x205 712800x4}
      - {series: 'tooltrail_trail_pruned_to_seconds{host_name="b", instance="3"}', values: 0x199 36000x10}
    alert_rule_test:
      - {alertname: TooltrailHistoryPrunedYoung, eval_time: 30m}
      - alertname: TooltrailHistoryPrunedYoung
        eval_time: 200h30m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a}
            exp_annotations:
              summary: The trail on a has pruned records that are only 2h 30m 0s old
              description: Something is flooding it, or --max-audit-archive-bytes is too small.
      - {alertname: TooltrailHistoryPrunedYoung, eval_time: 205h30m}

  - name: each time that a trail is found cut or replaced fires, also from a single sample
    interval: 1m
    input_series:
      - {series: 'tooltrail_trail_alarm_time_seconds{host_name="a", tooltrail_change="replaced"}', values: 0x9 540x110 7200x10}
      - {series: 'tooltrail_trail_alarm_time_seconds{host_name="a", tooltrail_change="shortened"}', values: 0x130}
      - {series: 'tooltrail_trail_alarm_time_seconds{host_name="b", tooltrail_change="lost"}', values: _x20 5}
    alert_rule_test:
      - {alertname: TooltrailTrailTampered, eval_time: 9m}
      - alertname: TooltrailTrailTampered
        eval_time: 25m
        exp_alerts:
          - &replaced
            exp_labels: {severity: critical, host_name: a, tooltrail_change: replaced}
            exp_annotations:
              summary: The trail on a was found replaced
              description: &tampered A trail.gap record says what is missing. Run tooltrail verify there, and compare the log store's copy.
          - exp_labels: {severity: critical, host_name: b, tooltrail_change: lost}
            exp_annotations: {summary: "The trail on b lacks its newest records after a restart, as after a power loss", description: *tampered}
      - {alertname: TooltrailTrailTampered, eval_time: 100m}
      - {alertname: TooltrailTrailTampered, eval_time: 125m, exp_alerts: [*replaced]}

  - name: sessions fire when they stay near their limit
    interval: 1m
    input_series:
      - {series: 'tooltrail_sessions_open{tooltrail_server="notes", host_name="a"}', values: 4 4 32 4 4 28x5}
      - {series: 'tooltrail_sessions_limit{tooltrail_server="notes", host_name="a"}', values: 32x10}
    alert_rule_test:
      - {alertname: TooltrailSessionsRunningOut, eval_time: 2m}
      - alertname: TooltrailSessionsRunningOut
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, tooltrail_server: notes, host_name: a}
            exp_annotations:
              summary: notes is using 87.5% of its sessions
              description: Raise --max-sessions, add a replica, or find who holds them in the session.start records.

  - name: a serious finding fires once, also if it is reported again after a sleep
    interval: 1h
    input_series:
      - {series: 'tooltrail_findings_latest_seconds{host_name="a", tooltrail_finding="force-push", tooltrail_finding_severity="high"}', values: _ 3000 _ _ 3000}
      - {series: 'tooltrail_findings_latest_seconds{host_name="a", tooltrail_finding="privileges", tooltrail_finding_severity="low"}', values: _ 3000}
    alert_rule_test:
      - {alertname: TooltrailSeriousFinding, eval_time: 50m}
      - alertname: TooltrailSeriousFinding
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, host_name: a, tooltrail_finding: force-push}
            exp_annotations:
              summary: force-push on a
              description: The agents dashboard has the record, with its session.
      - {alertname: TooltrailSeriousFinding, eval_time: 250m}

  - name: each further unrecorded session fires again
    interval: 1h
    input_series:
      - {series: 'tooltrail_findings_latest_seconds{host_name="a", tooltrail_client_name="codex", tooltrail_finding="unrecorded"}', values: 1 1 1 9000 9000 9000}
    alert_rule_test:
      - {alertname: TooltrailSessionUnrecorded, eval_time: 130m}
      - alertname: TooltrailSessionUnrecorded
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, tooltrail_client_name: codex, tooltrail_finding: unrecorded}
            exp_annotations:
              summary: codex ran without its hooks on a
              description: What is known of that session comes from its transcript, which the agent could edit.
      - {alertname: TooltrailSessionUnrecorded, eval_time: 310m}

  - name: hooks that are off fire until the laptop says otherwise
    interval: 1h
    input_series:
      - {series: 'tooltrail_status_hooks{host_name="a", tooltrail_client_name="codex"}', values: 1 0 _ _ 1}
    alert_rule_test:
      - {alertname: TooltrailHooksOff, eval_time: 30m}
      - alertname: TooltrailHooksOff
        eval_time: 200m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, tooltrail_client_name: codex}
            exp_annotations:
              summary: The hooks of codex are off on a
              description: Run tooltrail doctor there.
      - {alertname: TooltrailHooksOff, eval_time: 250m}

  - name: a broken trail fires until its failures are accepted
    interval: 1h
    input_series:
      - {series: 'tooltrail_status_failures{host_name="a"}', values: 0 2 _ 0}
    alert_rule_test:
      - {alertname: TooltrailTrailBroken, eval_time: 30m}
      - alertname: TooltrailTrailBroken
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: critical, host_name: a}
            exp_annotations:
              summary: The trail on a does not verify
              description: Run tooltrail verify there, and compare the log store's copy.
      - {alertname: TooltrailTrailBroken, eval_time: 190m}

  - name: a backlog fires when it is reported twice
    interval: 1h
    input_series:
      - {series: 'tooltrail_status_backlog{host_name="a"}', values: 40 40 0}
    alert_rule_test:
      - {alertname: TooltrailLaptopBacklog, eval_time: 30m}
      - alertname: TooltrailLaptopBacklog
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a}
            exp_annotations:
              summary: 40 records are waiting on a
              description: Its metrics arrive and these do not. tooltrail ship there says why.
      - {alertname: TooltrailLaptopBacklog, eval_time: 130m}

# Made from deploy/helm/templates: see docs/operating/deployment.md before changing it for everyone.
# The Collector's configuration, for Kubernetes and for Compose.
#
# tooltrail moves on once the Collector accepts a batch, so a batch is accepted
# only when it is on disk. Do not add the batch processor: it accepts into memory.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317", auth: {authenticator: bearertokenauth/servers}}
      http: {endpoint: "0.0.0.0:4318", auth: {authenticator: bearertokenauth/servers}}

processors:
  memory_limiter: {check_interval: 1s, limit_percentage: 80, spike_limit_percentage: 20}

exporters:
  otlp_http/traces:
    endpoint: ${env:TRACES_URL}
    retry_on_failure: &forever {max_elapsed_time: 0s}
    # A full queue refuses more, and the backlog then waits in each trail.
    sending_queue: &on-disk
      storage: file_storage
      sizer: bytes
      queue_size: 500000000
      num_consumers: 1 # Loki and Prometheus reject what is too far out of order
  otlp_http/logs:
    endpoint: ${env:LOGS_URL}
    retry_on_failure: *forever
    sending_queue: *on-disk
  otlp_http/metrics:
    endpoint: ${env:METRICS_URL}
    retry_on_failure: *forever
    sending_queue: *on-disk

extensions:
  health_check: {endpoint: "0.0.0.0:13133"}
  bearertokenauth/servers: {filename: /run/secrets/collector/token}
  file_storage:
    directory: /var/lib/collector/queue
    create_directory: true
    fsync: true

service:
  extensions: [health_check, file_storage, bearertokenauth/servers]
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http/traces]}
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http/logs]}
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http/metrics]}
  telemetry:
    # The queues' own metrics, under a name by which the alerts tell this Collector from others.
    resource:
      attributes:
        - {name: service.name, value: tooltrail-collector}
    metrics:
      readers:
        - periodic:
            interval: 15000
            exporter:
              otlp:
                protocol: http/protobuf
                endpoint: ${env:METRICS_URL}/v1/metrics

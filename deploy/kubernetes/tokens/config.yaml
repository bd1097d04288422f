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
  otlp/laptops:
    protocols:
      http: {endpoint: "0.0.0.0:4319", auth: {authenticator: bearertokenauth/laptops}, include_metadata: true}
  otlp/named:
    protocols:
      http: {endpoint: "127.0.0.1:4320", max_request_body_size: 100000000}

processors:
  memory_limiter: {check_interval: 1s, limit_percentage: 80, spike_limit_percentage: 20}
  # A laptop's token starts with its person's name, which becomes tooltrail.sender. Nothing that is sent can set that.
  resource/sender:
    attributes:
      - &unclaimed {action: delete, pattern: "(?i)^tooltrail[^a-z0-9]+(sender|token)$"}
      - {action: insert, key: tooltrail_token, from_context: metadata.authorization}
      - {action: extract, key: tooltrail_token, pattern: "^Bearer (?P<tooltrail_sender>[^:; ]+):"}
      - {action: insert, key: tooltrail.sender, from_attribute: tooltrail_sender}
      - {action: delete, pattern: ^tooltrail_(sender|token)$}
  attributes/sender:
    actions: [*unclaimed]

exporters:
  # A queue on disk keeps the headers of a request too. So what laptops send goes once more through
  # the Collector's own loopback, without their tokens. The laptop waits for that, and retries by itself.
  otlp_http/named:
    endpoint: http://127.0.0.1:4320
    compression: none
    retry_on_failure: {enabled: false}
    sending_queue: {enabled: false}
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
  bearertokenauth/laptops: {filename: /run/secrets/laptops/tokens} # read again when it changes
  file_storage:
    directory: /var/lib/collector/queue
    create_directory: true
    fsync: true

service:
  extensions: [health_check, file_storage, bearertokenauth/laptops, bearertokenauth/servers]
  pipelines:
    traces/senders: {receivers: [otlp/laptops], processors: [memory_limiter, resource/sender, attributes/sender], exporters: [otlp_http/named]}
    traces/laptops: {receivers: [otlp/named], exporters: [otlp_http/traces]}
    traces: {receivers: [otlp], processors: [memory_limiter, resource/sender, attributes/sender], exporters: [otlp_http/traces]}
    logs/senders: {receivers: [otlp/laptops], processors: [memory_limiter, resource/sender, attributes/sender], exporters: [otlp_http/named]}
    logs/laptops: {receivers: [otlp/named], exporters: [otlp_http/logs]}
    logs: {receivers: [otlp], processors: [memory_limiter, resource/sender, attributes/sender], exporters: [otlp_http/logs]}
    metrics/senders: {receivers: [otlp/laptops], processors: [memory_limiter, resource/sender, attributes/sender], exporters: [otlp_http/named]}
    metrics/laptops: {receivers: [otlp/named], exporters: [otlp_http/metrics]}
    metrics: {receivers: [otlp], processors: [memory_limiter, resource/sender, attributes/sender], exporters: [otlp_http/metrics]}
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

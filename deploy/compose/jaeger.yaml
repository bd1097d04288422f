receivers:
  otlp:
    protocols:
      http: {endpoint: "0.0.0.0:4318"}

exporters:
  jaeger_storage_exporter: {trace_storage: disk}

extensions:
  jaeger_storage:
    backends:
      disk:
        badger:
          ephemeral: false
          directories: {keys: /tmp/keys, values: /tmp/values}
          ttl: {spans: 360h} # 15 days, as Prometheus and Loki keep theirs
  jaeger_query:
    storage: {traces: disk}
    http: {endpoint: "0.0.0.0:16686"}
    grpc: {endpoint: "127.0.0.1:16685"}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}
  telemetry:
    metrics: {level: none}

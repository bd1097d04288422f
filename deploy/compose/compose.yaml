# tooltrail and everything that stores and shows its calls, on one machine.
# docs/operating/deployment.md has the steps. Every port is published on loopback only.
name: tooltrail

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  tooltrail:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/image/Dockerfile}
    image: tooltrail:local
    pull_policy: build
    # The audit tools, or your own server: TOOLTRAIL_ARGS="wrap --url https://wiki.example/mcp"
    command: ${TOOLTRAIL_ARGS:-serve}
    environment:
      TOOLTRAIL_TOKEN: ${TOOLTRAIL_TOKEN:?put a token in .env, as docs/operating/deployment.md shows}
      TOOLTRAIL_LISTEN: ":8080"
      TOOLTRAIL_ALLOWED_HOST: tooltrail
      TOOLTRAIL_FILE: full
      TOOLTRAIL_OTLP_ENDPOINT: http://collector:4318
      TOOLTRAIL_TRACE_URL: http://localhost:16686/trace/{trace_id}
      OTEL_METRIC_EXPORT_INTERVAL: "15000"
      OTEL_GO_X_PER_SERIES_START_TIMESTAMPS: "true" # so that a tool's first calls count in a rate
    read_only: true
    volumes: ["trail:/var/lib/tooltrail"]
    ports: ["127.0.0.1:8080:8080"]
    stop_grace_period: 30s
    depends_on: [collector]

  collector:
    <<: *confined
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config=/etc/collector/config.yaml]
    # Its image has no folder for the queue, so the new volume belongs to root.
    user: "0"
    environment:
      TRACES_URL: http://jaeger:4318
      METRICS_URL: http://prometheus:9090/api/v1/otlp
      LOGS_URL: http://loki:3100/otlp
    read_only: true
    mem_limit: 512m
    volumes:
      - ./collector.yaml:/etc/collector/config.yaml:ro
      - queue:/var/lib/collector
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on: [jaeger, prometheus, loki]

  jaeger:
    <<: *confined
    image: jaegertracing/jaeger:2.12.0
    command: [--config=/etc/jaeger/config.yaml]
    environment:
      OTEL_TRACES_SAMPLER: always_off # no traces of Jaeger itself
    volumes:
      - ./jaeger.yaml:/etc/jaeger/config.yaml:ro
      - traces:/tmp # the one folder in its image that it can write
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.16.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --web.enable-otlp-receiver
      - --enable-feature=created-timestamp-zero-ingestion,exemplar-storage
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../grafana/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - metrics:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  loki:
    <<: *confined
    image: grafana/loki:3.7.11
    command: [-config.file=/etc/loki/config.yaml]
    volumes:
      - ./loki.yaml:/etc/loki/config.yaml:ro
      - records:/loki

  grafana:
    <<: *confined
    image: grafana/grafana:12.4.15
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a password in .env, as docs/operating/deployment.md shows}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/calls.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/tooltrail.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/tooltrail.yaml:ro
      - ../grafana:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

volumes:
  trail:
  queue:
  traces:
  metrics:
  records:
  grafana:

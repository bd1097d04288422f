{{/* A signal's headers, whose values the Collector has from variables. */}}
{{- define "tooltrail.collector.headers" }}
    {{- with last . }}
    headers:
      {{- range $i, $header := . }}
      {{ quote $header.name }}: ${env:{{ first $ }}_HEADER_{{ $i }}}
      {{- end }}
    {{- end }}
{{- end }}

{{- define "tooltrail.collector.config" -}}
# The Collector's configuration, for Kubernetes and for Compose.
#
# tooltrail moves on once the Collector accepts a batch, so a batch is accepted
# only when it is on disk. Do not add the batch processor: it accepts into memory.
receivers:
  otlp:
    protocols:
      {{- $auth := ternary ", auth: {authenticator: bearertokenauth/servers}" "" .Values.collector.authenticate }}
      grpc: {endpoint: "0.0.0.0:4317"{{ $auth }}}
      http: {endpoint: "0.0.0.0:4318"{{ $auth }}}
  {{- if .Values.collector.laptops.secret }}
  otlp/laptops:
    protocols:
      http: {endpoint: "0.0.0.0:4319", auth: {authenticator: bearertokenauth/laptops}, include_metadata: true}
  otlp/named:
    protocols:
      http: {endpoint: "127.0.0.1:4320", max_request_body_size: 100000000}
  {{- end }}

processors:
  memory_limiter: {check_interval: 1s, limit_percentage: 80, spike_limit_percentage: 20}
  {{- if .Values.collector.laptops.secret }}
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
  {{- end }}

exporters:
  {{- if .Values.collector.laptops.secret }}
  # A queue on disk keeps the headers of a request too. So what laptops send goes once more through
  # the Collector's own loopback, without their tokens. The laptop waits for that, and retries by itself.
  otlp_http/named:
    endpoint: http://127.0.0.1:4320
    compression: none
    retry_on_failure: {enabled: false}
    sending_queue: {enabled: false}
  {{- end }}
  otlp_http/traces:
    endpoint: ${env:TRACES_URL}
    {{- include "tooltrail.collector.headers" (list "TRACES" .Values.collector.headers.traces) }}
    retry_on_failure: &forever {max_elapsed_time: 0s}
    # A full queue refuses more, and the backlog then waits in each trail.
    sending_queue: &on-disk
      storage: file_storage
      sizer: bytes
      queue_size: 500000000
      num_consumers: 1 # Loki and Prometheus reject what is too far out of order
  otlp_http/logs:
    endpoint: ${env:LOGS_URL}
    {{- include "tooltrail.collector.headers" (list "LOGS" .Values.collector.headers.logs) }}
    retry_on_failure: *forever
    sending_queue: *on-disk
  otlp_http/metrics:
    endpoint: ${env:METRICS_URL}
    {{- include "tooltrail.collector.headers" (list "METRICS" .Values.collector.headers.metrics) }}
    retry_on_failure: *forever
    sending_queue: *on-disk

extensions:
  health_check: {endpoint: "0.0.0.0:13133"}
  {{- if .Values.collector.authenticate }}
  bearertokenauth/servers: {filename: /run/secrets/collector/token}
  {{- end }}
  {{- if .Values.collector.laptops.secret }}
  bearertokenauth/laptops: {filename: /run/secrets/laptops/tokens} # read again when it changes
  {{- end }}
  file_storage:
    directory: /var/lib/collector/queue
    create_directory: true
    fsync: true

service:
  extensions: [health_check, file_storage{{ if .Values.collector.laptops.secret }}, bearertokenauth/laptops{{ end }}{{ if .Values.collector.authenticate }}, bearertokenauth/servers{{ end }}]
  {{- $laptops := .Values.collector.laptops.secret }}
  pipelines:
    {{- range list "traces" "logs" "metrics" }}
    {{- if $laptops }}
    {{ . }}/senders: {receivers: [otlp/laptops], processors: [memory_limiter, resource/sender, attributes/sender], exporters: [otlp_http/named]}
    {{ . }}/laptops: {receivers: [otlp/named], exporters: [otlp_http/{{ . }}]}
    {{- end }}
    {{ . }}: {receivers: [otlp], processors: [memory_limiter{{ if $laptops }}, resource/sender, attributes/sender{{ end }}], exporters: [otlp_http/{{ . }}]}
    {{- end }}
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
                {{- with .Values.collector.headers.metrics }}
                headers:
                  {{- range $i, $header := . }}
                  - {name: {{ quote $header.name }}, value: "${env:METRICS_HEADER_{{ $i }}}"}
                  {{- end }}
                {{- end }}
{{- end }}

{{- define "tooltrail.collector.statefulSet" -}}
{{- $pod := include "tooltrail.pod" (dict "Values" .Values "own" .Values.collector.pod) | fromYaml -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: collector
  labels: {app.kubernetes.io/name: collector}
spec:
  serviceName: collector
  replicas: {{ .Values.collector.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: collector{{ range $name, $value := $pod.labels }}, {{ quote $name }}: {{ quote $value }}{{ end }}}
      {{- if not .plain }}
      annotations:
        {{- with $pod.annotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        checksum/config: {{ print (include "tooltrail.collector.config" .) (pick .Values.collector "tracesURL" "metricsURL" "logsURL") | sha256sum | quote }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- include "tooltrail.pullSecrets" . }}
      {{- include "tooltrail.scheduling" $pod }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: {{ quote .Values.collector.image }}
          args: [--config=/etc/collector/config.yaml]
          envFrom:
            - configMapRef: {name: back-ends}
          env:
            - {name: GOMEMLIMIT, value: {{ div (mul (include "tooltrail.bytes" (toString .Values.collector.resources.limits.memory)) 6) 10485760 }}MiB}
            {{- range $signal, $headers := .Values.collector.headers }}
            {{- range $i, $header := $headers }}
            - name: {{ upper $signal }}_HEADER_{{ $i }}
              valueFrom: {secretKeyRef: {name: {{ quote $header.secret }}, key: {{ quote $header.key }}}}
            {{- end }}
            {{- end }}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: health, containerPort: 13133}
            {{- if .Values.collector.laptops.secret }}
            - {name: laptops, containerPort: 4319}
            {{- end }}
          livenessProbe:
            httpGet: {path: /, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /, port: health}
            periodSeconds: 5
          resources:
            {{- toYaml .Values.collector.resources | nindent 12 }}
          {{- include "tooltrail.confined" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/collector, readOnly: true}
            - {name: queue, mountPath: /var/lib/collector}
            {{- if .Values.collector.laptops.secret }}
            - {name: laptop-tokens, mountPath: /run/secrets/laptops, readOnly: true}
            {{- end }}
            {{- if .Values.collector.authenticate }}
            - {name: collector-token, mountPath: /run/secrets/collector, readOnly: true}
            {{- end }}
            {{- with $pod.volumeMounts }}
            {{- include "tooltrail.items" . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: collector}
        {{- if .Values.collector.laptops.secret }}
        - name: laptop-tokens
          secret: {secretName: {{ quote .Values.collector.laptops.secret }}, defaultMode: 288} # 0440
        {{- end }}
        {{- if .Values.collector.authenticate }}
        - name: collector-token
          secret: {secretName: {{ include "tooltrail.collectorSecret" . | quote }}, defaultMode: 288}
        {{- end }}
        {{- with $pod.volumes }}
        {{- include "tooltrail.items" . | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: queue
      spec:
        accessModes: [ReadWriteOnce]
        {{- include "tooltrail.storageClass" . }}
        resources:
          requests: {storage: {{ .Values.collector.storage }}}
{{- end }}

{{- define "tooltrail.collector.service" -}}
apiVersion: v1
kind: Service
metadata:
  name: collector
  labels: {app.kubernetes.io/name: collector}
spec:
  selector: {app.kubernetes.io/name: collector}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    {{- if .Values.collector.laptops.secret }}
    - {name: laptops, port: 4319, targetPort: laptops}
    {{- end }}
{{- end }}

{{- define "tooltrail.collector.networkPolicy" -}}
# Only audited servers' pods may send to the Collector's ports for servers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: collector
  labels: {app.kubernetes.io/name: collector}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: collector}
  policyTypes: [Ingress]
  ingress:
    - from:
        # An expression, since kustomize would add the Collector's own label to matchLabels.
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [mcp-server]}
      ports:
        - {port: otlp-grpc}
        - {port: otlp-http}
    {{- if .Values.collector.laptops.secret }}
    - ports: # from anywhere, since it always asks for a token
        - {port: laptops}
    {{- end }}
{{- end }}

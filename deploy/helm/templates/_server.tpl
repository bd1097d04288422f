{{- define "tooltrail.server.statefulSet" -}}
{{- $server := .server }}
{{- $stdio := $server.command }}
{{- $sidecar := and $server.url $server.image }}
{{- $pod := include "tooltrail.pod" (dict "Values" .Values "own" $server.pod) | fromYaml }}
{{- $tokens := not .Values.authentication.oidc.issuer -}}
# A StatefulSet, so that a replaced pod finds its trail and ships what is left in it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "tooltrail.name" . }}
  {{- if not .plain }}
  labels: {{ include "tooltrail.labels" . }}
  {{- end }}
spec:
  serviceName: {{ include "tooltrail.name" . }}
  replicas: {{ dig "replicas" 1 $server }}
  podManagementPolicy: Parallel
  {{- if not .plain }}
  selector:
    matchLabels: {{ include "tooltrail.labels" . }}
  {{- end }}
  template:
    {{- if not .plain }}
    metadata:
      labels: {{ merge (include "tooltrail.labels" . | fromYaml) ($pod.labels | default dict) | toJson }}
      annotations:
        {{- with $pod.annotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        checksum/settings: {{ include "tooltrail.settings" . | sha256sum | quote }}
    {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- include "tooltrail.pullSecrets" . }}
      {{- include "tooltrail.scheduling" $pod }}
      {{- if $stdio }}
      shareProcessNamespace: true # the pod's first process then reaps what servers leave behind
      {{- end }}
      # 5 s to leave the Service and 20 s for calls in flight; the rest is for shipping and for the server.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each start would open the trail's files to the group
        seccompProfile: {type: RuntimeDefault}
      {{- if $stdio }}
      initContainers:
        {{- include "tooltrail.server.copySelf" . | nindent 8 }}
      {{- else if $sidecar }}
      initContainers:
        {{- include "tooltrail.server.sidecar" . | nindent 8 }}
      {{- end }}
      containers:
        {{- include "tooltrail.server.container" . | nindent 8 }}
      volumes:
        - name: config
          configMap: {name: {{ include "tooltrail.name" . }}}
        {{- if $tokens }}
        - name: tokens
          secret: {secretName: {{ $server.tokenSecret | default .Values.authentication.secret | quote }}, defaultMode: 288} # 0440
        {{- end }}
        {{- if .Values.collector.authenticate }}
        - name: collector-token
          secret: {secretName: {{ include "tooltrail.collectorSecret" . | quote }}, defaultMode: 288}
        {{- end }}
        - name: scratch # the server's /tmp
          emptyDir: {sizeLimit: 256Mi}
        {{- if $stdio }}
        - name: binary
          emptyDir: {sizeLimit: 128Mi}
        {{- end }}
        {{- with $pod.volumes }}
        {{- include "tooltrail.items" . | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: trail
      spec:
        accessModes: [ReadWriteOnce]
        {{- include "tooltrail.storageClass" . }}
        resources:
          requests: {storage: {{ $server.storage | default .Values.storage }}} # the default budgets come to 632 MB
{{- end }}

{{- define "tooltrail.server.container" -}}
{{- $server := .server }}
{{- $stdio := $server.command }}
{{- $pod := include "tooltrail.pod" (dict "Values" .Values "own" $server.pod) | fromYaml }}
{{- $settings := include "tooltrail.settings" . | fromYaml }}
{{- /* The server's own variables and resources are this container's, unless it has another. */}}
{{- $own := ternary dict $server (not (empty (and $server.url $server.image))) -}}
- name: tooltrail
  {{- if $stdio }}
  image: {{ quote $server.image }}
  # Each session is a process of the server, and all must fit in the memory limit.
  command: [/opt/tooltrail/tooltrail, wrap{{ range $key, $value := dict "max-sessions" 32 "session-idle" "10m" }}{{ if not (hasKey $settings $key) }}, --{{ $key }}={{ $value }}{{ end }}{{ end }}, --]
  args: {{ toJson $server.command }}
  {{- else }}
  image: {{ quote .Values.image }}
  {{- with $server.url }}
  args: [wrap, --url, {{ quote . }}]
  {{- end }}
  {{- end }}
  env:
    - name: POD_NAME
      valueFrom: {fieldRef: {fieldPath: metadata.name}}
    - name: POD_NAMESPACE
      valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
    - name: POD_UID
      valueFrom: {fieldRef: {fieldPath: metadata.uid}}
    - name: NODE_NAME
      valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
    - name: TOOLTRAIL_NAME
      valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/name']"}}
    - {name: TOOLTRAIL_LISTEN, value: ":8080"}
    {{- if not (hasKey $settings "allowed-host") }}
    - name: TOOLTRAIL_ALLOWED_HOST # the Service's names
      value: $(TOOLTRAIL_NAME)-mcp,$(TOOLTRAIL_NAME)-mcp.$(POD_NAMESPACE),$(TOOLTRAIL_NAME)-mcp.$(POD_NAMESPACE).svc,$(TOOLTRAIL_NAME)-mcp.$(POD_NAMESPACE).svc.cluster.local
    {{- end }}
    - {name: TOOLTRAIL_CONFIG, value: /etc/tooltrail/config.yaml}
    - {name: TOOLTRAIL_POLICY, value: /etc/tooltrail/policy.yaml}
    {{- if not (hasKey $settings "file") }}
    - {name: TOOLTRAIL_FILE, value: full}
    {{- end }}
    - {name: TOOLTRAIL_DIR, value: /var/lib/tooltrail/trail}
    {{- if not (hasKey $settings "max-message-bytes") }}
    - {name: TOOLTRAIL_MAX_MESSAGE_BYTES, value: 16MB} # messages are held whole, within the memory limit
    {{- end }}
    {{- if not (hasKey $settings "otlp") }}
    - {name: TOOLTRAIL_OTLP, value: {{ .Values.collector.level }}}
    {{- end }}
    {{- if not (hasKey $settings "otlp-endpoint") }}
    - {name: TOOLTRAIL_OTLP_ENDPOINT, value: {{ .Values.collector.endpoint | default "http://collector:4318" | quote }}}
    {{- end }}
    {{- /* The token is for the chart's collector, and no other. */}}
    {{- if and .Values.collector.authenticate (not (hasKey $settings "otlp-header")) (not (hasKey $settings "otlp-endpoint")) }}
    - {name: TOOLTRAIL_OTLP_HEADER, value: "Authorization: Bearer {file:/run/secrets/collector/token}"}
    {{- end }}
    - name: OTEL_RESOURCE_ATTRIBUTES
      value: k8s.namespace.name=$(POD_NAMESPACE),k8s.pod.name=$(POD_NAME),k8s.pod.uid=$(POD_UID),k8s.node.name=$(NODE_NAME)
    - {name: OTEL_METRIC_EXPORT_INTERVAL, value: "15000"}
    # Lets Prometheus count a tool's first calls in a rate, however old the pod is.
    - {name: OTEL_GO_X_PER_SERIES_START_TIMESTAMPS, value: "true"}
    {{- if $stdio }}
    - {name: HOME, value: /tmp}
    {{- end }}
    {{- range $own.env }}
    - {{ toJson . }}
    {{- end }}
  {{- with $own.envFrom }}
  envFrom: {{ toJson . }}
  {{- end }}
  ports:
    - {name: mcp, containerPort: 8080}
  livenessProbe:
    httpGet: {path: /healthz, port: mcp}
    timeoutSeconds: 5
    failureThreshold: 6
  readinessProbe: # fails while calls cannot be recorded
    httpGet: {path: /readyz, port: mcp}
    periodSeconds: 5
    timeoutSeconds: 3
  lifecycle:
    preStop: {sleep: {seconds: 5}}
  resources:
    {{- if $own.resources }}
    {{- toYaml $own.resources | nindent 4 }}
    {{- else if $stdio }}
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: "2", memory: 2Gi}
    {{- else }}
    requests: {cpu: 50m, memory: 64Mi}
    limits: {cpu: "1", memory: 512Mi}
    {{- end }}
  {{- include "tooltrail.confined" . | nindent 2 }}
  volumeMounts:
    - {name: trail, mountPath: /var/lib/tooltrail}
    - {name: config, mountPath: /etc/tooltrail, readOnly: true}
    {{- if not .Values.authentication.oidc.issuer }}
    - {name: tokens, mountPath: /run/secrets/tooltrail, readOnly: true}
    {{- end }}
    {{- if .Values.collector.authenticate }}
    - {name: collector-token, mountPath: /run/secrets/collector, readOnly: true}
    {{- end }}
    {{- if $stdio }}
    - {name: binary, mountPath: /opt/tooltrail, readOnly: true}
    - {name: scratch, mountPath: /tmp}
    {{- end }}
    {{- with $pod.volumeMounts }}
    {{- include "tooltrail.items" . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "tooltrail.server.copySelf" -}}
- name: copy-tooltrail
  image: {{ quote .Values.image }}
  args: [copy-self, /opt/tooltrail/tooltrail]
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {cpu: "1", memory: 128Mi}
  {{- include "tooltrail.confined" . | nindent 2 }}
  volumeMounts:
    - {name: binary, mountPath: /opt/tooltrail}
{{- end }}

{{- define "tooltrail.server.sidecar" -}}
# With restartPolicy Always it starts before tooltrail and stops after it,
# so that calls in flight can finish.
- name: server
  image: {{ quote .server.image }}
  restartPolicy: Always
  {{- range $key, $value := pick .server "args" "env" "envFrom" }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  resources:
    {{- with .server.resources }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    requests: {cpu: 100m, memory: 128Mi}
    limits: {cpu: "1", memory: 512Mi}
    {{- end }}
  {{- include "tooltrail.confined" . | nindent 2 }}
  volumeMounts:
    - {name: scratch, mountPath: /tmp}
    {{- $pod := include "tooltrail.pod" (dict "Values" .Values "own" .server.pod) | fromYaml }}
    {{- with $pod.volumeMounts }}
    {{- include "tooltrail.items" . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "tooltrail.server.service" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tooltrail.name" . }}
  {{- if not .plain }}
  labels: {{ include "tooltrail.labels" . }}
  {{- end }}
spec:
  {{- if not .plain }}
  selector: {{ include "tooltrail.labels" . }}
  {{- end }}
  # A session lives in the pod that began it.
  sessionAffinity: ClientIP
  ports:
    - {name: mcp, port: 8080, targetPort: mcp}
{{- end }}

{{- define "tooltrail.server.networkPolicy" -}}
# Only tooltrail's port can be reached, so no caller gets around it to the server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tooltrail.name" . }}
  {{- if not .plain }}
  labels: {{ include "tooltrail.labels" . }}
  {{- end }}
spec:
  podSelector:
    matchLabels: {{ if .plain }}{app.kubernetes.io/component: mcp-server}{{ else }}{{ include "tooltrail.labels" . }}{{ end }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {mcp-client: "true"}
      ports:
        - {port: mcp}
{{- end }}

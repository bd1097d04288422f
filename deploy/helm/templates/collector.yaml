{{- $collector := .Values.collector }}
{{- $context := dict "Values" .Values }}
{{- if $collector.endpoint }}
{{- if and $collector.authenticate (not $collector.secret) }}
{{- fail "with collector.endpoint, name its token's Secret in collector.secret, or set collector.authenticate to false" }}
{{- else if or $collector.laptops.secret $collector.laptops.host }}
{{- fail "collector.laptops leads to the chart's Collector, and with collector.endpoint there is none" }}
{{- end }}
{{- else }}
{{- include "tooltrail.keepsItsClaim" (dict "namespace" .Release.Namespace "name" "collector" "size" $collector.storage "class" .Values.storageClass) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: collector
  labels: {app.kubernetes.io/name: collector}
data:
  config.yaml: |
    {{- include "tooltrail.collector.config" $context | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: back-ends
  labels: {app.kubernetes.io/name: collector}
data:
  TRACES_URL: {{ quote $collector.tracesURL }}
  METRICS_URL: {{ quote $collector.metricsURL }}
  LOGS_URL: {{ quote $collector.logsURL }}
---
{{ include "tooltrail.collector.statefulSet" $context }}
---
{{ include "tooltrail.collector.service" $context }}
---
{{ include "tooltrail.collector.networkPolicy" $context }}
{{- if and $collector.authenticate (not $collector.secret) }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace "collector-token" }}
---
# An upgrade keeps the token. Were it to change, both ends would read it again and nothing be lost.
apiVersion: v1
kind: Secret
metadata:
  name: collector-token
  labels: {app.kubernetes.io/name: collector}
data:
  token: {{ dig "data" "token" (randAlphaNum 48 | b64enc) $installed | quote }}
{{- end }}
{{- with $collector.laptops.host }}
{{- $_ := required "collector.laptops.host needs the tokens in collector.laptops.secret" $collector.laptops.secret }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: collector
  labels: {app.kubernetes.io/name: collector}
  annotations: {{ toJson $collector.laptops.annotations }}
spec:
  {{- with $collector.laptops.ingressClass }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote . }}]
      secretName: {{ required "collector.laptops.host needs a tlsSecret, or tokens would travel in clear" $collector.laptops.tlsSecret | quote }}
  rules:
    - host: {{ quote . }}
      http:
        paths:
          - path: /v1
            pathType: Prefix
            backend:
              service: {name: collector, port: {name: laptops}}
{{- end }}
{{- end }}

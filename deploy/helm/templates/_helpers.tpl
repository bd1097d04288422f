{{/*
The templates of a server and of the Collector take a dict with the chart's "Values".
A server's also take the "server" and its "namespace". With "plain" set they leave out what kustomize
adds, and are then the files of deploy/kubernetes.
*/}}

{{- define "tooltrail.labels" -}}
{app.kubernetes.io/component: mcp-server, app.kubernetes.io/name: {{ .server.name | quote }}}
{{- end }}

{{- define "tooltrail.name" -}}
{{ if not .plain }}{{ .server.name }}-{{ end }}mcp
{{- end }}

{{- define "tooltrail.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "tooltrail.pullSecrets" }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
{{- end }}

{{- define "tooltrail.storageClass" }}
        {{- with .Values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}

{{- define "tooltrail.collectorSecret" -}}
{{ .Values.collector.secret | default "collector-token" }}
{{- end }}

{{/*
Where a pod runs and as whom, from .Values.pod and then .own, which is a server's or the Collector's.
Each key of .own takes the place of the chart's.
*/}}
{{- define "tooltrail.pod" }}
{{- $pod := deepCopy .Values.pod }}
{{- range $key, $value := .own }}{{ $_ := set $pod $key $value }}{{ end }}
{{- toYaml $pod }}
{{- end }}

{{- define "tooltrail.scheduling" }}
      {{- range $key, $value := omit . "annotations" "labels" "volumes" "volumeMounts" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
{{- end }}

{{/* A list's items, to go on from those of a block. */}}
{{- define "tooltrail.items" }}
{{- range $i, $item := . }}{{ if $i }}{{ "\n" }}{{ end }}- {{ toJson $item }}{{ end }}
{{- end }}

{{/* Kubernetes refuses any change to a StatefulSet's claims, in words that name no cause. */}}
{{- define "tooltrail.keepsItsClaim" }}
{{- range dig "spec" "volumeClaimTemplates" list (lookup "apps/v1" "StatefulSet" .namespace .name) }}
{{- $size := .spec.resources.requests.storage }}
{{- if ne (.spec.storageClassName | default "") $.class }}
{{- fail (printf "%s has volumes of the class %q, which cannot change. Ship its trails, delete the StatefulSet and its PersistentVolumeClaims, and upgrade again" $.name (.spec.storageClassName | default "")) }}
{{- else if ne (include "tooltrail.bytes" $size) (include "tooltrail.bytes" $.size) }}
{{- fail (printf "%[1]s has volumes of %[3]s, and a StatefulSet cannot resize them. For each of its pods, run\n  kubectl -n %[2]s patch pvc %[5]s-%[1]s-0 -p '{\"spec\":{\"resources\":{\"requests\":{\"storage\":\"%[4]s\"}}}}'\nwith the pod's number in place of 0. A volume can only grow. Then run this, which leaves the pods running, and upgrade again:\n  kubectl -n %[2]s delete statefulset %[1]s --cascade=orphan" $.name $.namespace $size $.size .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Kubernetes gives 1024Mi back as 1Gi. */}}
{{- define "tooltrail.bytes" }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (regexFind "^[0-9.]+" .) (get $units (regexFind "[a-zA-Z]*$" .)) | int64 }}
{{- end }}

{{/*
A server's config file, less its tokens, which are the only part that is reloaded.
Its pod has no variable or flag for a key that is here, so that each takes effect.
*/}}
{{- define "tooltrail.settings" }}
{{- $settings := dict }}
{{- $auth := .Values.authentication }}
{{- if $auth.oidc.issuer }}
{{- $audience := required "authentication.oidc needs an audience" $auth.oidc.audience }}
{{- $settings = dict "auth" "oidc" "oidc-issuer" $auth.oidc.issuer "oidc-audience" $audience "oidc-user-claim" $auth.oidc.userClaim }}
{{- with $auth.auditors }}{{ $_ := set $settings "auditor-user" . }}{{ end }}
{{- end }}
{{- $settings = mergeOverwrite $settings (deepCopy .Values.settings) (deepCopy (.server.settings | default dict)) }}
{{- range $key, $value := $settings }}
{{- /* Helm reads a bare off as false, which is the value of no setting. */}}
{{- if and (kindIs "bool" $value) (not $value) }}{{ $_ := set $settings $key "off" }}{{ end }}
{{- end }}
{{- if hasKey $settings "allowed-host" }}
{{- $service := printf "%s-mcp" .server.name }}
{{- $own := list $service (printf "%s.%s" $service .namespace) (printf "%s.%s.svc" $service .namespace) (printf "%s.%s.svc.cluster.local" $service .namespace) }}
{{- $more := get $settings "allowed-host" }}
{{- $_ := set $settings "allowed-host" (concat $own (kindIs "string" $more | ternary (splitList "," (toString $more)) $more)) }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{/* Fails for a setting that would stop the pod or have no effect. */}}
{{- define "tooltrail.checkSettings" }}
{{- $settings := .settings }}
{{- $name := .server.name }}
{{- $levels := dict "off" 0 "metadata" 1 "arguments" 2 "full" 3 }}
{{- $file := $settings.file | default "full" }}
{{- $otlp := $settings.otlp | default .Values.collector.level }}
{{- if and (ne $file "off") (gt (get $levels $otlp) (get $levels $file)) }}
{{- fail (printf "the server %s would send %s, from a file that has only %s: set otlp in its settings too" $name $otlp $file) }}
{{- else if and (eq $file "off") (eq ($settings.stderr | default "") "off") }}
{{- fail (printf "the server %s has both file and stderr off, so it could record nothing" $name) }}
{{- else if and (not (hasKey $settings "otlp-endpoint")) (not .Values.collector.endpoint) (eq (get $settings "otlp-protocol") "grpc") }}
{{- fail (printf "the server %s has the protocol grpc, for which it also needs an otlp-endpoint" $name) }}
{{- else if and .Values.collector.authenticate (hasKey $settings "otlp-header") (not (hasKey $settings "otlp-endpoint")) (not (contains "/run/secrets/collector/token" (toString (get $settings "otlp-header")))) }}
{{- fail (printf "the server %s has an otlp-header in place of the Collector's token: add 'Authorization: Bearer {file:/run/secrets/collector/token}' to that list" $name) }}
{{- end }}
{{- range $key := .server.command | empty | ternary (list "server-env" "server-stderr") (list "header") }}
{{- if hasKey ($.server.settings | default dict) $key }}
{{- fail (printf "the server %s is of a kind for which the setting %s has no effect" $name $key) }}
{{- end }}
{{- end }}
{{- end }}

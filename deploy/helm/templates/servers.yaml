{{- $seen := dict }}
{{- range $server := .Values.servers }}
{{- if hasKey $seen $server.name }}
{{- fail (printf "two servers are named %s" $server.name) }}
{{- else if eq (empty $server.command) (empty $server.url) }}
{{- fail (printf "the server %s needs a command or a url, and not both" $server.name) }}
{{- else if and $server.command (not $server.image) }}
{{- fail (printf "the server %s needs the image that has its command" $server.name) }}
{{- else if and $server.args (or $server.command (not $server.image)) }}
{{- fail (printf "the server %s has args, which are for an HTTP server's image: put a stdio server's into its command" $server.name) }}
{{- end }}
{{- $_ := set $seen $server.name true }}
{{- $context := dict "Values" $.Values "server" $server "namespace" $.Release.Namespace }}
{{- $auth := $.Values.authentication }}
{{- $config := include "tooltrail.settings" $context | fromYaml }}
{{- include "tooltrail.checkSettings" (dict "Values" $.Values "server" $server "settings" $config) }}
{{- include "tooltrail.keepsItsClaim" (dict "namespace" $.Release.Namespace "name" (include "tooltrail.name" $context) "size" ($server.storage | default $.Values.storage) "class" $.Values.storageClass) }}
{{- if not $auth.oidc.issuer }}
{{- $tokens := list }}
{{- range $user := $auth.users }}
{{- $token := dict "user" $user "token" (printf "{file:/run/secrets/tooltrail/%s}" $user) }}
{{- if has $user $auth.auditors }}{{ $_ := set $token "auditor" true }}{{ end }}
{{- $tokens = append $tokens $token }}
{{- end }}
{{- $_ := set $config "tokens" $tokens }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tooltrail.name" $context }}
  labels: {{ include "tooltrail.labels" $context }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
  policy.yaml: |
    {{- toYaml $.Values.policy | nindent 4 }}
---
{{ include "tooltrail.server.statefulSet" $context }}
---
{{ include "tooltrail.server.service" $context }}
---
{{ include "tooltrail.server.networkPolicy" $context }}
{{- end }}

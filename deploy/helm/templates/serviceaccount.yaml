{{- with .Values.serviceAccount }}
{{- if .create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ required "serviceAccount.create needs a name in pod.serviceAccountName" $.Values.pod.serviceAccountName | quote }}
  annotations: {{ toJson .annotations }}
automountServiceAccountToken: false
{{- end }}
{{- end }}

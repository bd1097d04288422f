# The Collector asks for no credential, so only audited servers' pods may send to it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: collector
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

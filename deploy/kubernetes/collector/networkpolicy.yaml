# Made from deploy/helm/templates: see docs/operating/deployment.md before changing it for everyone.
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

# Made from deploy/helm/templates: see docs/operating/deployment.md before changing it for everyone.
# Only tooltrail's port can be reached, so no caller gets around it to the server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mcp
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: mcp-server}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {mcp-client: "true"}
      ports:
        - {port: mcp}

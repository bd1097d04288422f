# The dashboards as a ConfigMap, for a Grafana whose sidecar loads them by label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: tooltrail-dashboards
    files: [agents.json, calls.json, health.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: collector}
    includeSelectors: true
resources:
  - statefulset.yaml
  - service.yaml
  - networkpolicy.yaml
configMapGenerator:
  - name: collector
    files: [config.yaml]
  - name: back-ends
    literals: # the base URLs at which yours take OTLP over HTTP
      - TRACES_URL=http://jaeger.monitoring:4318
      - METRICS_URL=http://prometheus.monitoring:9090/api/v1/otlp
      - LOGS_URL=http://loki.monitoring:3100/otlp

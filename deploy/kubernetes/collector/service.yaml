# Made from deploy/helm/templates: see docs/operating/deployment.md before changing it for everyone.
apiVersion: v1
kind: Service
metadata:
  name: collector
  labels: {app.kubernetes.io/name: collector}
spec:
  selector: {app.kubernetes.io/name: collector}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}

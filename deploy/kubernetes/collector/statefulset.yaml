# Made from deploy/helm/templates: see docs/operating/deployment.md before changing it for everyone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: collector
  labels: {app.kubernetes.io/name: collector}
spec:
  serviceName: collector
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: collector}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: "otel/opentelemetry-collector-contrib:0.165.0"
          args: [--config=/etc/collector/config.yaml]
          envFrom:
            - configMapRef: {name: back-ends}
          env:
            - {name: GOMEMLIMIT, value: 307MiB}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: health, containerPort: 13133}
          livenessProbe:
            httpGet: {path: /, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /, port: health}
            periodSeconds: 5
          resources:
            limits:
              cpu: "1"
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/collector, readOnly: true}
            - {name: queue, mountPath: /var/lib/collector}
            - {name: collector-token, mountPath: /run/secrets/collector, readOnly: true}
      volumes:
        - name: config
          configMap: {name: collector}
        - name: collector-token
          secret: {secretName: "collector-token", defaultMode: 288}
  volumeClaimTemplates:
    - metadata:
        name: queue
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}

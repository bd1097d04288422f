# Made from deploy/helm/templates: see docs/operating/deployment.md before changing it for everyone.
# A StatefulSet, so that a replaced pod finds its trail and ships what is left in it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mcp
spec:
  serviceName: mcp
  replicas: 1
  podManagementPolicy: Parallel
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # 5 s to leave the Service and 20 s for calls in flight; the rest is for shipping and for the server.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each start would open the trail's files to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tooltrail
          image: "tooltrail"
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: TOOLTRAIL_NAME
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/name']"}}
            - {name: TOOLTRAIL_LISTEN, value: ":8080"}
            - name: TOOLTRAIL_ALLOWED_HOST # the Service's names
              value: $(TOOLTRAIL_NAME)-mcp,$(TOOLTRAIL_NAME)-mcp.$(POD_NAMESPACE),$(TOOLTRAIL_NAME)-mcp.$(POD_NAMESPACE).svc,$(TOOLTRAIL_NAME)-mcp.$(POD_NAMESPACE).svc.cluster.local
            - {name: TOOLTRAIL_CONFIG, value: /etc/tooltrail/config.yaml}
            - {name: TOOLTRAIL_POLICY, value: /etc/tooltrail/policy.yaml}
            - {name: TOOLTRAIL_FILE, value: full}
            - {name: TOOLTRAIL_DIR, value: /var/lib/tooltrail/trail}
            - {name: TOOLTRAIL_MAX_MESSAGE_BYTES, value: 16MB} # messages are held whole, within the memory limit
            - {name: TOOLTRAIL_OTLP, value: metadata}
            - {name: TOOLTRAIL_OTLP_ENDPOINT, value: "http://collector:4318"}
            - {name: TOOLTRAIL_OTLP_HEADER, value: "Authorization: Bearer {file:/run/secrets/collector/token}"}
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: k8s.namespace.name=$(POD_NAMESPACE),k8s.pod.name=$(POD_NAME),k8s.pod.uid=$(POD_UID),k8s.node.name=$(NODE_NAME)
            - {name: OTEL_METRIC_EXPORT_INTERVAL, value: "15000"}
            # Lets Prometheus count a tool's first calls in a rate, however old the pod is.
            - {name: OTEL_GO_X_PER_SERIES_START_TIMESTAMPS, value: "true"}
          ports:
            - {name: mcp, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: mcp}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe: # fails while calls cannot be recorded
            httpGet: {path: /readyz, port: mcp}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: trail, mountPath: /var/lib/tooltrail}
            - {name: config, mountPath: /etc/tooltrail, readOnly: true}
            - {name: tokens, mountPath: /run/secrets/tooltrail, readOnly: true}
            - {name: collector-token, mountPath: /run/secrets/collector, readOnly: true}
      volumes:
        - name: config
          configMap: {name: mcp}
        - name: tokens
          secret: {secretName: "tokens", defaultMode: 288} # 0440
        - name: collector-token
          secret: {secretName: "collector-token", defaultMode: 288}
        - name: scratch # the server's /tmp
          emptyDir: {sizeLimit: 256Mi}
  volumeClaimTemplates:
    - metadata:
        name: trail
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi} # the default budgets come to 632 MB

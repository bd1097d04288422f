# tooltrail in front of a Streamable HTTP server in the same pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mcp
spec:
  template:
    spec:
      containers:
        - name: tooltrail
          args: [wrap, --url, "http://127.0.0.1:3000/mcp"] # where your server listens
      initContainers:
        # With restartPolicy Always it starts before tooltrail and stops after it,
        # so that calls in flight can finish.
        - name: server
          image: wiki-server
          restartPolicy: Always
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: tokens
          secret: {secretName: wiki-tokens}

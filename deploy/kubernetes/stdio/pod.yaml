# A stdio server exposed over HTTP: tooltrail runs inside the server's own image.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mcp
spec:
  template:
    spec:
      shareProcessNamespace: true # the pod's first process then reaps what servers leave behind
      containers:
        - name: tooltrail
          image: notes-server
          # Each session is a process of the server, and all must fit in the memory limit.
          command: [/opt/tooltrail/tooltrail, wrap, --max-sessions=32, --session-idle=10m, --]
          args: [notes-server] # your server's command
          env:
            - {name: HOME, value: /tmp}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: binary, mountPath: /opt/tooltrail, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      initContainers:
        - name: copy-tooltrail
          image: tooltrail
          args: [copy-self, /opt/tooltrail/tooltrail]
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: "1", memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: binary, mountPath: /opt/tooltrail}
      volumes:
        - name: tokens
          secret: {secretName: notes-tokens}
        - name: binary
          emptyDir: {sizeLimit: 128Mi}

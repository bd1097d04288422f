# Opens the Collector's route for laptops. It needs the Secret laptop-tokens: see docs/operating/deployment.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: collector
    behavior: replace
    files: [config.yaml]
patches:
  - target: {kind: StatefulSet, name: collector}
    patch: |
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: laptop-tokens, secret: {secretName: laptop-tokens, defaultMode: 288}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: laptop-tokens, mountPath: /run/secrets/laptops, readOnly: true}
      - op: add
        path: /spec/template/spec/containers/0/ports/-
        value: {name: laptops, containerPort: 4319}
  - target: {kind: Service, name: collector}
    patch: |
      - {op: add, path: /spec/ports/-, value: {name: laptops, port: 4319, targetPort: laptops}}
  - target: {kind: NetworkPolicy, name: collector}
    patch: |
      - {op: add, path: /spec/ingress/-, value: {ports: [{port: laptops}]}}

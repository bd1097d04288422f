apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The label is the server's name in records. The prefix must be the same name.
namePrefix: wiki-
labels:
  - pairs: {app.kubernetes.io/name: wiki}
    includeSelectors: true
resources:
  - ../server
patches:
  - path: pod.yaml

# What every audited server has. ../sidecar and ../stdio add the server itself.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/component: mcp-server}
    includeSelectors: true
resources:
  - statefulset.yaml
  - service.yaml
  - networkpolicy.yaml
configMapGenerator:
  - name: mcp
    files: [config.yaml, policy.yaml]
    # The policy and the tokens are reloaded, so a change need not end sessions.
    options: {disableNameSuffixHash: true}

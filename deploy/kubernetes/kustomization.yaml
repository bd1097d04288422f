# docs/operating/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mcp
resources:
  - namespace.yaml
  - collector
  - sidecar # a server that speaks HTTP
  - stdio # a server that speaks stdio
# components: [tokens] # lets laptops in, each with a token
images:
  # Set newName and newTag to images that your cluster can pull.
  - {name: tooltrail, newName: tooltrail, newTag: local}
  - {name: wiki-server, newName: wiki-server, newTag: local}
  - {name: notes-server, newName: notes-server, newTag: local}

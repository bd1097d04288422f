# Made from deploy/helm/templates: see docs/operating/deployment.md before changing it for everyone.
apiVersion: v1
kind: Service
metadata:
  name: mcp
spec:
  # A session lives in the pod that began it.
  sessionAffinity: ClientIP
  ports:
    - {name: mcp, port: 8080, targetPort: mcp}

# docs/operating/deployment.md has the steps. Install one release in a namespace.

# tooltrail's image, from deploy/image, where your cluster can pull it.
image: tooltrail:local
imagePullSecrets: []

# Each server gets the Service NAME-mcp:8080. It is one of three kinds:
#
#   - {name: notes, image: notes-server:1, command: [notes-server]}       speaks stdio
#   - {name: wiki, image: wiki-server:1, url: "http://127.0.0.1:3000/mcp"} speaks HTTP, in the same pod
#   - {name: crm, url: "https://crm.example/mcp"}                          speaks HTTP, elsewhere
#
# It may also have:
#
#   args             for the image of an HTTP server
#   env, envFrom     as for a container: the server's, or tooltrail's if the server is elsewhere
#   resources        likewise
#   replicas         1 by default
#   storage          the size of its trail's volume, in place of the one below
#   settings         on top of those below
#   pod              keys in place of those below
#   tokenSecret      in place of authentication.secret
servers: []

# For all servers. A rule can name a server: see docs/operating/policy.md.
policy:
  default: allow
  rules: []

# Keys of tooltrail's config file, for all servers: see docs/operating/settings.md. They win over the chart's choices,
# and allowed-host adds to the Service's names. The chart sets name, url, listen, dir, policy and tokens itself.
settings: {}

# The default budgets of a trail come to 632 MB. Kubernetes cannot change this on an installed
# server, so an upgrade that does stops, and says what to do.
storage: 1Gi
storageClass: ""

# For every pod, as in Kubernetes. The mounts go into tooltrail's container, the server's and the Collector's.
pod:
  annotations: {}
  labels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  serviceAccountName: ""
  volumes: []
  volumeMounts: []

# Whether to make the account that pod.serviceAccountName names.
serviceAccount:
  create: false
  annotations: {}

authentication:
  # Your Secret, with a key for each user below. Its value is that user's token.
  secret: mcp-tokens
  users: [client]
  # Those of them, or with OpenID Connect any users, who may read everyone's records.
  auditors: []
  # With an issuer, callers log in with OpenID Connect, and there are no tokens.
  oidc:
    issuer: ""
    audience: ""
    userClaim: sub

collector:
  # What leaves the pods: metadata, arguments (masked) or full (results too).
  level: metadata
  # The base URLs at which your back ends take OTLP over HTTP.
  tracesURL: http://jaeger.monitoring:4318
  metricsURL: http://prometheus.monitoring:9090/api/v1/otlp
  logsURL: http://loki.monitoring:3100/otlp
  # Headers for each back end, from your Secrets, as in
  #   logs: [{name: Authorization, secret: loki, key: authorization}]
  # The Collector reads them when it starts.
  headers: {traces: [], metrics: [], logs: []}
  # A collector of your own, in place of the chart's.
  endpoint: ""
  # Whether pods send a bearer token. A server in a container of its own does not have it.
  authenticate: true
  # Your Secret with that token under the key "token". By default the chart makes one.
  secret: ""
  image: otel/opentelemetry-collector-contrib:0.165.0
  # Each replica has queues of its own. Before you lower this, let them empty.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {cpu: "1", memory: 512Mi}
  # Three queues of 500 MB, with room for their files' overhead.
  storage: 4Gi
  # Keys in place of those in pod, above.
  pod: {}
  laptops:
    # Your Secret with the people's tokens. Make it with the command in docs/operating/deployment.md, which keeps
    # the Collector from taking a comment for a token.
    # Naming it opens the port 4319 for them.
    secret: ""
    # With a host, an Ingress leads there. It needs a Secret with the host's certificate.
    host: ""
    tlsSecret: ""
    ingressClass: ""
    annotations: {}

image:
  repository: ""  # required: where you pushed the image of deploy/Dockerfile
  tag: ""         # required
  pullSecrets: []

region: default
replicas: 3

# An existing Secret, the same in every region. Its key `secret` is the fleet's secret and `token` the
# admin token. `read-token`, `check-token` and `grpc-token` are optional.
secretName: tidegate

# Any setting of docs/configuration.md, and `routes`. A change restarts the pods, one at a time.
config:
  # upstream: http://app:8000
  # trusted_proxies: [10.0.0.0/8]
  health_path: /-/ready
  log_format: json
  drain_delay: 10s

# The text of the fleet's first rules. After that, only `tidegate rules apply` changes them.
rules: ""

fleet:
  # Nodes of other regions, as host:port. With none, this release founds the fleet; with some, it joins theirs.
  join: []
  # Where peers reach a node. `pod` needs pod networks that are routed between the clusters. `host` takes
  # port 7946 of the machine, and so runs one pod on each.
  advertise: pod
  # For the headless service that lists this region's nodes, such as a name for external-dns to publish.
  annotations: {}

service:
  type: ClusterIP
  port: 80
  annotations: {}
  check: false  # also serve the check API and forward auth, on 8081; needs `check-token`
  grpc: false   # also serve Envoy's rate limit service, on 8082; needs `grpc-token`

storage:
  size: 2Gi
  className: ""

podMonitor: false  # for the Prometheus operator
podAnnotations: {}

# Longer than drain_delay and drain_timeout together, with time to hand over to the peers.
terminationGracePeriodSeconds: 60

resources:
  requests: {cpu: 250m, memory: 256Mi}

nodeSelector: {}
tolerations: []

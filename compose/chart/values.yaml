# `pq5g setup --runtime compose` builds pq5g:local. Push it where the cluster can pull it.
image:
  repository: pq5g
  tag: local
  # sha256:..., which takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

target:
  # The namespaces of the cores, which must exist. By default it is the release's own.
  namespaces: []
  clusterDomain: cluster.local

rbac:
  # A Role in each of target.namespaces, which can only list.
  create: true
  # A ClusterRole in their place, for every namespace.
  clusterWide: false
serviceAccount:
  # One that exists, in place of the chart's own.
  existing: ""

# A Secret with the keys ca.crt, or tls.crt and tls.key, or all three. It is mounted at /credentials.
credentials:
  secret: ""
  # Which of them the scheduled validation uses.
  ca: true
  clientCertificate: false

# The volume at /data. Without it each pod has an empty folder of its own.
persistence:
  enabled: true
  existingClaim: ""
  size: 5Gi
  storageClass: ""
  # With ReadWriteOnce the pods that use it keep to one node.
  accessMode: ReadWriteOnce

console:
  enabled: true
  # A Secret with the key token. Without it the chart makes one, and keeps it over upgrades.
  tokenSecret: ""
  # Names that it answers to besides localhost, addresses and its Service's, such as an Ingress's.
  allowHosts: []
  service:
    type: ClusterIP
    port: 8080
    nodePort: null

# The reference TLS server.
server:
  enabled: true
  port: 4433
  args: []

# An idle pod for kubectl exec.
runner:
  enabled: true

# pq5g validate --namespace, for each of target.namespaces.
validation:
  enabled: false
  schedule: "0 3 * * *"
  minLevel: hybrid-pq
  args: []

# pq5g watch on each node. It runs as root in the node's network, with four capabilities.
watch:
  enabled: false
  interfaces: [eth0]
  args: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# There is no limit on CPU, whose throttling would show in the times measured.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []

image:
  # No registry serves this name. Build and push the image, and name it here.
  repository: localhost/keywake
  # The chart's appVersion if empty. A digest wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads and the others stand by.
replicaCount: 2

# keywake gets the RBAC rules of those that are on, and no others.
controllers:
  mirror: true
  certificate: true
  template: true
  # Its hooks need settings.rotationHooks too.
  rotating-secret: true
  workload: true
  # Idle with `namespaces`: an ObjectStore is cluster-scoped.
  topic: true
  registry: true
  pull-secret: true
  # It may change any webhook configuration. admission.enabled turns these two on.
  ca-bundle: false
  serving-certificate: false
  # It lets keywake create Jobs, and whoever may create its resources read and overwrite their namespace's volumes.
  backup: false
  # notifications.destinations turns it on, and so do Reloader's webhook and alerts.
  notification: false

# Work in these namespaces only, with Roles and no ClusterRole. They must exist. Empty means the whole cluster.
namespaces: []

# The behaviour and log flags of `keywake run`, in camel case. For example:
#   sourceNamespaces: [platform, cert-manager]
#   mirrorKinds: [roles, rolebindings, serviceaccounts]    # trusts the named sourceNamespaces with keywake's rights
#   workloadKinds:    # further kinds to restart; each adds the right to read and patch it
#     - { group: example.com, kind: Pool, template: spec.template, condition: Ready }
#   triggerCronjobs: true
#   evictPods: true    # for restart-strategy: evict; it adds the right to evict pods
#   csi: true          # follow SecretProviderClasses; it adds the right to read them and their pods' statuses
#   rotationHooks: true    # for the hooks of RotatingSecrets; it adds the right to create Jobs
#   logLevel: debug
settings: {}

# Reloader's `args`, as they are; its `env` goes into extraEnv. The roles follow from them. For example:
#   args: ["--namespace-selector=reloader:enabled", "--auto-annotation", "example.com/auto"]
reloader:
  args: []

http:
  # A Secret whose key "token" holds static tokens, one a line. With `namespaces`, no other token works.
  tokenSecret: ""
  # A kubernetes.io/tls Secret. With it, keywake serves HTTPS. A renewal needs no restart.
  tlsSecret: ""

# Who is told when a rotation lands, stalls or is rolled back, and when a backup or restore fails. For example:
#   - name: ops
#     type: slack                      # or teams, google-chat, webhook
#     secret: slack-ops                # in the release's namespace; its key "url" holds the URL
#     events: [stalled, rolled-back]   # default: all
#     namespaces: [platform, shop-*]   # default: all
notifications:
  destinations: []

# Webhooks that catch mistakes at kubectl apply, and give pull Secrets to early Pods. They never block when keywake is down.
admission:
  enabled: false
  validating: true
  # Only in namespaces with the label keywake.dev/inject-pull-secrets: "true".
  mutating: true
  timeoutSeconds: 3
  # The pod's port, which a firewall between the control plane and the nodes has to let through.
  port: 9443

crds:
  # An upgrade updates them and an uninstall keeps them. Turn this off for a second release in one cluster.
  install: true

rbac:
  create: true
  # Who may trigger and trace anything, such as {kind: ServiceAccount, namespace: ci, name: deployer}.
  # For one namespace, bind the ClusterRole keywake-trigger there with a RoleBinding.
  triggerSubjects: []
  # For settings.mirrorKinds. keywake can copy a binding if it holds the role's rules, or if the role is named here.
  bindClusterRoles: []
  bindRoles: []
  # keywake can copy a Role only if it holds the Role's rules. It gets these, wherever it works.
  mirroredRules: []

serviceAccount:
  create: true
  name: ""
  annotations: {}

service:
  port: 8080
  annotations: {}

# docs/operations.md gives the reasons. No CPU limit: a throttled leader may lose its Lease.
resources:
  requests: { cpu: 50m, memory: 160Mi }
  limits: { memory: 512Mi }

# The restricted Pod Security level. The user is the image's, so that OpenShift can assign its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

fullnameOverride: ""
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: { kubernetes.io/os: linux }
tolerations: []
affinity: {}
# If empty, the replicas prefer different nodes.
topologySpreadConstraints: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # Who may reach the HTTP port besides the release's own namespace: Prometheus and CI jobs, as NetworkPolicy peers.
  from: []
  # NetworkPolicy egress rules, which must allow the API server, gateways and destinations. Empty leaves egress open.
  egress: []

# These two need the Prometheus Operator's CRDs. `labels` are for its selectors.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Used with http.tlsSecret.
  tlsConfig: {}
alerts:
  enabled: false
  labels: {}

# A ConfigMap for the dashboard sidecar of Grafana's chart.
dashboard:
  enabled: false
  labels: { grafana_dashboard: "1" }

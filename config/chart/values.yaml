# The comment above each value is its entry in docs/reference/chart-values.md: run make generate after a change.

# An LVM volume group that exists on the nodes. It becomes the LocalPool named "default".
volumeGroup: ''
# For how long the data of a volume that is deleted from the pool "default" can be undeleted, such as 24h or 7d, up
# to 365d. When empty, it is destroyed at once. Other pools set spec.deletionDelay.
deletionDelay: ''

# More LocalPools, each with a name and a LocalPool's spec. Helm creates and updates pools, and never deletes one.
pools: []
# - name: fast
#   spec:
#     nodeSelector: { matchLabels: { disk: nvme } }
#     lvm: { volumeGroup: nvme }

# StorageClasses. Each has a name, and may have parameters, default, annotations, reclaimPolicy (Delete),
# volumeBindingMode (WaitForFirstConsumer), allowVolumeExpansion (true), mountOptions and allowedTopologies.
storageClasses: []
# - name: local
#   parameters: { poolName: default, fsType: xfs }
#   default: false
#   annotations: {}
#   reclaimPolicy: Delete
#   volumeBindingMode: WaitForFirstConsumer
#   allowVolumeExpansion: true
#   mountOptions: [noatime]

moves:
  # Let agents copy volumes to each other, for LocalMoves and for restores on other nodes. See docs/moves.md.
  enabled: false
  # Each agent listens here, on its pod's address. It must differ from agent.port.
  port: 7443

csi:
  # Serve the volumes that ask for CSI: for VolumeSnapshots, IO limits and encryption. See docs/csi.md.
  enabled: false
  # The kubelet's directory. On k0s it is /var/lib/k0s/kubelet, and on MicroK8s
  # /var/snap/microk8s/common/var/lib/kubelet.
  kubeletRoot: /var/lib/kubelet
  # VolumeSnapshotClasses. Each has a name, and may have deletionPolicy (Delete), default, labels and annotations.
  # The cluster must have upstream's snapshot CRDs and controller.
  snapshotClasses: []
  # - name: local
  #   deletionPolicy: Delete
  #   default: false
  #   labels: { velero.io/csi-volumesnapshot-class: 'true' }
  #   annotations: {}

backups:
  # Let the controller create Jobs in tenants' namespaces, for backups and for restores from them. An admission policy
  # holds it to the operator's image and one command. See docs/backups.md.
  enabled: false
  # The most backups that are at work on one node. It sets --backups-per-node.
  perNode: 2
  # How long a Job may fail to start, or its store to answer. It sets --backup-patience.
  patience: 5m
  # The Jobs' requests and limits. restic needs more memory the larger its repository is.
  # They ask for no more processor time than the agent, so that on a busy node they do not slow it, or the applications.
  resources:
    requests: { cpu: 20m, memory: 256Mi }

# How long a Node must be gone before the sweeper releases its deleted volumes. It sets --node-grace.
nodeGrace: 5m
# How long a LeakedVolume under Delete is kept while its storage stays away. It sets --leak-retention.
leakRetention: 168h
# Claims in an ephemeral pool are not deleted while more of its nodes than this are missing: a count or a percentage.
# It sets --max-missing-nodes.
maxMissingNodes: 10%
# The Node label that a PersistentVolume's node affinity matches. It sets --topology-key.
topologyKey: kubernetes.io/hostname
# Tell the scheduler how much room each node has, through CSIStorageCapacity objects. False sets --no-capacity.
capacity: true
# Mark each Node that holds lasting data, so that neither Karpenter nor cluster-autoscaler removes it as underused.
# False sets --no-protect-nodes, and takes the controller's right to patch Nodes away.
protectNodes: true
# How often an agent compares its disks with the cluster. It sets --scan-interval.
scanInterval: 60s
# One of error, warn, info and debug. It sets --log-level.
logLevel: info

# A ResourceQuota that lets this namespace use the system priority classes. GKE starts no pod of ours without it.
priorityQuota: true

crds:
  # Turn this off if you apply crds/ yourself, before the chart.
  install: true

monitoring:
  podMonitors:
    # Make PodMonitors for both roles. They need the Prometheus Operator's CRDs. See docs/monitoring.md.
    enabled: false
    # The labels by which your Prometheus selects them.
    labels: {}
    # The scrape interval; Prometheus's own when empty. Keep it at a minute or less.
    interval: ''
  rules:
    # Make a PrometheusRule with the alerts. It needs the same CRDs.
    enabled: false
    # The labels by which your Prometheus selects it.
    labels: {}
    # Put before each alert's link, docs/runbooks.md#NAME: the address of your copy of this repository, ending in /.
    runbookPrefix: ''
    # Added to every alert, for routing. They do not replace severity.
    alertLabels: {}
    # The names of alerts to leave out.
    disabled: []
  dashboard:
    # Make a ConfigMap for Grafana's dashboard sidecar.
    enabled: false
    # Its namespace; the release's when empty.
    namespace: ''
    # The labels by which the sidecar finds it.
    labels: { grafana_dashboard: '1' }
    # Its annotations.
    annotations: {}

image:
  # The image of both roles.
  repository: localvolume-operator
  # The chart's appVersion when empty.
  tag: ''
  # Such as sha256:0123…. When set, it decides which image runs, whatever the tag.
  digest: ''
  # The image's pull policy.
  pullPolicy: IfNotPresent
  # The names of Secrets to pull it with.
  pullSecrets: []

controller:
  # How many controllers run. One leads.
  replicas: 2
  # Serves /metrics, /healthz and /readyz.
  port: 8080
  # Use the node's network. With this on both roles, their ports must differ.
  hostNetwork: false
  # The pods' priority class.
  priorityClassName: system-cluster-critical
  # The nodes on which the pods may run.
  nodeSelector:
    kubernetes.io/os: linux
  # The taints that the pods tolerate.
  tolerations: []
  # When empty, the replicas prefer different nodes.
  affinity: {}
  # The Deployment's strategy. When empty, a rolling update.
  updateStrategy: {}
  # The container's requests and limits.
  resources:
    requests: { cpu: 50m, memory: 192Mi }
  # How long one probe may take, and how long the pod may take to start.
  probes: { timeoutSeconds: 5, startupSeconds: 120 }
  # More annotations for the pods.
  podAnnotations: {}
  # More labels for the pods.
  podLabels: {}
  # More environment variables.
  env: []
  # More flags, for those that have no value here.
  extraArgs: []

agent:
  # Serves /metrics, /healthz and /readyz.
  port: 8080
  # Use the node's network. With this on both roles, their ports must differ.
  hostNetwork: false
  # The pods' priority class.
  priorityClassName: system-node-critical
  # The nodes on which the pods may run.
  nodeSelector:
    kubernetes.io/os: linux
  # Every taint: a node under disk pressure needs its agent to free space.
  tolerations:
    - operator: Exists
  # The pods' affinity.
  affinity: {}
  # The DaemonSet's strategy. When empty, a rolling update of a quarter of the nodes at a time.
  updateStrategy: {}
  # No memory limit by default: lvm and mkfs run in the agent's cgroup, and must not be killed half way.
  resources:
    requests: { cpu: 20m, memory: 128Mi }
  # How long one probe may take, and how long the pod may take to start.
  probes: { timeoutSeconds: 5, startupSeconds: 120 }
  # More annotations for the pods.
  podAnnotations: {}
  # More labels for the pods.
  podLabels: {}
  # More environment variables.
  env: []
  # More flags, for those that have no value here.
  extraArgs: []

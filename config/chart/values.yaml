# An LVM volume group that exists on the nodes. It becomes the LocalPool named "default".
volumeGroup: ''
# For how long the data of a volume that is deleted from the pool "default" can be undeleted, such as 24h or 7d.
# When empty, it is destroyed at once.
deletionDelay: ''

# More LocalPools. Helm creates and updates pools, and never deletes one.
pools: []
# - name: fast
#   spec:
#     nodeSelector: { matchLabels: { disk: nvme } }
#     lvm: { volumeGroup: nvme }

storageClasses: []
# - name: local
#   parameters: { poolName: default, fsType: xfs }
#   default: false
#   annotations: {}
#   reclaimPolicy: Delete
#   volumeBindingMode: WaitForFirstConsumer
#   allowVolumeExpansion: true
#   mountOptions: [noatime]

# Let agents copy volumes to each other, for LocalMoves and for restores on other nodes. See docs/moves.md.
moves:
  enabled: false
  # Each agent listens here, on its pod's address.
  port: 7443

# Serve the volumes that ask for CSI: for VolumeSnapshots, IO limits and encryption. See docs/csi.md.
csi:
  enabled: false
  # On k0s it is /var/lib/k0s/kubelet, and on MicroK8s /var/snap/microk8s/common/var/lib/kubelet.
  kubeletRoot: /var/lib/kubelet
  # VolumeSnapshotClasses. The cluster must have upstream's snapshot CRDs and controller.
  snapshotClasses: []
  # - name: local
  #   deletionPolicy: Delete
  #   default: false
  #   labels: { velero.io/csi-volumesnapshot-class: 'true' }
  #   annotations: {}

# How long a Node must be gone before the sweeper releases its deleted volumes.
nodeGrace: 5m
# How long a LeakedVolume under Delete is kept while its storage stays away.
leakRetention: 168h
# Claims in an ephemeral pool are not deleted while more of its nodes than this are missing: a count or a percentage.
maxMissingNodes: 10%
# The Node label that a PersistentVolume's node affinity matches.
topologyKey: kubernetes.io/hostname
# Tell the scheduler how much room each node has, through CSIStorageCapacity objects.
capacity: true
# Mark each Node that holds lasting data, so that neither Karpenter nor cluster-autoscaler removes it as underused.
protectNodes: true
# How often an agent compares its disks with the cluster.
scanInterval: 60s
logLevel: info

# A ResourceQuota that lets this namespace use the system priority classes. GKE starts no pod of ours without it.
priorityQuota: true

crds:
  # Turn this off if you apply the CRDs yourself.
  install: true

# See docs/monitoring.md. PodMonitors and rules need the Prometheus Operator's CRDs.
monitoring:
  podMonitors:
    enabled: false
    # The labels by which your Prometheus selects them.
    labels: {}
    interval: ''
  rules:
    enabled: false
    labels: {}
    # Put before each alert's link, docs/runbooks.md#NAME.
    runbookPrefix: ''
    # Added to every alert.
    alertLabels: {}
    # The names of alerts to leave out.
    disabled: []
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    # The release's when empty.
    namespace: ''
    labels: { grafana_dashboard: '1' }
    annotations: {}

image:
  repository: localvolume-operator
  # The chart's appVersion when empty.
  tag: ''
  # Such as sha256:0123…. When set, it decides which image runs, whatever the tag.
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

controller:
  replicas: 2
  # Serves /metrics, /healthz and /readyz.
  port: 8080
  hostNetwork: false
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  # When empty, the replicas prefer different nodes.
  affinity: {}
  # The Deployment's strategy. When empty, a rolling update.
  updateStrategy: {}
  resources:
    requests: { cpu: 50m, memory: 192Mi }
  probes: { timeoutSeconds: 5, startupSeconds: 120 }
  podAnnotations: {}
  podLabels: {}
  env: []
  extraArgs: []

agent:
  port: 8080
  hostNetwork: false
  priorityClassName: system-node-critical
  nodeSelector:
    kubernetes.io/os: linux
  # Every taint: a node under disk pressure needs its agent to free space.
  tolerations:
    - operator: Exists
  affinity: {}
  # The DaemonSet's. When empty, a rolling update of a quarter of the nodes at a time.
  updateStrategy: {}
  # No memory limit by default: lvm and mkfs run in the agent's cgroup, and must not be killed half way.
  resources:
    requests: { cpu: 20m, memory: 128Mi }
  probes: { timeoutSeconds: 5, startupSeconds: 120 }
  podAnnotations: {}
  podLabels: {}
  env: []
  extraArgs: []

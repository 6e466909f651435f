# Disks that die with their node. The agent builds the group from the blank ones, on the nodes that have the label.
# When a node goes for good, its claims are deleted, so use it only for data that is replicated or can be made again.
apiVersion: localvolume.io/v1
kind: LocalPool
metadata:
  name: instance-store
spec:
  nodeSelector:
    matchLabels: { disks: instance-store }
  ephemeral: true
  lvm:
    volumeGroup: instance-store
    devices:
      - /dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_*
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: instance-store
provisioner: localvolume.io
parameters:
  poolName: instance-store
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true

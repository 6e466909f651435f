# Classes that need csi.enabled in the chart. See docs/csi.md.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: limited }
provisioner: localvolume.io
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { publish: CSI, writeIOPS: '500', writeBytesPerSecond: 50Mi }
---
# Name it in a claim's volumeAttributesClassName, at any time. It needs Kubernetes 1.34.
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: { name: fast }
driverName: localvolume.io
parameters: { writeIOPS: '5000', writeBytesPerSecond: 500Mi }
---
# The key has a namespace of its own, so that it outlives the namespaces of the claims. Create it, and back it up:
#   kubectl create secret generic volume-key -n localvolume-keys --from-file=passphrase=<(head -c 32 /dev/urandom | base64)
apiVersion: v1
kind: Namespace
metadata: { name: localvolume-keys }
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: encrypted }
provisioner: localvolume.io
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  publish: CSI
  encrypted: 'true'
  csi.storage.k8s.io/node-stage-secret-name: volume-key
  csi.storage.k8s.io/node-stage-secret-namespace: localvolume-keys

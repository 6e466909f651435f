# A volume and its claim, whose data survives a prune. Apply lvm.yaml first, and name one of your nodes.
apiVersion: localvolume.io/v1
kind: LocalVolume
metadata:
  name: ledger
spec:
  nodeName: worker-1
  size: 1Gi
  deletionPolicy: Retain
  claimRef: { namespace: default, name: ledger }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ledger
  namespace: default
spec:
  volumeName: ledger
  storageClassName: ''
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi

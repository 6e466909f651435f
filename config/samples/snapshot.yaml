# A claim, its snapshot, a restore and a clone. Apply thin.yaml first. Each claim binds once a pod uses it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: original
spec:
  storageClassName: local-thin
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: localvolume.io/v1
kind: LocalSnapshot
metadata:
  name: before-upgrade
spec:
  claimName: original
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: restored
spec:
  storageClassName: local-thin
  dataSourceRef: { apiGroup: localvolume.io, kind: LocalSnapshot, name: before-upgrade }
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cloned
spec:
  storageClassName: local-thin
  dataSourceRef: { kind: PersistentVolumeClaim, name: original }
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi

# Brings back the latest backup of each of the namespace's claims, also in a new cluster. It needs the Secret of
# backup.yaml, and runs once, however often it is applied.
apiVersion: localvolume.io/v1
kind: LocalRestore
metadata:
  name: from-backup
spec:
  backup:
    # Beside it: claimNames, id or before, fromNamespace, storageClassName.
    secretName: restic
  # True allows it to restart the pods of claims that have a volume already. What those hold now is kept on record.
  replace: false

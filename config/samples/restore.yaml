# Puts the snapshot of snapshot.yaml back under its claim. It runs once, however often it is applied.
apiVersion: localvolume.io/v1
kind: LocalRestore
metadata:
  name: undo-upgrade
spec:
  # Or groupName, volumeSnapshotNames, or deleted: {claimNames: [original]}.
  snapshotNames: [before-upgrade]
  # Allows it to restart the claim's pods. What the claim holds now is kept on record.
  replace: true

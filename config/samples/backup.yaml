# Backs up a database's claims every night. It needs backups.enabled in the chart.
apiVersion: v1
kind: Secret
metadata:
  name: restic
# restic's own environment. Fill it in, and keep a copy outside the cluster: nothing opens the backups without the password.
stringData:
  RESTIC_REPOSITORY: s3:https://s3.example.com/backups/db
  RESTIC_PASSWORD: ''
  AWS_ACCESS_KEY_ID: ''
  AWS_SECRET_ACCESS_KEY: ''
---
apiVersion: localvolume.io/v1
kind: LocalSnapshotSchedule
metadata:
  name: nightly
spec:
  selector:
    matchLabels: { app: db }
  schedule: '0 3 * * *'
  timeZone: Europe/Berlin
  backup:
    secretName: restic
    keep: { daily: 7, weekly: 4, monthly: 6 }

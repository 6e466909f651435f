# Takes a snapshot of a database's claims every hour, and thins out the old ones. The claims need a thin pool.
apiVersion: localvolume.io/v1
kind: LocalSnapshotSchedule
metadata:
  name: hourly
spec:
  selector:
    matchLabels: { app: db }
  schedule: '0 * * * *'
  timeZone: Europe/Berlin
  keep: { last: 3, hourly: 24, daily: 7, weekly: 4 }

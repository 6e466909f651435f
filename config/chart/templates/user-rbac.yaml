apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: localvolume-view
  labels: {{- include "localvolume.labels" "view" | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [localvolume.io]
    resources: [localsnapshots, localsnapshotschedules, localrestores, localbackups]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: localvolume-edit
  labels: {{- include "localvolume.labels" "edit" | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [localvolume.io]
    resources: [localsnapshots, localsnapshotschedules, localrestores, localbackups]
    verbs: [create, update, patch, delete, deletecollection]

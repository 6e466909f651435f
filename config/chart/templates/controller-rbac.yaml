{{ include "localvolume.account" (list $ "controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: localvolume-controller
  labels: {{- include "localvolume.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [localvolume.io]
    resources: [localvolumes, localreplicas, leakedvolumes, localmoves]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [localvolume.io]
    resources: [localrestores, localsnapshotschedules, localpools]
    verbs: [get, list, watch, patch]
  # A restore makes deleted snapshots and claims again, in their own namespaces. A schedule makes and deletes snapshots
  # and LocalBackups.
  - apiGroups: [localvolume.io]
    resources: [localsnapshots, localbackups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [localvolume.io]
    resources:
      - localvolumes/status
      - localreplicas/status
      - leakedvolumes/status
      - localsnapshots/status
      - localpools/status
      - localmoves/status
      - localrestores/status
      - localbackups/status
      - localsnapshotschedules/status
    verbs: [patch]
  - apiGroups: [localvolume.io]
    resources: [localnodes]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  # Under a quota, a restore has a claim ask for larger data before it gets that, and kept data is limited.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  {{- if include "localvolume.protectNodes" . }}
  # It marks the Nodes that hold data, for autoscalers. The admission policy localvolume-controller allows no more.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
  # A restore deletes the pods of its claims. In an ephemeral pool, those of a claim whose disk is gone go with it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  # A move stops the pod that uses its volumes.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if include "localvolume.backups" . }}
  # Jobs do the work of backups. The admission policy localvolume-jobs allows no other. Events tell why one does not start.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  {{- end }}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattributesclasses]
    verbs: [list, watch]
  # None of these is read until an agent or a volume uses CSI.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [get, list, watch, create]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents/status]
    verbs: [patch]
  # RBAC cannot limit a create to one name.
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    verbs: [create]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    resourceNames: [localvolume.io]
    verbs: [get, patch]
  {{- include "localvolume.readCRDs" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: localvolume-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "localvolume.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [csistoragecapacities]
    verbs: [list, watch, create, patch, delete]
  {{- if .Values.controller.hostNetwork }}
  {{- include "localvolume.useConstraints" "hostnetwork-v2" | nindent 2 }}
  {{- end }}

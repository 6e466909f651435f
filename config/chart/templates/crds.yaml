{{- /* Generated from src/api by make generate. */}}
{{- define "localvolume.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
{{- if .Values.crds.install }}
{{- /*
Helm refuses an object that names another release, as the LocalPool CRD from charts/pool-crd may. Such a CRD is left
out for as long as it is the same as this one. Once it is not, Helm needs --take-ownership, which Flux always gives.
*/}}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "localpools.localvolume.io" }}
{{- $notes := dig "metadata" "annotations" dict $live }}
{{- $owner := list (get $notes "meta.helm.sh/release-namespace") (get $notes "meta.helm.sh/release-name") | join "/" }}
{{- if or (eq $owner (print .Release.Namespace "/" .Release.Name)) (ne (get $notes "localvolume.io/spec-digest") "sha256:479df8e617bb66b996c702a05b5f161ce6676c2e5597a9ff48604583fc13c0ee") }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localpools.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    localvolume.io/spec-digest: sha256:479df8e617bb66b996c702a05b5f161ce6676c2e5597a9ff48604583fc13c0ee
spec:
  group: localvolume.io
  scope: Cluster
  names:
    kind: LocalPool
    listKind: LocalPoolList
    plural: localpools
    singular: localpool
    shortNames:
      - lpool
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: string
          name: Type
          jsonPath: .status.type
        - type: integer
          name: Nodes
          jsonPath: .status.nodes
        - type: string
          name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - type: string
          name: Delay
          jsonPath: .spec.deletionDelay
          priority: 1
        - type: boolean
          name: Hold
          jsonPath: .spec.holdDeletion
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                nodeSelector:
                  description: The nodes that get new volumes. Empty is every node.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must have these values.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                    matchExpressions:
                      description: Requirements that must all hold.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to the values.
                          values:
                            description: The values, for In and NotIn.
                            maxItems: 1000
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                lvm:
                  type: object
                  properties:
                    volumeGroup:
                      type: string
                      maxLength: 64
                      description: The volume group. Immutable.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[A-Za-z0-9+_][-A-Za-z0-9+_.]*$')
                          message: 'must be an LVM name: letters, digits and "+_.-", not starting with "-" or "."'
                    thin:
                      description: Make thin volumes, which allow snapshots and clones. Volumes are thick when this is left out.
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 64
                          description: The thin pool in that group, created when absent. Immutable.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[A-Za-z0-9+_][-A-Za-z0-9+_.]*$')
                              message: 'must be an LVM name: letters, digits and "+_.-", not starting with "-" or "."'
                        overcommitPercent:
                          default: 100
                          description: How much may be booked, as a percentage of the thin pool's size.
                          type: integer
                          minimum: 1
                          maximum: 100000
                        autoExtend:
                          description: Start small, and grow from the group's free space. Left out, only a thin pool that an agent built grows.
                          type: boolean
                        trimEvery:
                          type: string
                          maxLength: 16
                          description: How often mounted volumes are trimmed, such as 12h, or never; 24h when left out. A pool that runs short is trimmed at once.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^([1-9][0-9]{0,4}[dhms]|never)$')
                              message: must be a whole number of days, hours, minutes or seconds, such as 24h or 7d, or the word never
                      required:
                        - name
                    stripes:
                      description: Stripe new volumes, or a new thin pool, over this many disks. With raid, copies and parity come on top.
                      type: integer
                      minimum: 1
                      maximum: 128
                    raid:
                      description: Make new volumes, or a new thin pool, survive the loss of a disk.
                      type: object
                      properties:
                        level:
                          type: string
                          enum:
                            - raid1
                            - raid10
                            - raid5
                            - raid6
                          description: They need at least 2, 4, 3 and 5 disks.
                        integrity:
                          default: false
                          description: Keep a checksum of each sector, and mend a bad one from another leg. Thick volumes only.
                          type: boolean
                        scrubEvery:
                          type: string
                          maxLength: 16
                          description: How often the legs are compared, such as 30d. Never, when left out.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[1-9][0-9]{0,4}[dhms]$')
                              message: must be a whole number of days, hours, minutes or seconds, such as 30d or 12h
                      required:
                        - level
                    devices:
                      description: Build the group, if it is absent, from the blank disks that match.
                      maxItems: 32
                      type: array
                      items:
                        type: string
                        maxLength: 256
                        description: One path or glob.
                        x-kubernetes-validations:
                          - rule: self.matches(r'^/dev/disk/by-[a-z]+/[^/\s]+$')
                            message: must be a stable path or glob such as /dev/disk/by-id/nvme-*; names such as /dev/sdb change between boots
                    extend:
                      description: Blank disks that match later join the group too, and any disk that grows is used.
                      type: boolean
                    add:
                      description: Blank disks that join the group on one node.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          nodeName:
                            type: string
                            maxLength: 253
                            description: The node.
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                                message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                          device:
                            type: string
                            maxLength: 256
                            description: A stable path.
                            x-kubernetes-validations:
                              - rule: self.matches(r'^/dev/disk/by-[a-z]+/[^/\s*?\[{]+$')
                                message: must be a stable path such as /dev/disk/by-id/nvme-X, with no glob; names such as /dev/sdb change between boots
                        required:
                          - nodeName
                          - device
                    retire:
                      description: Disks whose data is moved or rebuilt elsewhere, and that then leave the group.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          nodeName:
                            type: string
                            maxLength: 253
                            description: The node.
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                                message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                          device:
                            type: string
                            maxLength: 256
                            description: A stable path, or the physical volume's UUID.
                            x-kubernetes-validations:
                              - rule: self.matches(r'^(/dev/disk/by-[a-z]+/[^/\s*?\[{]+|[A-Za-z0-9!#]{6}(-[A-Za-z0-9!#]{4}){5}-[A-Za-z0-9!#]{6})$')
                                message: must be the UUID of a physical volume, or a stable path such as /dev/disk/by-id/nvme-X, with no glob; names such as /dev/sdb change between boots
                        required:
                          - nodeName
                          - device
                  required:
                    - volumeGroup
                  description: Logical volumes from a volume group.
                  x-kubernetes-validations:
                    - rule: has(self.volumeGroup) == has(oldSelf.volumeGroup) && (!has(self.volumeGroup) || self.volumeGroup == oldSelf.volumeGroup)
                      message: volumeGroup is immutable
                      fieldPath: .volumeGroup
                    - rule: has(self.thin) == has(oldSelf.thin) && (!has(self.thin) || self.thin.name == oldSelf.thin.name)
                      message: the thin pool is immutable
                      fieldPath: .thin
                    - rule: "!has(self.raid) || !self.raid.integrity || !has(self.thin)"
                      message: LVM cannot keep checksums under a thin pool; leave out thin, or integrity
                      fieldPath: .raid.integrity
                    - rule: "!has(self.raid) || !has(self.stripes) || (self.raid.level == 'raid1' ? self.stripes == 1 : self.stripes >= (self.raid.level == 'raid6' ? 3 : 2) && self.stripes <= 32)"
                      message: raid1 has no stripes, raid10 and raid5 have 2 to 32, and raid6 has 3 to 32; leave stripes out for the fewest
                      fieldPath: .stripes
                directory:
                  type: object
                  properties:
                    path:
                      type: string
                      maxLength: 512
                      description: The directory on the host. Immutable.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(/\.?[^/.\x00-\x1f][^/\x00-\x1f]*)+$')
                          message: must be an absolute path below "/", with no "." or ".." part and no trailing "/"
                    shared:
                      default: false
                      description: The same filesystem is mounted here on every node. Immutable.
                      type: boolean
                  required:
                    - path
                  description: Directories below a path.
                  x-kubernetes-validations:
                    - rule: has(self.path) == has(oldSelf.path) && (!has(self.path) || self.path == oldSelf.path)
                      message: path is immutable
                      fieldPath: .path
                    - rule: has(self.shared) == has(oldSelf.shared) && (!has(self.shared) || self.shared == oldSelf.shared)
                      message: shared is immutable
                      fieldPath: .shared
                discovery:
                  type: object
                  properties:
                    path:
                      type: string
                      maxLength: 512
                      description: The directory whose entries are mount points or links to disks. Immutable.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(/\.?[^/.\x00-\x1f][^/\x00-\x1f]*)+$')
                          message: must be an absolute path below "/", with no "." or ".." part and no trailing "/"
                    storageClassName:
                      default: ""
                      type: string
                      maxLength: 253
                      description: The class of the volumes found from now on.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    accessModes:
                      description: The one access mode of the volumes found from now on; ReadWriteOnce when left out.
                      minItems: 1
                      maxItems: 1
                      type: array
                      items:
                        type: string
                        enum:
                          - ReadWriteOnce
                          - ReadWriteOncePod
                  required:
                    - path
                  description: One volume for each disk found.
                  x-kubernetes-validations:
                    - rule: has(self.path) == has(oldSelf.path) && (!has(self.path) || self.path == oldSelf.path)
                      message: path is immutable
                      fieldPath: .path
                reserve:
                  default: "0"
                  anyOf:
                    - type: integer
                    - type: string
                  description: Space on each node that is never handed out.
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) >= 0"
                      message: 'must be a quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                      reason: FieldValueForbidden
                wipe:
                  default: Zero
                  description: How a device is cleaned. Only Zero promises that the next volume cannot read this one.
                  type: string
                  enum:
                    - Zero
                    - Discard
                    - Signatures
                deletionDelay:
                  type: string
                  maxLength: 32
                  description: "For how long deleted data can be undeleted, such as 90m, 24h or 7d. Left out or 0s: not at all."
                  x-kubernetes-validations:
                    - rule: self != '' && self.matches(r'^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                      message: must be a duration in whole days, hours, minutes or seconds, such as 7d, 24h or 1h30m, with no sign or space
                    - rule: "!self.matches(r'^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') || (self.contains('d') ? int(self.split('d')[0]) : 0) * 86400 + duration('0s' + self.substring(self.indexOf('d') + 1)).getSeconds() <= 31536000"
                      message: must be at most 365d; to keep data for good, use the policy Retain
                keptDataPercent:
                  description: What a namespace's snapshots and its deleted and replaced data may book here, as a percentage of its storage quota; 200 when left out.
                  type: integer
                  minimum: 0
                  maximum: 100000
                holdDeletion:
                  default: false
                  description: Start no deletion and destroy nothing; during a restore, say.
                  type: boolean
                ephemeral:
                  default: false
                  description: The disks die with their node, so a claim whose node is gone is deleted after the grace.
                  type: boolean
              description: Where the storage is, and how it is treated.
              x-kubernetes-validations:
                - rule: "[has(self.lvm), has(self.directory), has(self.discovery)].exists_one(set, set)"
                  message: set exactly one of lvm, directory and discovery
                - rule: has(self.lvm) == has(oldSelf.lvm) && has(self.directory) == has(oldSelf.directory)
                  message: a pool cannot change between lvm, directory and discovery
                - rule: "!self.ephemeral || !has(self.directory) || !self.directory.shared"
                  message: a shared directory outlives its nodes, so it cannot be ephemeral
                  fieldPath: .ephemeral
            status:
              description: The pool over all nodes. Each LocalNode has the details.
              type: object
              properties:
                type:
                  description: The kind of storage.
                  type: string
                  enum:
                    - Thick
                    - Thin
                    - Directory
                    - Shared
                    - Discovery
                nodes:
                  description: How many selected nodes have the storage and a live agent.
                  type: integer
                servedBy:
                  description: "In a shared pool: the node whose agent does the work at present."
                  type: string
                  maxLength: 253
                identity:
                  description: "In a shared pool: the filesystem's marker, which every node must see."
                  type: string
                waitingNodes:
                  description: Nodes that see another node's mark on the volume group, and so leave it alone.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The node.
                      heldBy:
                        type: string
                        description: The node whose mark it sees.
                    required:
                      - name
                      - heldBy
                conditions:
                  description: "Ready: whether some node can make volumes, or the pool still waits for its first node."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: Where storage may come from on each node.
{{- end }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localvolumes.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Cluster
  names:
    kind: LocalVolume
    listKind: LocalVolumeList
    plural: localvolumes
    singular: localvolume
    shortNames:
      - lvol
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.nodeName
        - jsonPath: .spec.poolName
        - jsonPath: .spec.volumeID
        - jsonPath: .status.servedBy
      additionalPrinterColumns:
        - type: string
          name: Node
          jsonPath: .spec.nodeName
        - type: string
          name: Pool
          jsonPath: .spec.poolName
        - type: string
          name: Capacity
          jsonPath: .status.capacity
        - type: string
          name: Phase
          jsonPath: .status.phase
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - type: string
          name: Claim
          jsonPath: .status.claim
        - type: string
          name: Policy
          jsonPath: .spec.deletionPolicy
        - type: string
          name: Publish
          jsonPath: .spec.publish
          priority: 1
        - type: string
          name: Path
          jsonPath: .status.path
          priority: 1
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                nodeName:
                  type: string
                  maxLength: 253
                  description: The Node whose disks hold the volume.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                size:
                  anyOf:
                    - type: integer
                    - type: string
                  description: The least size. It can be raised, and lowered again down to what is allocated.
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                      message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                      reason: FieldValueForbidden
                poolName:
                  default: default
                  type: string
                  maxLength: 253
                  description: The LocalPool that the storage comes from.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                volumeMode:
                  default: Filesystem
                  description: Whether pods get a filesystem or a raw device.
                  type: string
                  enum:
                    - Filesystem
                    - Block
                fsType:
                  description: The filesystem to make on a device; ext4 when left out.
                  type: string
                  enum:
                    - ext4
                    - xfs
                mkfsOptions:
                  description: Arguments for mkfs, one an item.
                  maxItems: 32
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 256
                mountOptions:
                  description: Options for the next time that it is mounted.
                  maxItems: 32
                  type: array
                  items:
                    type: string
                    maxLength: 256
                    description: One option.
                    x-kubernetes-validations:
                      - rule: self.matches(r'^[A-Za-z0-9_]\S*$')
                        message: must be one mount option such as noatime, with no space or leading "-"
                accessModes:
                  default:
                    - ReadWriteOnce
                  description: ReadWriteOnce or ReadWriteOncePod. The Many modes need a shared pool, or for ReadOnlyMany CSI.
                  minItems: 1
                  maxItems: 3
                  type: array
                  items:
                    type: string
                    enum:
                      - ReadWriteOnce
                      - ReadWriteOncePod
                      - ReadWriteMany
                      - ReadOnlyMany
                storageClassName:
                  default: ""
                  type: string
                  maxLength: 253
                  description: The class of its PersistentVolume.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                claimRef:
                  type: object
                  properties:
                    namespace:
                      type: string
                      maxLength: 253
                      description: Its namespace.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    name:
                      type: string
                      maxLength: 253
                      description: Its name.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    uid:
                      description: Filled in at the first binding. Remove it to bind another claim.
                      type: string
                      maxLength: 64
                  required:
                    - namespace
                    - name
                  description: The one claim that may use the volume. The first binding is noted here; change it to rebind.
                  x-kubernetes-validations:
                    - rule: (self.name == oldSelf.name && self.__namespace__ == oldSelf.__namespace__) || !has(self.uid) || !has(oldSelf.uid) || self.uid != oldSelf.uid
                      message: remove uid when naming another claim
                deletionPolicy:
                  default: Delete
                  description: What deleting this object does to the data.
                  type: string
                  enum:
                    - Delete
                    - Retain
                publish:
                  description: The form of its PersistentVolume; Local when left out. A change takes effect once no pod uses it.
                  type: string
                  enum:
                    - Local
                    - CSI
                ioLimits:
                  description: "The most that each pod may do on it. It needs publish: CSI."
                  type: object
                  properties:
                    readIOPS:
                      description: Reads in a second.
                      type: integer
                      minimum: 2
                      maximum: 1000000000
                    writeIOPS:
                      description: Writes in a second.
                      type: integer
                      minimum: 2
                      maximum: 1000000000
                    readBytesPerSecond:
                      anyOf:
                        - type: integer
                        - type: string
                      description: Bytes read in a second.
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                        - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                          message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                          reason: FieldValueForbidden
                    writeBytesPerSecond:
                      anyOf:
                        - type: integer
                        - type: string
                      description: Bytes written in a second.
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                        - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                          message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                          reason: FieldValueForbidden
                encryption:
                  description: "Makes new storage a LUKS2 device, and must be set for storage that is one. It needs publish: CSI."
                  type: object
                  properties:
                    secretRef:
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: Its namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        name:
                          type: string
                          maxLength: 253
                          description: Its name.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                      required:
                        - namespace
                        - name
                      description: The Secret whose key "passphrase" opens it.
                  required:
                    - secretRef
                attributesClass:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      description: Its name.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    ioLimits:
                      type: object
                      properties:
                        readIOPS:
                          description: Reads in a second.
                          type: integer
                          minimum: 2
                          maximum: 1000000000
                        writeIOPS:
                          description: Writes in a second.
                          type: integer
                          minimum: 2
                          maximum: 1000000000
                        readBytesPerSecond:
                          anyOf:
                            - type: integer
                            - type: string
                          description: Bytes read in a second.
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                            - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                              message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                              reason: FieldValueForbidden
                        writeBytesPerSecond:
                          anyOf:
                            - type: integer
                            - type: string
                          description: Bytes written in a second.
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                            - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                              message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                              reason: FieldValueForbidden
                      description: Its parameters, each of which overrides the same one in spec.ioLimits.
                  required:
                    - name
                    - ioLimits
                  description: The claim's VolumeAttributesClass. The controller fills it in.
                source:
                  type: object
                  properties:
                    volumeName:
                      type: string
                      maxLength: 253
                      description: A LocalVolume to clone.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    snapshot:
                      description: A LocalSnapshot to restore.
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: Its namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        name:
                          type: string
                          maxLength: 253
                          description: Its name.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                      required:
                        - namespace
                        - name
                    copyAcrossNodes:
                      description: Fetch the data from the agent of a source on any node, or in any pool. It needs moves.enabled.
                      type: boolean
                    changeVolumeMode:
                      description: Allow another volumeMode than the source has.
                      type: boolean
                    instant:
                      description: It is a temporary snapshot for a backup, which thick storage can have too.
                      type: object
                      properties:
                        volumeID:
                          type: string
                          maxLength: 129
                          description: The source's storage. Any other is not copied.
                        volumeNames:
                          maxItems: 16
                          type: array
                          items:
                            type: string
                            maxLength: 253
                          description: All LocalVolumes that are cut at this instant, this one too.
                      required:
                        - volumeID
                        - volumeNames
                    moveName:
                      description: Only an earlier release wrote this, on a move's copy.
                      type: string
                      maxLength: 253
                  description: Start as a copy of thin storage, which lies in the same pool on the same node unless told.
                  x-kubernetes-validations:
                    - rule: has(self.volumeName) != has(self.snapshot)
                      message: set exactly one of volumeName and snapshot
                import:
                  type: object
                  properties:
                    logicalVolume:
                      type: string
                      maxLength: 127
                      description: The LV's name in the pool's volume group, before the import.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[A-Za-z0-9_+][-A-Za-z0-9_+.]*$')
                          message: must be the name of an LV, without its volume group
                    formerPV:
                      description: The manifest of the PersistentVolume that this volume replaced, as JSON, for an undo.
                      type: string
                      maxLength: 32768
                    undo:
                      description: "Withdraw: publish no PersistentVolume. Untag: also take our tags off the LV, which is final."
                      type: string
                      enum:
                        - Withdraw
                        - Untag
                  required:
                    - logicalVolume
                  description: Take over an existing LV as it is. kubectl localvolume import writes this.
                  x-kubernetes-validations:
                    - rule: has(self.logicalVolume) == has(oldSelf.logicalVolume) && (!has(self.logicalVolume) || self.logicalVolume == oldSelf.logicalVolume)
                      message: logicalVolume is immutable
                      fieldPath: .logicalVolume
                    - rule: has(self.formerPV) == has(oldSelf.formerPV) && (!has(self.formerPV) || self.formerPV == oldSelf.formerPV)
                      message: formerPV is immutable
                      fieldPath: .formerPV
                    - rule: "!has(oldSelf.undo) || oldSelf.undo != 'Untag' || (has(self.undo) && self.undo == 'Untag')"
                      message: Untag is final; delete this volume and import the LV again
                      fieldPath: .undo
                disk:
                  description: "In a discovery pool: the entry that the volume stands for."
                  type: string
                  minLength: 1
                  maxLength: 255
                volumeID:
                  type: string
                  maxLength: 129
                  description: "Leave empty for new storage. When set, that storage is attached as it is: never created or formatted."
                  x-kubernetes-validations:
                    - rule: self.matches(r'^([A-Za-z0-9][-A-Za-z0-9]*:[A-Za-z0-9][-A-Za-z0-9]*)?$')
                      message: must be the volumeID of a LocalVolume, LocalSnapshot or LeakedVolume, copied whole
                restores:
                  description: The LocalRestores that have given the claim data, each by its name and source. None of them runs again.
                  maxItems: 256
                  type: array
                  items:
                    type: string
                    maxLength: 64
                temporaryFor:
                  description: The backup or restore whose Job uses the volume. When that ends, it is deleted with no delay.
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                        - LocalBackup
                        - LocalRestore
                      description: Its kind.
                    namespace:
                      type: string
                      maxLength: 253
                      description: Its namespace.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    name:
                      type: string
                      maxLength: 253
                      description: Its name.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    uid:
                      type: string
                      maxLength: 64
                      description: Its UID.
                  required:
                    - kind
                    - namespace
                    - name
                    - uid
              required:
                - nodeName
                - size
              description: The volume wanted. Its place, modes, class, source and filesystem cannot change.
              x-kubernetes-validations:
                - rule: has(self.volumeMode) == has(oldSelf.volumeMode) && (!has(self.volumeMode) || self.volumeMode == oldSelf.volumeMode)
                  message: volumeMode is immutable
                  fieldPath: .volumeMode
                - rule: has(self.fsType) == has(oldSelf.fsType) && (!has(self.fsType) || self.fsType == oldSelf.fsType)
                  message: fsType is immutable
                  fieldPath: .fsType
                - rule: has(self.mkfsOptions) == has(oldSelf.mkfsOptions) && (!has(self.mkfsOptions) || self.mkfsOptions == oldSelf.mkfsOptions)
                  message: mkfsOptions is immutable
                  fieldPath: .mkfsOptions
                - rule: has(self.accessModes) == has(oldSelf.accessModes) && (!has(self.accessModes) || self.accessModes == oldSelf.accessModes)
                  message: accessModes is immutable
                  fieldPath: .accessModes
                - rule: has(self.storageClassName) == has(oldSelf.storageClassName) && (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)
                  message: storageClassName is immutable
                  fieldPath: .storageClassName
                - rule: has(self.source) == has(oldSelf.source) && (!has(self.source) || self.source == oldSelf.source)
                  message: source is immutable
                  fieldPath: .source
                - rule: has(self.temporaryFor) == has(oldSelf.temporaryFor) && (!has(self.temporaryFor) || self.temporaryFor == oldSelf.temporaryFor)
                  message: temporaryFor is immutable
                  fieldPath: .temporaryFor
                - rule: "!has(self.ioLimits) || (has(self.publish) && self.publish == 'CSI')"
                  message: "ioLimits needs publish: CSI"
                  fieldPath: .publish
                - rule: "!has(self.encryption) || (has(self.publish) && self.publish == 'CSI')"
                  message: "encryption needs publish: CSI"
                  fieldPath: .publish
                - rule: "!has(self.attributesClass) || (has(self.publish) && self.publish == 'CSI')"
                  message: "attributesClass needs publish: CSI"
                  fieldPath: .publish
                - rule: "!(has(self.ioLimits) && has(self.ioLimits.readBytesPerSecond)) || (type(self.ioLimits.readBytesPerSecond) == int ? quantity('0').add(int(self.ioLimits.readBytesPerSecond)) : quantity(self.ioLimits.readBytesPerSecond)).compareTo(quantity('1024')) >= 0 || (oldSelf.hasValue() ? (has(oldSelf.value().ioLimits) && has(oldSelf.value().ioLimits.readBytesPerSecond) && self.ioLimits.readBytesPerSecond == oldSelf.value().ioLimits.readBytesPerSecond) : (has(self.volumeID) || has(self.source)))"
                  optionalOldSelf: true
                  message: "must be at least 1Ki a second: 100 means bytes and 100m a tenth of one, so write 100Mi"
                  reason: FieldValueForbidden
                  fieldPath: .ioLimits.readBytesPerSecond
                - rule: "!(has(self.ioLimits) && has(self.ioLimits.writeBytesPerSecond)) || (type(self.ioLimits.writeBytesPerSecond) == int ? quantity('0').add(int(self.ioLimits.writeBytesPerSecond)) : quantity(self.ioLimits.writeBytesPerSecond)).compareTo(quantity('1024')) >= 0 || (oldSelf.hasValue() ? (has(oldSelf.value().ioLimits) && has(oldSelf.value().ioLimits.writeBytesPerSecond) && self.ioLimits.writeBytesPerSecond == oldSelf.value().ioLimits.writeBytesPerSecond) : (has(self.volumeID) || has(self.source)))"
                  optionalOldSelf: true
                  message: "must be at least 1Ki a second: 100 means bytes and 100m a tenth of one, so write 100Mi"
                  reason: FieldValueForbidden
                  fieldPath: .ioLimits.writeBytesPerSecond
                - rule: has(self.__import__) == has(oldSelf.__import__)
                  message: import is immutable
                  fieldPath: .import
                - rule: "!has(self.__import__) || !(has(self.source) || has(self.disk) || has(self.mkfsOptions))"
                  message: an imported volume takes no source, disk or mkfsOptions
                  fieldPath: .import
                - rule: "!has(self.__import__) || self.deletionPolicy == 'Retain' || (has(self.volumeID) && self.volumeID != '' && !has(self.__import__.undo))"
                  message: must be Retain until the LV has been imported, and during an undo
                  fieldPath: .deletionPolicy
                - rule: self.volumeMode != 'Block' || !(has(self.fsType) || has(self.mkfsOptions) || has(self.mountOptions))
                  message: a Block volume takes no fsType, mkfsOptions or mountOptions
                  fieldPath: .volumeMode
                - rule: size(self.accessModes) == 1 || !('ReadWriteOncePod' in self.accessModes)
                  message: ReadWriteOncePod cannot be combined with another mode
                  fieldPath: .accessModes
            status:
              description: What the controller and the agent have seen.
              default:
                phase: Pending
              type: object
              properties:
                phase:
                  description: "Lost: the node is there but the storage is not. Orphaned: the Node is gone. Both heal by themselves."
                  type: string
                  enum:
                    - Pending
                    - Ready
                    - Lost
                    - Orphaned
                    - Deleting
                volumeID:
                  description: The storage that an agent has taken up for this object.
                  type: string
                  maxLength: 129
                capacity:
                  description: The real size.
                  type: string
                  maxLength: 32
                volumeMode:
                  description: What the storage was made as.
                  type: string
                  enum:
                    - Filesystem
                    - Block
                fsType:
                  description: The filesystem that the agent made on the device, if any.
                  type: string
                  enum:
                    - ext4
                    - xfs
                encrypted:
                  description: The storage is a LUKS device.
                  type: boolean
                keyFingerprint:
                  description: A short, salted hash of the passphrase that last opened the data.
                  type: string
                  maxLength: 128
                servedBy:
                  description: "In a shared pool: the node whose agent does the work at present."
                  type: string
                  maxLength: 253
                path:
                  description: The device or directory on the node.
                  type: string
                  maxLength: 4096
                diskID:
                  description: "For a discovered device: its WWN or serial number."
                  type: string
                  maxLength: 4096
                importedName:
                  description: The name that its LV had before it was imported.
                  type: string
                  maxLength: 253
                sizeEnforced:
                  description: "False when a pod can write past the size: a directory with no quota."
                  type: boolean
                usage:
                  type: object
                  properties:
                    filesystem:
                      description: Its filesystem, as it was when last mounted.
                      type: object
                      properties:
                        usedBytes:
                          type: integer
                          minimum: 0
                          description: What its files take.
                        freeBytes:
                          type: integer
                          minimum: 0
                          description: What a pod can still write.
                        totalBytes:
                          type: integer
                          minimum: 0
                          description: Its size.
                        inodesPercent:
                          description: How many of its inodes are taken.
                          type: integer
                        volumeBytes:
                          type: integer
                          minimum: 0
                          description: The volume's size when the filesystem last changed its own.
                      required:
                        - usedBytes
                        - freeBytes
                        - totalBytes
                        - volumeBytes
                    thinBytes:
                      type: integer
                      minimum: 0
                      description: What it maps of its thin pool, alone or with its snapshots.
                  description: How full it is. This is written only when a figure crosses a threshold, so it can be off by 5% of the size.
                growUpTo:
                  description: The size up to which its claim grows by itself, from its class or its annotation.
                  type: string
                  maxLength: 32
                claim:
                  description: The claim that spec.claimRef names, as NAMESPACE/NAME.
                  type: string
                  maxLength: 320
                claimCopy:
                  description: "Under a deletionDelay: the claim's size, labels and annotations as JSON, for an undelete."
                  type: string
                  maxLength: 245760
                boundClaim:
                  description: The claim that the volume was last seen bound to.
                  type: object
                  properties:
                    uid:
                      type: string
                      maxLength: 64
                      description: The claim's UID.
                    seenBy:
                      type: string
                      maxLength: 64
                      description: This object's UID then, so that a restored status proves nothing.
                    namespaceUID:
                      description: The UID of the claim's namespace.
                      type: string
                      maxLength: 64
                  required:
                    - uid
                    - seenBy
                savedMetadata:
                  description: "While it is being published anew: what the next PersistentVolume takes over from the last, as JSON."
                  type: string
                  maxLength: 65536
                move:
                  description: Set while a LocalMove or a LocalRestore has the volume.
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      description: The LocalMove or LocalRestore.
                    uid:
                      type: string
                      maxLength: 64
                      description: Its UID.
                    stage:
                      type: string
                      enum:
                        - Copying
                        - Stopping
                        - Fencing
                        - Switching
                        - Returning
                      description: "From Stopping until the switch, it has no PersistentVolume. Returning: that is called off."
                    restore:
                      description: Set if it is a LocalRestore.
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: The namespace of the LocalRestore.
                        note:
                          type: string
                          maxLength: 64
                          description: What the switch adds to spec.restores.
                        incoming:
                          description: The data that it is switched to.
                          type: object
                          properties:
                            disk:
                              description: "In a discovery pool: its entry."
                              type: string
                              maxLength: 255
                            mountOptions:
                              description: Its mount options.
                              maxItems: 32
                              type: array
                              items:
                                type: string
                                maxLength: 256
                            secretRef:
                              description: "If it is encrypted: the Secret that opens it."
                              type: object
                              properties:
                                namespace:
                                  type: string
                                  maxLength: 253
                                  description: Its namespace.
                                name:
                                  type: string
                                  maxLength: 253
                                  description: Its name.
                              required:
                                - namespace
                                - name
                            keyFingerprint:
                              description: A short, salted hash of the passphrase that last opened the data.
                              type: string
                              maxLength: 128
                            recordName:
                              description: The LeakedVolume that has it, if it is deleted data.
                              type: string
                              maxLength: 253
                            retain:
                              description: It was being kept, so the volume turns Retain.
                              type: boolean
                            restores:
                              description: That record's notes of restores.
                              maxItems: 256
                              type: array
                              items:
                                type: string
                                maxLength: 64
                        replaced:
                          description: The data that it leaves, for the record.
                          type: object
                          properties:
                            disk:
                              description: "In a discovery pool: its entry."
                              type: string
                              maxLength: 255
                            mountOptions:
                              description: Its mount options.
                              maxItems: 32
                              type: array
                              items:
                                type: string
                                maxLength: 256
                            secretRef:
                              description: "If it is encrypted: the Secret that opens it."
                              type: object
                              properties:
                                namespace:
                                  type: string
                                  maxLength: 253
                                  description: Its namespace.
                                name:
                                  type: string
                                  maxLength: 253
                                  description: Its name.
                              required:
                                - namespace
                                - name
                            keyFingerprint:
                              description: A short, salted hash of the passphrase that last opened the data.
                              type: string
                              maxLength: 128
                            reason:
                              type: string
                              enum:
                                - Deleted
                                - Retained
                                - NodeRemoved
                                - StorageMissing
                              description: The reason of its record.
                            size:
                              type: string
                              maxLength: 32
                              description: Its size.
                            diskID:
                              description: "For a discovered device: its WWN or serial number."
                              type: string
                              maxLength: 4096
                          required:
                            - reason
                            - size
                      required:
                        - namespace
                        - note
                    copyName:
                      description: The LocalReplica that it is to be switched to, unless the data is on record.
                      type: string
                      maxLength: 253
                    from:
                      type: object
                      properties:
                        nodeName:
                          type: string
                          maxLength: 253
                          description: Its node.
                        poolName:
                          type: string
                          maxLength: 253
                          description: Its pool.
                        volumeID:
                          type: string
                          maxLength: 129
                          description: Its ID.
                      required:
                        - nodeName
                        - poolName
                        - volumeID
                      description: The storage that it leaves.
                    to:
                      description: The storage that it is switched to.
                      type: object
                      properties:
                        nodeName:
                          type: string
                          maxLength: 253
                          description: Its node.
                        poolName:
                          type: string
                          maxLength: 253
                          description: Its pool.
                        volumeID:
                          type: string
                          maxLength: 129
                          description: Its ID.
                      required:
                        - nodeName
                        - poolName
                        - volumeID
                    fence:
                      description: The fence under which that was verified.
                      type: string
                      maxLength: 64
                    savedMetadata:
                      description: What the next PersistentVolume takes over from the last, as JSON.
                      type: string
                      maxLength: 65536
                  required:
                    - name
                    - uid
                    - stage
                    - from
                fence:
                  description: Names the fence that the agent has put on the storage, for a switch.
                  type: string
                  maxLength: 64
                copy:
                  description: "On a restore or a clone across nodes: the agent's progress."
                  type: object
                  properties:
                    step:
                      type: string
                      enum:
                        - Filling
                        - Checking
                        - CaughtUp
                        - Verified
                      description: The first pass; comparing checksums; little is left; it equals the fenced source.
                    offset:
                      description: Where a first pass over a device resumes.
                      type: integer
                    bytesDone:
                      type: integer
                      description: How much of the present pass is done.
                    bytesTotal:
                      type: integer
                      description: How much the present pass has to go through.
                    bytesSent:
                      type: integer
                      description: How much has been sent in all.
                    bytesPerSecond:
                      description: The present rate of the pass.
                      type: integer
                    fence:
                      description: The fence under which it was verified.
                      type: string
                      maxLength: 64
                  required:
                    - step
                    - bytesDone
                    - bytesTotal
                    - bytesSent
                copyOrder:
                  description: Only an earlier release wrote this.
                  type: object
                  properties:
                    bytesPerSecond:
                      description: The most to copy in a second.
                      type: integer
                    fence:
                      description: The source is fenced, so the last pass can begin.
                      type: string
                      maxLength: 64
                usedWith:
                  description: The other claims of its last pod, which move with it.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 253
                conditions:
                  description: Ready, NodePresent and DeletionApproved from the controller; StorageReady, InUse, Degraded on RAID, and FilesystemFault once there has been one, from the agent.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: Storage on one node's disks, published as a PersistentVolume of the same name.
          x-kubernetes-validations:
            - rule: self.spec.nodeName == oldSelf.spec.nodeName || (has(oldSelf.status) && has(oldSelf.status.move) && has(oldSelf.status.move.to) && has(self.spec.volumeID) && oldSelf.status.move.stage == 'Switching' && self.spec.nodeName == oldSelf.status.move.to.nodeName && self.spec.poolName == oldSelf.status.move.to.poolName && self.spec.volumeID == oldSelf.status.move.to.volumeID)
              message: nodeName is immutable; a LocalMove changes it, and takes the data along
              fieldPath: .spec.nodeName
            - rule: self.spec.poolName == oldSelf.spec.poolName || (has(oldSelf.status) && has(oldSelf.status.move) && has(oldSelf.status.move.to) && has(self.spec.volumeID) && oldSelf.status.move.stage == 'Switching' && self.spec.nodeName == oldSelf.status.move.to.nodeName && self.spec.poolName == oldSelf.status.move.to.poolName && self.spec.volumeID == oldSelf.status.move.to.volumeID)
              message: poolName is immutable; a LocalMove changes it, and takes the data along
              fieldPath: .spec.poolName
            - rule: "!has(oldSelf.spec.volumeID) || oldSelf.spec.volumeID == '' || (has(self.spec.volumeID) && self.spec.volumeID == oldSelf.spec.volumeID) || (has(oldSelf.status) && has(oldSelf.status.move) && has(oldSelf.status.move.to) && has(self.spec.volumeID) && oldSelf.status.move.stage == 'Switching' && self.spec.nodeName == oldSelf.status.move.to.nodeName && self.spec.poolName == oldSelf.status.move.to.poolName && self.spec.volumeID == oldSelf.status.move.to.volumeID)"
              message: volumeID is immutable once it is set
              fieldPath: .spec.volumeID
            - rule: has(self.spec.disk) == has(oldSelf.spec.disk) && (!has(self.spec.disk) || self.spec.disk == oldSelf.spec.disk) || (has(oldSelf.status) && has(oldSelf.status.move) && has(oldSelf.status.move.to) && has(self.spec.volumeID) && oldSelf.status.move.stage == 'Switching' && self.spec.nodeName == oldSelf.status.move.to.nodeName && self.spec.poolName == oldSelf.status.move.to.poolName && self.spec.volumeID == oldSelf.status.move.to.volumeID)
              message: disk is immutable
              fieldPath: .spec.disk
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.move) || !(oldSelf.status.move.stage in ['Fencing', 'Switching']) || !has(oldSelf.spec.claimRef) || !has(oldSelf.spec.claimRef.uid) || (has(self.spec.claimRef) && self.spec.claimRef == oldSelf.spec.claimRef)"
              message: claimRef cannot change while a LocalMove or a LocalRestore switches the volume; try again when that has ended
              fieldPath: .spec.claimRef
            - rule: "!has(self.spec.volumeID) || self.spec.volumeID == '' || !has(self.status) || !has(self.status.volumeID) || self.spec.volumeID == self.status.volumeID || has(self.status.move)"
              message: this object already has storage of its own; create another to attach a different volumeID
              fieldPath: .spec.volumeID
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.capacity) || !(type(self.spec.size) == int ? quantity('0').add(int(self.spec.size)) : quantity(self.spec.size)).isLessThan((type(oldSelf.spec.size) == int ? quantity('0').add(int(oldSelf.spec.size)) : quantity(oldSelf.spec.size))) || !(type(self.spec.size) == int ? quantity('0').add(int(self.spec.size)) : quantity(self.spec.size)).isLessThan(quantity(oldSelf.status.capacity))"
              message: size cannot go below what is allocated (status.capacity)
              fieldPath: .spec.size
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localsnapshots.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Namespaced
  names:
    kind: LocalSnapshot
    listKind: LocalSnapshotList
    plural: localsnapshots
    singular: localsnapshot
    shortNames:
      - lsnap
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.nodeName
        - jsonPath: .spec.poolName
      additionalPrinterColumns:
        - type: string
          name: Claim
          jsonPath: .spec.claimName
        - type: string
          name: Node
          jsonPath: .spec.nodeName
        - type: string
          name: Capacity
          jsonPath: .status.capacity
        - type: string
          name: Group
          jsonPath: .spec.group.name
          priority: 1
        - type: string
          name: Taken
          jsonPath: .status.creationTime
        - type: string
          name: Phase
          jsonPath: .status.phase
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                claimName:
                  type: string
                  maxLength: 253
                  description: The claim to take a snapshot of, in this namespace. Its pool must be thin.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                group:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      description: The same in all of them, and in no other snapshot of the namespace.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    size:
                      type: integer
                      minimum: 1
                      maximum: 16
                      description: How many they are. None is taken until all exist.
                  required:
                    - name
                    - size
                  description: Take it at one instant with other snapshots, whose claims are on the same node.
                deletionPolicy:
                  default: Delete
                  description: What deleting this object does to the data.
                  type: string
                  enum:
                    - Delete
                    - Retain
                nodeName:
                  type: string
                  maxLength: 253
                  description: The source's node. The controller fills it in.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                poolName:
                  type: string
                  maxLength: 253
                  description: The source's pool. The controller fills it in.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                volumeID:
                  type: string
                  maxLength: 129
                  description: Leave empty for a new snapshot. When set, a kept snapshot of this namespace is attached.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^([A-Za-z0-9][-A-Za-z0-9]*:[A-Za-z0-9][-A-Za-z0-9]*)?$')
                      message: must be the volumeID of a LocalVolume, LocalSnapshot or LeakedVolume, copied whole
              required:
                - claimName
              description: The snapshot wanted. Only deletionPolicy can change.
              x-kubernetes-validations:
                - rule: has(self.claimName) == has(oldSelf.claimName) && (!has(self.claimName) || self.claimName == oldSelf.claimName)
                  message: claimName is immutable
                  fieldPath: .claimName
                - rule: has(self.group) == has(oldSelf.group) && (!has(self.group) || self.group == oldSelf.group)
                  message: group is immutable
                  fieldPath: .group
                - rule: "!has(oldSelf.nodeName) || oldSelf.nodeName == '' || (has(self.nodeName) && self.nodeName == oldSelf.nodeName)"
                  message: nodeName is immutable once it is set
                  fieldPath: .nodeName
                - rule: "!has(oldSelf.poolName) || oldSelf.poolName == '' || (has(self.poolName) && self.poolName == oldSelf.poolName)"
                  message: poolName is immutable once it is set
                  fieldPath: .poolName
                - rule: "!has(oldSelf.volumeID) || oldSelf.volumeID == '' || (has(self.volumeID) && self.volumeID == oldSelf.volumeID)"
                  message: volumeID is immutable once it is set
                  fieldPath: .volumeID
                - rule: "!has(self.volumeID) || self.volumeID == '' || (has(self.nodeName) && has(self.poolName))"
                  message: volumeID needs nodeName and poolName
                  fieldPath: .volumeID
            status:
              description: What the controller and the agent have seen.
              type: object
              properties:
                phase:
                  description: "Lost: the node is there but the storage is not. Orphaned: the Node is gone. Both heal by themselves."
                  type: string
                  enum:
                    - Pending
                    - Ready
                    - Lost
                    - Orphaned
                    - Deleting
                volumeID:
                  description: The storage that an agent has taken up for this object.
                  type: string
                  maxLength: 129
                capacity:
                  description: The real size.
                  type: string
                  maxLength: 32
                volumeMode:
                  description: What the storage was made as.
                  type: string
                  enum:
                    - Filesystem
                    - Block
                fsType:
                  description: The filesystem that the agent made on the device, if any.
                  type: string
                  enum:
                    - ext4
                    - xfs
                encrypted:
                  description: The storage is a LUKS device.
                  type: boolean
                keyFingerprint:
                  description: A short, salted hash of the passphrase that last opened the data.
                  type: string
                  maxLength: 128
                servedBy:
                  description: "In a shared pool: the node whose agent does the work at present."
                  type: string
                  maxLength: 253
                sourceVolumeID:
                  description: The claim's storage, as the controller has verified it.
                  type: string
                  maxLength: 129
                group:
                  description: The group that it is taken with, as the controller has verified it.
                  type: object
                  properties:
                    sourceVolumeID:
                      type: string
                      maxLength: 129
                      description: The claim's storage, as the controller has verified it.
                    memberUIDs:
                      maxItems: 16
                      type: array
                      items:
                        type: string
                        maxLength: 64
                      description: All snapshots of the group.
                  required:
                    - sourceVolumeID
                    - memberUIDs
                request:
                  description: What was asked for, as the controller has verified it.
                  type: object
                  properties:
                    claimUID:
                      type: string
                      maxLength: 64
                      description: The claim that it is to be taken of, and of no other.
                    claimedSize:
                      type: string
                      maxLength: 32
                      description: The size that was asked for there, which is enough to restore it.
                    storageClassName:
                      description: The claim's class, with which a restore makes it again.
                      type: string
                      maxLength: 253
                    accessModes:
                      description: The claim's access modes.
                      maxItems: 3
                      type: array
                      items:
                        type: string
                        enum:
                          - ReadWriteOnce
                          - ReadWriteOncePod
                          - ReadWriteMany
                          - ReadOnlyMany
                    time:
                      type: string
                      maxLength: 40
                      format: date-time
                      description: When it was asked for, or its claim and group were first there. It fails ten minutes later.
                  required:
                    - claimUID
                    - claimedSize
                    - time
                schedule:
                  description: The LocalSnapshotSchedule that it was taken for, as the controller has verified it.
                  type: object
                  properties:
                    uid:
                      type: string
                      maxLength: 64
                      description: The schedule's UID.
                    terms:
                      type: string
                      maxLength: 512
                      description: Its keep, schedule and timeZone at the time.
                    run:
                      type: integer
                      description: The number of the run.
                    expired:
                      description: It has expired under those same terms, and so gets no deletionDelay.
                      type: boolean
                  required:
                    - uid
                    - terms
                    - run
                blocks:
                  type: object
                  properties:
                    bookedBytes:
                      type: integer
                      minimum: 0
                      description: What it keeps that the snapshot before it does not. This counts against keptDataPercent.
                    exclusiveBytes:
                      type: integer
                      minimum: 0
                      description: What it holds alone, and its removal would free.
                  required:
                    - bookedBytes
                    - exclusiveBytes
                  description: What it takes of its thin pool, once the agent has counted that.
                namespaceUID:
                  description: "While kept data is being attached: the UID of this namespace."
                  type: string
                  maxLength: 64
                encryption:
                  description: Where its source's key was kept.
                  type: object
                  properties:
                    secretRef:
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: Its namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        name:
                          type: string
                          maxLength: 253
                          description: Its name.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                      required:
                        - namespace
                        - name
                      description: The Secret whose key "passphrase" opens it.
                  required:
                    - secretRef
                creationTime:
                  type: string
                  format: date-time
                  description: The moment whose data it holds, by its node's clock.
                conditions:
                  description: Ready, NodePresent and DeletionApproved from the controller; StorageReady and InUse from the agent.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: A thin snapshot of a claim, on the same disks. A claim restores it through dataSourceRef.
          x-kubernetes-validations:
            - rule: "!has(self.spec.volumeID) || self.spec.volumeID == '' || !has(self.status) || !has(self.status.volumeID) || self.spec.volumeID == self.status.volumeID"
              message: this object already has storage of its own; create another to attach a different volumeID
              fieldPath: .spec.volumeID
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localsnapshotschedules.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Namespaced
  names:
    kind: LocalSnapshotSchedule
    listKind: LocalSnapshotScheduleList
    plural: localsnapshotschedules
    singular: localsnapshotschedule
    shortNames:
      - lsched
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: string
          name: Schedule
          jsonPath: .spec.schedule
        - type: string
          name: Zone
          jsonPath: .spec.timeZone
          priority: 1
        - type: date
          name: Last success
          jsonPath: .status.lastSuccessTime
        - type: string
          name: Next
          jsonPath: .status.nextTime
        - type: string
          name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                selector:
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must have these values.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                    matchExpressions:
                      description: Requirements that must all hold.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to the values.
                          values:
                            description: The values, for In and NotIn.
                            maxItems: 1000
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                  description: The claims of this namespace to take snapshots of. {} is all of them.
                schedule:
                  type: string
                  maxLength: 256
                  description: When to take them, as in a CronJob.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^\s*(@[a-zA-Z]+|\S+(\s+\S+){4})\s*$')
                      message: must be five fields (minute, hour, day of month, month, day of week) such as "0 2 * * *", or a word such as @daily. Put a zone in timeZone
                timeZone:
                  description: The zone of the schedule and of keep, such as Europe/Berlin. UTC if left out.
                  type: string
                  maxLength: 64
                suspend:
                  default: false
                  description: Take no snapshot or backup, and let none expire.
                  type: boolean
                keep:
                  description: "Which Ready snapshots of each claim stay, as restic forget counts them. Left out: none is taken."
                  type: object
                  properties:
                    last:
                      description: The newest ones.
                      type: integer
                      minimum: 0
                      maximum: 1000
                    hourly:
                      description: The newest of each of this many hours that have one.
                      type: integer
                      minimum: 0
                      maximum: 1000
                    daily:
                      description: The same for days.
                      type: integer
                      minimum: 0
                      maximum: 1000
                    weekly:
                      description: The same for weeks, which begin on Monday.
                      type: integer
                      minimum: 0
                      maximum: 1000
                    monthly:
                      description: The same for months.
                      type: integer
                      minimum: 0
                      maximum: 1000
                  x-kubernetes-validations:
                    - rule: (has(self.last) && self.last > 0) || (has(self.hourly) && self.hourly > 0) || (has(self.daily) && self.daily > 0) || (has(self.weekly) && self.weekly > 0) || (has(self.monthly) && self.monthly > 0)
                      message: "keeps nothing: set at least one of last, hourly, daily, weekly, monthly to 1 or more"
                backup:
                  description: Back the claims up at each of the times, by one LocalBackup for the claims of each pod.
                  type: object
                  properties:
                    secretName:
                      type: string
                      maxLength: 253
                      description: The Secret of this namespace that holds restic's environment.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    allowLive:
                      default: false
                      description: Read a directory or a whole disk while it is written to. It has no snapshot, so files may be torn.
                      type: boolean
                    runAsUser:
                      description: "The user that the Job runs as. Left out: that of the claims' pod."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    keep:
                      type: object
                      properties:
                        last:
                          description: The newest ones.
                          type: integer
                          minimum: 0
                          maximum: 1000
                        hourly:
                          description: The newest of each of this many hours that have one.
                          type: integer
                          minimum: 0
                          maximum: 1000
                        daily:
                          description: The same for days.
                          type: integer
                          minimum: 0
                          maximum: 1000
                        weekly:
                          description: The same for weeks, which begin on Monday.
                          type: integer
                          minimum: 0
                          maximum: 1000
                        monthly:
                          description: The same for months.
                          type: integer
                          minimum: 0
                          maximum: 1000
                      x-kubernetes-validations:
                        - rule: (has(self.last) && self.last > 0) || (has(self.hourly) && self.hourly > 0) || (has(self.daily) && self.daily > 0) || (has(self.weekly) && self.weekly > 0) || (has(self.monthly) && self.monthly > 0)
                          message: "keeps nothing: set at least one of last, hourly, daily, weekly, monthly to 1 or more"
                      description: Which backups of each claim stay. All others expire.
                  required:
                    - secretName
                    - keep
              required:
                - selector
                - schedule
              description: The snapshots and backups wanted.
              x-kubernetes-validations:
                - rule: has(self.keep) || has(self.backup)
                  message: set keep, backup or both
            status:
              description: What the controller has done.
              type: object
              properties:
                lastSuccessTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: Every claim that it serves has a good snapshot and backup, as asked for, of this time or later.
                nextTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When the next run is due.
                run:
                  description: The latest run.
                  type: object
                  properties:
                    number:
                      type: integer
                      description: This counts the runs, and so orders them whatever the clock does.
                    time:
                      type: string
                      maxLength: 40
                      format: date-time
                      description: When it began.
                    waiting:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        maxLength: 253
                      description: The claims that it has yet to take up. It waits for them until the next run.
                  required:
                    - number
                    - time
                    - waiting
                upkeep:
                  description: The care of its repository.
                  type: object
                  properties:
                    time:
                      type: string
                      maxLength: 40
                      format: date-time
                      description: When expired backups were last looked for.
                    pruneTime:
                      type: string
                      maxLength: 40
                      format: date-time
                      description: When their space was last freed, and the repository checked.
                  required:
                    - time
                conditions:
                  description: "Ready: whether it serves every claim that it selects; the message names the others. Pruned: how the last care of its repository went."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: Takes snapshots or backups of claims at set times, and deletes the old ones.
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: the name must have at most 63 characters, as it becomes a label
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localreplicas.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Cluster
  names:
    kind: LocalReplica
    listKind: LocalReplicaList
    plural: localreplicas
    singular: localreplica
    shortNames:
      - lreplica
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.nodeName
        - jsonPath: .spec.poolName
      additionalPrinterColumns:
        - type: string
          name: Volume
          jsonPath: .spec.volume.name
        - type: string
          name: Node
          jsonPath: .spec.nodeName
        - type: string
          name: Pool
          jsonPath: .spec.poolName
        - type: string
          name: Capacity
          jsonPath: .status.capacity
        - type: string
          name: Step
          jsonPath: .status.copy.step
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                volume:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      description: The LocalVolume.
                    uid:
                      type: string
                      maxLength: 64
                      description: Its UID.
                    volumeID:
                      description: The storage that it had then.
                      type: string
                      maxLength: 129
                    claim:
                      description: The claim that it had then.
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: Its namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        name:
                          type: string
                          maxLength: 253
                          description: Its name.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                      required:
                        - namespace
                        - name
                  required:
                    - name
                    - uid
                  description: The volume that it is for. Without a source it follows that volume, which has the newer data.
                  x-kubernetes-validations:
                    - rule: has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name)
                      message: name is immutable
                      fieldPath: .name
                    - rule: has(self.uid) == has(oldSelf.uid) && (!has(self.uid) || self.uid == oldSelf.uid)
                      message: uid is immutable
                      fieldPath: .uid
                    - rule: has(self.volumeID) == has(oldSelf.volumeID) && (!has(self.volumeID) || self.volumeID == oldSelf.volumeID)
                      message: volumeID is immutable
                      fieldPath: .volumeID
                source:
                  type: object
                  properties:
                    snapshot:
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: Its namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        name:
                          type: string
                          maxLength: 253
                          description: Its name.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                      required:
                        - namespace
                        - name
                      description: The LocalSnapshot.
                    volumeID:
                      type: string
                      maxLength: 129
                      description: Its storage. A later snapshot of the same name is not copied.
                    copyAcrossNodes:
                      description: The snapshot is on another node, or in another pool.
                      type: boolean
                    restore:
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: Its namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        name:
                          type: string
                          maxLength: 253
                          description: Its name.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        uid:
                          type: string
                          maxLength: 64
                          description: Its UID.
                      required:
                        - namespace
                        - name
                        - uid
                      description: The LocalRestore that needs the copy.
                  required:
                    - snapshot
                    - volumeID
                    - restore
                  description: "For a restore: it is a copy of this snapshot, made once."
                nodeName:
                  type: string
                  maxLength: 253
                  description: The Node whose disks hold the replica.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                poolName:
                  type: string
                  maxLength: 253
                  description: The LocalPool that the storage comes from.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                size:
                  anyOf:
                    - type: integer
                    - type: string
                  description: The least size.
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                      message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                      reason: FieldValueForbidden
                volumeMode:
                  type: string
                  enum:
                    - Filesystem
                    - Block
                  description: The volume's mode.
                fsType:
                  description: The filesystem on the volume's device, if any.
                  type: string
                  enum:
                    - ext4
                    - xfs
                encryption:
                  description: "If the volume is encrypted: where its key is kept."
                  type: object
                  properties:
                    secretRef:
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: Its namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        name:
                          type: string
                          maxLength: 253
                          description: Its name.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                      required:
                        - namespace
                        - name
                      description: The Secret whose key "passphrase" opens it.
                  required:
                    - secretRef
                deletionPolicy:
                  default: Delete
                  description: What deleting this object does to the data.
                  type: string
                  enum:
                    - Delete
                    - Retain
              required:
                - volume
                - nodeName
                - poolName
                - size
                - volumeMode
              description: The replica wanted. The controller writes this, and only deletionPolicy is meant to be changed.
              x-kubernetes-validations:
                - rule: has(self.nodeName) == has(oldSelf.nodeName) && (!has(self.nodeName) || self.nodeName == oldSelf.nodeName)
                  message: nodeName is immutable
                  fieldPath: .nodeName
                - rule: has(self.poolName) == has(oldSelf.poolName) && (!has(self.poolName) || self.poolName == oldSelf.poolName)
                  message: poolName is immutable
                  fieldPath: .poolName
                - rule: has(self.size) == has(oldSelf.size) && (!has(self.size) || self.size == oldSelf.size)
                  message: size is immutable
                  fieldPath: .size
                - rule: has(self.volumeMode) == has(oldSelf.volumeMode) && (!has(self.volumeMode) || self.volumeMode == oldSelf.volumeMode)
                  message: volumeMode is immutable
                  fieldPath: .volumeMode
                - rule: has(self.fsType) == has(oldSelf.fsType) && (!has(self.fsType) || self.fsType == oldSelf.fsType)
                  message: fsType is immutable
                  fieldPath: .fsType
                - rule: has(self.source) == has(oldSelf.source) && (!has(self.source) || self.source == oldSelf.source)
                  message: source is immutable
                  fieldPath: .source
            status:
              description: What the controller and the agent have seen.
              default:
                phase: Pending
              type: object
              properties:
                phase:
                  description: Pending until it is deleted, since no pod can have it.
                  type: string
                  enum:
                    - Pending
                    - Ready
                    - Lost
                    - Orphaned
                    - Deleting
                volumeID:
                  description: The storage that an agent has taken up for this object.
                  type: string
                  maxLength: 129
                capacity:
                  description: The real size.
                  type: string
                  maxLength: 32
                volumeMode:
                  description: What the storage was made as.
                  type: string
                  enum:
                    - Filesystem
                    - Block
                fsType:
                  description: The filesystem that the agent made on the device, if any.
                  type: string
                  enum:
                    - ext4
                    - xfs
                encrypted:
                  description: The storage is a LUKS device.
                  type: boolean
                keyFingerprint:
                  description: A short, salted hash of the passphrase that last opened the data.
                  type: string
                  maxLength: 128
                servedBy:
                  description: "In a shared pool: the node whose agent does the work at present."
                  type: string
                  maxLength: 253
                copy:
                  description: The agent's progress.
                  type: object
                  properties:
                    step:
                      type: string
                      enum:
                        - Filling
                        - Checking
                        - CaughtUp
                        - Verified
                      description: The first pass; comparing checksums; little is left; it equals the fenced source.
                    offset:
                      description: Where a first pass over a device resumes.
                      type: integer
                    bytesDone:
                      type: integer
                      description: How much of the present pass is done.
                    bytesTotal:
                      type: integer
                      description: How much the present pass has to go through.
                    bytesSent:
                      type: integer
                      description: How much has been sent in all.
                    bytesPerSecond:
                      description: The present rate of the pass.
                      type: integer
                    fence:
                      description: The fence under which it was verified.
                      type: string
                      maxLength: 64
                  required:
                    - step
                    - bytesDone
                    - bytesTotal
                    - bytesSent
                copyOrder:
                  description: What the controller asks of the agent.
                  type: object
                  properties:
                    bytesPerSecond:
                      description: The most to copy in a second.
                      type: integer
                    refreshSeconds:
                      description: "While many moves wait: the least time between two passes."
                      type: integer
                    fence:
                      description: The source is fenced, so the last pass can begin.
                      type: string
                      maxLength: 64
                conditions:
                  description: Ready, NodePresent, Superseded and DeletionApproved from the controller; StorageReady and InUse from the agent.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: Storage that follows a LocalVolume, or copies a snapshot for it. No pod can have it until a switch.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localmoves.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Cluster
  names:
    kind: LocalMove
    listKind: LocalMoveList
    plural: localmoves
    singular: localmove
    shortNames:
      - lmove
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: string
          name: From
          jsonPath: .status.fromNodeName
        - type: string
          name: To
          jsonPath: .status.nodeName
        - type: string
          name: Phase
          jsonPath: .status.phase
        - type: string
          name: Progress
          jsonPath: .status.progress
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Complete")].reason
        - type: string
          name: Volumes
          jsonPath: .spec.volumeNames
          priority: 1
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Complete")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                volumeNames:
                  minItems: 1
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 253
                    description: A LocalVolume.
                    x-kubernetes-validations:
                      - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                  description: The volumes, which move together.
                  x-kubernetes-list-type: set
                nodeName:
                  type: string
                  maxLength: 253
                  description: "Where to. Left out: a node where they fit and their pod can run."
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                poolName:
                  type: string
                  maxLength: 253
                  description: "The pool there. Left out: each keeps its own."
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                cutover:
                  default: Evict
                  description: Evict stops the pod when little is left to copy. WhenUnused waits until someone else does.
                  type: string
                  enum:
                    - Evict
                    - WhenUnused
                bytesPerSecond:
                  anyOf:
                    - type: integer
                    - type: string
                  description: The most that is copied in a second while the pod runs.
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                      message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                      reason: FieldValueForbidden
                switchTimeout:
                  default: 5m
                  type: string
                  maxLength: 16
                  description: For how long the switch may make no progress before it is given up, and the pod starts on its former storage.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[1-9][0-9]{0,3}[smh]$')
                      message: must be a whole number of seconds, minutes or hours, such as 90s or 5m
              required:
                - volumeNames
              description: The move wanted. Deleting it before the switch calls it off.
              x-kubernetes-validations:
                - rule: has(self.volumeNames) == has(oldSelf.volumeNames) && (!has(self.volumeNames) || self.volumeNames == oldSelf.volumeNames)
                  message: volumeNames is immutable
                  fieldPath: .volumeNames
                - rule: has(self.nodeName) == has(oldSelf.nodeName) && (!has(self.nodeName) || self.nodeName == oldSelf.nodeName)
                  message: nodeName is immutable
                  fieldPath: .nodeName
                - rule: has(self.poolName) == has(oldSelf.poolName) && (!has(self.poolName) || self.poolName == oldSelf.poolName)
                  message: poolName is immutable
                  fieldPath: .poolName
                - rule: "!(has(self.bytesPerSecond)) || (type(self.bytesPerSecond) == int ? quantity('0').add(int(self.bytesPerSecond)) : quantity(self.bytesPerSecond)).compareTo(quantity('1024')) >= 0 || (oldSelf.hasValue() ? (has(oldSelf.value().bytesPerSecond) && self.bytesPerSecond == oldSelf.value().bytesPerSecond) : (false))"
                  optionalOldSelf: true
                  message: "must be at least 1Ki a second: 100 means bytes and 100m a tenth of one, so write 100Mi"
                  reason: FieldValueForbidden
                  fieldPath: .bytesPerSecond
            status:
              description: How far it is.
              default:
                phase: Pending
              type: object
              properties:
                phase:
                  description: The pod runs while Copying, and is stopped while Switching.
                  type: string
                  enum:
                    - Pending
                    - Copying
                    - Switching
                    - Succeeded
                    - Failed
                nodeName:
                  description: The node that the volumes go to.
                  type: string
                  maxLength: 253
                fromNodeName:
                  description: The node that they leave.
                  type: string
                  maxLength: 253
                volumes:
                  description: Those that have to move.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        description: The LocalVolume.
                      uid:
                        type: string
                        maxLength: 64
                        description: Its UID.
                      fromVolumeID:
                        type: string
                        maxLength: 129
                        description: The storage that it leaves.
                      poolName:
                        type: string
                        maxLength: 253
                        description: The pool that it goes to.
                      volumeID:
                        description: "Once committed: its verified copy."
                        type: string
                        maxLength: 129
                      fence:
                        description: "Once committed: the fence under which that was verified."
                        type: string
                        maxLength: 64
                    required:
                      - name
                      - uid
                      - fromVolumeID
                      - poolName
                committed:
                  description: Every copy is verified, and the move only goes forward.
                  type: boolean
                bytesDone:
                  description: How much of the present pass is done.
                  type: integer
                bytesTotal:
                  description: How much the present pass has to go through.
                  type: integer
                bytesSent:
                  description: How much has been sent in all.
                  type: integer
                bytesPerSecond:
                  description: The present rate of the pass.
                  type: integer
                progress:
                  description: How much of the first pass is done. It never goes back.
                  type: string
                  maxLength: 16
                progressTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When the move last got further.
                pauseTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When the volumes were last found unused, to be switched.
                completionTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When it succeeded or failed.
                conditions:
                  description: "Complete: True once it has succeeded. Until then, what it does or waits for."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: Moves volumes to another node or pool. Their claims, PersistentVolumes and names stay.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localrestores.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Namespaced
  names:
    kind: LocalRestore
    listKind: LocalRestoreList
    plural: localrestores
    singular: localrestore
    shortNames:
      - lrestore
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: string
          name: Phase
          jsonPath: .status.phase
        - type: string
          name: Progress
          jsonPath: .status.progress
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Complete")].reason
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Complete")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                snapshotNames:
                  minItems: 1
                  maxItems: 2000
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: A LocalSnapshot.
                  description: LocalSnapshots, each to be put back under its claim.
                  x-kubernetes-list-type: set
                volumeSnapshotNames:
                  minItems: 1
                  maxItems: 2000
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: A VolumeSnapshot.
                  description: VolumeSnapshots, each to be put back under its claim.
                  x-kubernetes-list-type: set
                groupName:
                  type: string
                  maxLength: 253
                  description: A group of LocalSnapshots, all to be put back under their claims.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                deleted:
                  description: "Deleted claims and snapshots. With no name in it: all of the namespace."
                  type: object
                  properties:
                    claimNames:
                      minItems: 1
                      maxItems: 2000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: A claim.
                      description: The deleted claims.
                      x-kubernetes-list-type: set
                      nullable: true
                    snapshotNames:
                      minItems: 1
                      maxItems: 2000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: A snapshot.
                      description: The deleted LocalSnapshots and VolumeSnapshots.
                      x-kubernetes-list-type: set
                      nullable: true
                    recordNames:
                      minItems: 1
                      maxItems: 2000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: A record.
                      description: "LeakedVolumes: to pick among several of one name, or to go back to replaced data."
                      x-kubernetes-list-type: set
                      nullable: true
                backup:
                  type: object
                  properties:
                    secretName:
                      type: string
                      maxLength: 253
                      description: The Secret of this namespace that holds restic's environment.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    id:
                      type: string
                      maxLength: 64
                      description: One backup.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[0-9a-f]{8,}$')
                          message: must be a backup's ID, such as 4f2a91c0, in quotes
                    before:
                      type: string
                      maxLength: 40
                      format: date-time
                      description: The latest backups whose data is of this time or earlier.
                    claimNames:
                      minItems: 1
                      maxItems: 2000
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        description: A claim.
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                            message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                      description: Only these claims.
                      x-kubernetes-list-type: set
                    fromNamespace:
                      type: string
                      maxLength: 253
                      description: The namespace that was backed up, if it had another name.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    storageClassName:
                      type: string
                      maxLength: 253
                      description: "The class of the claims that are made. Left out: the one they had."
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    runAsUser:
                      description: "The user that the Job runs as. Left out: the one that made the backup."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                  required:
                    - secretName
                  description: "Backups in a restic repository. With neither id nor before: the latest of each claim."
                  x-kubernetes-validations:
                    - rule: "!has(self.id) || !has(self.before)"
                      message: set id or before, and not both
                replace:
                  default: false
                  description: It may change the data under a claim, and delete its pods.
                  type: boolean
                planOnly:
                  default: false
                  description: Only fill in the status. Set it to false to go ahead.
                  type: boolean
                allowDifferentTimes:
                  default: false
                  description: Claims that are used together may get snapshots that were not taken at one instant.
                  type: boolean
                switchTimeout:
                  default: 5m
                  type: string
                  maxLength: 16
                  description: For how long the switch may make no progress before it is given up, and the pod starts on its former storage.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[1-9][0-9]{0,3}[smh]$')
                      message: must be a whole number of seconds, minutes or hours, such as 90s or 5m
              description: The restore wanted. Deleting it before the switch calls it off.
              x-kubernetes-validations:
                - rule: "[has(self.snapshotNames), has(self.volumeSnapshotNames), has(self.groupName), has(self.deleted), has(self.backup)].exists_one(isSet, isSet)"
                  message: set exactly one of snapshotNames, volumeSnapshotNames, groupName, deleted, backup
            status:
              description: The plan, and how far it is.
              default:
                phase: Pending
              type: object
              properties:
                phase:
                  description: Pods run while it is Preparing, and are stopped while it is Switching.
                  type: string
                  enum:
                    - Pending
                    - Planned
                    - Preparing
                    - Switching
                    - Succeeded
                    - Failed
                claims:
                  description: The claims that get data.
                  maxItems: 2000
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        description: The claim.
                      action:
                        type: string
                        enum:
                          - Replace
                          - Bind
                          - Create
                        description: Its volume is switched to the data; it has no volume, and gets one; or it is gone, and is made again.
                      source:
                        type: string
                        maxLength: 512
                        description: Where the data comes from, in words.
                      dataTime:
                        type: string
                        maxLength: 40
                        format: date-time
                        description: When the snapshot or backup was taken, or the data went on record.
                      volumeName:
                        type: string
                        maxLength: 253
                        description: The LocalVolume and PersistentVolume that serve it afterwards.
                      replacedRecord:
                        type: string
                        maxLength: 253
                        description: The LeakedVolume that keeps what the claim held before.
                      recordName:
                        type: string
                        maxLength: 253
                        description: The LeakedVolume that has the data.
                      snapshot:
                        description: The LocalSnapshot that has the data.
                        type: object
                        properties:
                          namespace:
                            type: string
                            maxLength: 253
                            description: Its namespace.
                          name:
                            type: string
                            maxLength: 253
                            description: Its name.
                          volumeID:
                            type: string
                            maxLength: 129
                            description: Its storage.
                        required:
                          - namespace
                          - name
                          - volumeID
                      backup:
                        type: object
                        properties:
                          id:
                            type: string
                            maxLength: 64
                            description: The backup's ID.
                          snapshotID:
                            type: string
                            maxLength: 64
                            pattern: ^[0-9a-f]+$
                            description: restic's snapshot of this claim.
                          path:
                            type: string
                            maxLength: 512
                            description: Its path in that snapshot.
                          volumeMode:
                            type: string
                            enum:
                              - Filesystem
                              - Block
                            description: What it was.
                          sizeBytes:
                            type: integer
                            minimum: 0
                            exclusiveMinimum: true
                            description: The least size of a volume that holds it.
                          since:
                            type: string
                            maxLength: 40
                            format: date-time
                            description: When its data began, on this claim or an earlier one.
                          top:
                            description: The filesystem's top directory.
                            type: object
                            properties:
                              uid:
                                type: integer
                                description: Its user.
                              gid:
                                type: integer
                                description: Its group.
                              mode:
                                type: integer
                                description: Its mode.
                            required:
                              - uid
                              - gid
                              - mode
                          user:
                            type: object
                            properties:
                              runAsNonRoot:
                                type: boolean
                                description: "False: it runs as root, with only the capabilities that files need."
                              runAsUser:
                                description: Its user.
                                type: integer
                              runAsGroup:
                                description: Its group.
                                type: integer
                              fsGroup:
                                description: The group that its volumes are given to.
                                type: integer
                              supplementalGroups:
                                description: Its other groups.
                                maxItems: 64
                                type: array
                                items:
                                  type: integer
                              seLinuxLevel:
                                description: Its SELinux level.
                                type: string
                                maxLength: 256
                            required:
                              - runAsNonRoot
                            description: Whom the Job runs as.
                          claim:
                            description: The claim to make, if it is gone.
                            type: object
                            properties:
                              size:
                                description: The size that it asked for.
                                type: string
                                maxLength: 64
                              labels:
                                description: Its labels.
                                type: object
                                additionalProperties:
                                  type: string
                              annotations:
                                description: Its annotations, less those about its binding.
                                type: object
                                additionalProperties:
                                  type: string
                              omitted:
                                description: Names the labels and annotations that were too large to keep.
                                type: string
                                maxLength: 1024
                              storageClassName:
                                type: string
                                maxLength: 253
                                description: Its class.
                              accessModes:
                                maxItems: 3
                                type: array
                                items:
                                  type: string
                                  enum:
                                    - ReadWriteOnce
                                    - ReadWriteOncePod
                                    - ReadWriteMany
                                    - ReadOnlyMany
                                description: Its access modes.
                            required:
                              - storageClassName
                              - accessModes
                          filledID:
                            description: The storage that has been filled and verified.
                            type: string
                            maxLength: 129
                        required:
                          - id
                          - snapshotID
                          - path
                          - volumeMode
                          - sizeBytes
                          - since
                          - user
                        description: The backup that has the data.
                      nodeName:
                        type: string
                        maxLength: 253
                        description: The node that the data is on afterwards.
                      poolName:
                        type: string
                        maxLength: 253
                        description: Its pool there.
                      volumeID:
                        description: The storage that the claim gets. For a snapshot's copy it is set at the commit.
                        type: string
                        maxLength: 129
                      claimUID:
                        description: The claim's UID. For one that is made again it is set at the commit.
                        type: string
                        maxLength: 64
                      fromVolumeID:
                        description: The storage that the claim leaves.
                        type: string
                        maxLength: 129
                      reclaimPolicy:
                        description: "Once committed: the reclaim policy of a new volume."
                        type: string
                        enum:
                          - Delete
                          - Retain
                      key:
                        description: "For encrypted data: the key that must open it."
                        type: object
                        properties:
                          secretRef:
                            type: object
                            properties:
                              namespace:
                                type: string
                                maxLength: 253
                                description: Its namespace.
                              name:
                                type: string
                                maxLength: 253
                                description: Its name.
                            required:
                              - namespace
                              - name
                            description: Its Secret.
                          fingerprint:
                            description: A short, salted hash of the passphrase that last opened the data.
                            type: string
                            maxLength: 128
                        required:
                          - secretRef
                    required:
                      - name
                      - action
                      - source
                      - dataTime
                      - volumeName
                      - nodeName
                      - poolName
                snapshots:
                  description: The snapshots that are undeleted.
                  maxItems: 2000
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        description: The LocalSnapshot or VolumeSnapshot.
                      recordName:
                        type: string
                        maxLength: 253
                        description: The LeakedVolume that has its data.
                      volumeID:
                        type: string
                        maxLength: 129
                        description: Its storage.
                      key:
                        description: "For encrypted data: the key that must open it."
                        type: object
                        properties:
                          secretRef:
                            type: object
                            properties:
                              namespace:
                                type: string
                                maxLength: 253
                                description: Its namespace.
                              name:
                                type: string
                                maxLength: 253
                                description: Its name.
                            required:
                              - namespace
                              - name
                            description: Its Secret.
                          fingerprint:
                            description: A short, salted hash of the passphrase that last opened the data.
                            type: string
                            maxLength: 128
                        required:
                          - secretRef
                    required:
                      - name
                      - recordName
                      - volumeID
                pods:
                  description: The first of the pods that are deleted, as they were when it was planned.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    maxLength: 253
                    description: A pod.
                warnings:
                  description: What to know before going ahead.
                  maxItems: 50
                  type: array
                  items:
                    type: string
                    maxLength: 4096
                    description: A warning.
                deleted:
                  description: "Under planOnly with `deleted`: the namespace's newest records."
                  maxItems: 500
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - claim
                          - snapshot
                        description: What the data belonged to.
                      name:
                        type: string
                        maxLength: 253
                        description: Its name.
                      record:
                        type: string
                        maxLength: 253
                        description: The LeakedVolume.
                      reason:
                        type: string
                        maxLength: 32
                        description: The record's reason.
                      nodeName:
                        type: string
                        maxLength: 253
                        description: Its node.
                      poolName:
                        type: string
                        maxLength: 253
                        description: Its pool.
                      size:
                        type: string
                        maxLength: 64
                        description: Its size.
                      deleted:
                        type: string
                        maxLength: 40
                        format: date-time
                        description: When it went on record.
                      deletionPolicy:
                        type: string
                        enum:
                          - Delete
                          - Retain
                        description: "Delete: it is being purged."
                      purgeAfter:
                        type: string
                        maxLength: 40
                        format: date-time
                        description: "When it is purged. Left out: it is kept for good."
                      reachable:
                        type: boolean
                        description: Its node, its agent and its disk are there.
                    required:
                      - kind
                      - name
                      - record
                      - reason
                      - nodeName
                      - poolName
                      - size
                      - deleted
                      - deletionPolicy
                      - reachable
                backups:
                  description: "Under planOnly with `backup`: the newest that the repository holds."
                  maxItems: 200
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        maxLength: 64
                        description: Its ID.
                      time:
                        type: string
                        maxLength: 40
                        format: date-time
                        description: It has all that was written up to this time.
                      namespace:
                        type: string
                        maxLength: 253
                        description: "Its namespace. Left out: plain restic has made it."
                      schedule:
                        type: string
                        maxLength: 253
                        description: The schedule that made it.
                      claimNames:
                        maxItems: 16
                        type: array
                        items:
                          type: string
                          maxLength: 253
                          description: A claim.
                        description: Its claims.
                      bytes:
                        type: integer
                        description: The size of its files and Block volumes.
                    required:
                      - id
                      - time
                      - claimNames
                      - bytes
                plannedFor:
                  description: Stands for the name and the source that the plan was made for.
                  type: string
                  maxLength: 64
                committed:
                  description: All of the data is ready, and the restore only goes forward.
                  type: boolean
                progress:
                  description: How much of the present phase is done.
                  type: string
                  maxLength: 16
                startTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When it went ahead. Until then it has changed nothing.
                progressTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When it last got further.
                pauseTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When no pod could start with the claims any more.
                completionTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When it succeeded or failed.
                conditions:
                  description: "Complete: True once it has succeeded. Until then, what it does or waits for."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: Gives claims of its namespace the data of snapshots or backups, or their deleted data. It runs only once.
          x-kubernetes-validations:
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.snapshotNames) == has(oldSelf.spec.snapshotNames) && (!has(self.spec.snapshotNames) || self.spec.snapshotNames == oldSelf.spec.snapshotNames)"
              message: snapshotNames cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.snapshotNames
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.volumeSnapshotNames) == has(oldSelf.spec.volumeSnapshotNames) && (!has(self.spec.volumeSnapshotNames) || self.spec.volumeSnapshotNames == oldSelf.spec.volumeSnapshotNames)"
              message: volumeSnapshotNames cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.volumeSnapshotNames
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.groupName) == has(oldSelf.spec.groupName) && (!has(self.spec.groupName) || self.spec.groupName == oldSelf.spec.groupName)"
              message: groupName cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.groupName
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.deleted) == has(oldSelf.spec.deleted) && (!has(self.spec.deleted) || self.spec.deleted == oldSelf.spec.deleted)"
              message: deleted cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.deleted
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.backup) == has(oldSelf.spec.backup) && (!has(self.spec.backup) || self.spec.backup == oldSelf.spec.backup)"
              message: backup cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.backup
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.replace) == has(oldSelf.spec.replace) && (!has(self.spec.replace) || self.spec.replace == oldSelf.spec.replace)"
              message: replace cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.replace
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.planOnly) == has(oldSelf.spec.planOnly) && (!has(self.spec.planOnly) || self.spec.planOnly == oldSelf.spec.planOnly)"
              message: planOnly cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.planOnly
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.allowDifferentTimes) == has(oldSelf.spec.allowDifferentTimes) && (!has(self.spec.allowDifferentTimes) || self.spec.allowDifferentTimes == oldSelf.spec.allowDifferentTimes)"
              message: allowDifferentTimes cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.allowDifferentTimes
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localbackups.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Namespaced
  names:
    kind: LocalBackup
    listKind: LocalBackupList
    plural: localbackups
    singular: localbackup
    shortNames:
      - lbackup
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: string
          name: Phase
          jsonPath: .status.phase
        - type: string
          name: ID
          jsonPath: .status.id
        - type: string
          name: Data time
          jsonPath: .status.dataTime
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Complete")].reason
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Complete")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                claimNames:
                  minItems: 1
                  maxItems: 16
                  type: array
                  items:
                    type: string
                    maxLength: 253
                    description: A claim.
                    x-kubernetes-validations:
                      - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                  description: The claims, which must be on one node.
                  x-kubernetes-list-type: set
                selector:
                  description: The same, by their labels.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must have these values.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                    matchExpressions:
                      description: Requirements that must all hold.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to the values.
                          values:
                            description: The values, for In and NotIn.
                            maxItems: 1000
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                secretName:
                  type: string
                  maxLength: 253
                  description: The Secret of this namespace that holds restic's environment.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                allowLive:
                  default: false
                  description: Read a directory or a whole disk while it is written to. It has no snapshot, so files may be torn.
                  type: boolean
                runAsUser:
                  description: "The user that the Job runs as. Left out: that of the claims' pod."
                  type: integer
                  minimum: 0
                  maximum: 2147483647
              required:
                - secretName
              description: The backup wanted. It cannot change.
              x-kubernetes-validations:
                - rule: has(self.claimNames) != has(self.selector)
                  message: set exactly one of claimNames and selector
                - rule: self == oldSelf
                  message: a LocalBackup cannot change; create another
            status:
              description: How far it is.
              default:
                phase: Pending
              type: object
              properties:
                phase:
                  description: The snapshots are taken while it is Preparing, and read while it is Running.
                  type: string
                  enum:
                    - Pending
                    - Preparing
                    - Running
                    - Succeeded
                    - Failed
                claims:
                  description: The claims that it is of.
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        description: The claim.
                      uid:
                        type: string
                        maxLength: 64
                        description: Its UID.
                      volumeName:
                        type: string
                        maxLength: 253
                        description: Its LocalVolume.
                      volumeID:
                        type: string
                        maxLength: 129
                        description: Its storage.
                      size:
                        type: string
                        maxLength: 64
                        description: The size that its volume asked for.
                      snapshotName:
                        type: string
                        maxLength: 253
                        description: "The LocalVolume and the claim of its temporary snapshot. Left out: it is read live."
                    required:
                      - name
                      - uid
                      - volumeName
                      - volumeID
                      - size
                nodeName:
                  type: string
                  maxLength: 253
                  description: Their node.
                user:
                  description: Whom its Job runs as.
                  type: object
                  properties:
                    runAsNonRoot:
                      type: boolean
                      description: "False: it runs as root, with only the capabilities that files need."
                    runAsUser:
                      description: Its user.
                      type: integer
                    runAsGroup:
                      description: Its group.
                      type: integer
                    fsGroup:
                      description: The group that its volumes are given to.
                      type: integer
                    supplementalGroups:
                      description: Its other groups.
                      maxItems: 64
                      type: array
                      items:
                        type: integer
                    seLinuxLevel:
                      description: Its SELinux level.
                      type: string
                      maxLength: 256
                  required:
                    - runAsNonRoot
                id:
                  type: string
                  maxLength: 64
                  description: "Once it has succeeded: what a LocalRestore names it by."
                dataTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: It has all that was written up to this time.
                bytesRead:
                  description: The size of the files that were new or had changed, and of Block volumes.
                  type: integer
                bytesAdded:
                  description: How much it has added to the repository.
                  type: integer
                completionTime:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: When it succeeded or failed.
                conditions:
                  description: "Complete: True once it has succeeded. Until then, what it does or waits for."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: Backs up one instant of some claims to a restic repository. Deleting it deletes no backup.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localnodes.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Cluster
  names:
    kind: LocalNode
    listKind: LocalNodeList
    plural: localnodes
    singular: localnode
    shortNames:
      - lnode
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: string
          name: Healthy
          jsonPath: .status.conditions[?(@.type=="StorageReady")].status
        - type: string
          name: Pools
          jsonPath: .status.summary
        - type: string
          name: Version
          jsonPath: .status.agentVersion
          priority: 1
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="StorageReady")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              description: The agent's latest report.
              type: object
              properties:
                agentVersion:
                  description: The agent's version.
                  type: string
                metadataOnly:
                  description: The agent activates, wipes and formats nothing.
                  type: boolean
                tools:
                  description: The versions of the host's tools.
                  type: object
                  additionalProperties:
                    type: string
                moves:
                  description: Set if the agent takes part in moves.
                  type: object
                  properties:
                    address:
                      type: string
                      maxLength: 300
                      description: Where other agents reach it, as HOST:PORT.
                    publicKey:
                      type: string
                      maxLength: 1024
                      description: Its key until it restarts, as base64 of the SubjectPublicKeyInfo.
                  required:
                    - address
                    - publicKey
                csi:
                  description: The agent serves the CSI node plugin.
                  type: boolean
                temporarySnapshots:
                  description: The agent takes the snapshots that backups read.
                  type: boolean
                unusedDisks:
                  description: The disks on which udev sees nothing, if the node has an LVM pool.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: Its stable name.
                      path:
                        type: string
                        description: The kernel's name for it.
                      size:
                        type: string
                        description: Its size.
                    required:
                      - name
                      - path
                      - size
                summary:
                  description: The pools in one line.
                  type: string
                pools:
                  description: Each pool that selects this node or has storage on it.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The LocalPool.
                      health:
                        type: string
                        enum:
                          - Healthy
                          - Degraded
                          - Missing
                          - Unknown
                        description: "Degraded: present, with a problem. Missing: not on this node. Unknown: the disks could not be read."
                      message:
                        description: What is wrong.
                        type: string
                      observedGeneration:
                        description: The pool's generation at the last scan, while it has lvm.add or lvm.retire for this node.
                        type: integer
                      location:
                        type: string
                        description: The volume group or the path.
                      identity:
                        description: The volume group's UUID or the directory's marker, as last seen.
                        type: string
                      size:
                        description: The size of the storage.
                        type: string
                      free:
                        description: What new volumes can get, after the reserve and the overcommit limit.
                        type: string
                      largestVolume:
                        description: The largest one volume that fits.
                        type: string
                      limit:
                        description: "In a thin pool: the setting that bounds that."
                        type: string
                      nearLimit:
                        description: "In a thin pool: why schedules add no more snapshots, if they do not."
                        type: string
                      thin:
                        description: The real use of a thin pool.
                        type: object
                        properties:
                          dataPercent:
                            type: integer
                            description: How much of the data area is written.
                          metadataPercent:
                            type: integer
                            description: How much of the metadata area is used.
                          pressure:
                            description: Writes are about to fail for lack of space, or do. Each claim in the pool is told.
                            type: string
                            enum:
                              - NearlyFull
                              - Full
                        required:
                          - dataPercent
                          - metadataPercent
                      raid:
                        description: The state of the RAID under the pool's volumes.
                        type: object
                        properties:
                          degradedVolumes:
                            type: integer
                            description: The volumes that work, but lack a leg or their checksums.
                          syncPercent:
                            description: How far the slowest rebuild or synchronisation is, while there is one.
                            type: integer
                          scrubMismatches:
                            type: integer
                            description: The sectors in which the last scrubs found legs to differ.
                          integrityMismatches:
                            type: integer
                            description: The reads that have failed their checksum since the volumes were activated.
                        required:
                          - degradedVolumes
                          - scrubMismatches
                          - integrityMismatches
                      group:
                        description: The volume group of an LVM pool.
                        type: object
                        properties:
                          disks:
                            type: array
                            items:
                              type: string
                            description: Its disks, as last seen.
                          members:
                            description: The same in detail.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: Its stable name, or the one that it last had.
                                uuid:
                                  type: string
                                  description: The UUID of its physical volume.
                                path:
                                  description: The kernel's name for it, while it is plugged in.
                                  type: string
                                state:
                                  type: string
                                  enum:
                                    - Active
                                    - Missing
                                    - Retiring
                                  description: A missing disk that is being retired is Retiring, and has no path.
                                size:
                                  type: string
                                  description: Its size.
                                used:
                                  type: string
                                  description: How much of it LVs have.
                                moved:
                                  description: How much of that the present step of its retirement has copied.
                                  type: string
                                wipedPercent:
                                  description: How much of its free space has been wiped, while that is under way.
                                  type: number
                                unused:
                                  description: By how much it has grown without the group using that; see lvm.extend.
                                  type: string
                                message:
                                  description: Why its retirement waits, or why it takes no volumes.
                                  type: string
                                volumes:
                                  description: The volumes, snapshots (NAMESPACE/NAME) and replicas (LocalReplica NAME) that lie on it. Left out in a group of one disk.
                                  type: array
                                  items:
                                    type: string
                                awaitedBy:
                                  description: Those of them that wait, as this disk may have writes that their other RAID legs lack.
                                  type: array
                                  items:
                                    type: string
                                otherWritesOf:
                                  description: Those of them that have gone on without this disk, although it has writes that their other legs lack.
                                  type: array
                                  items:
                                    type: string
                              required:
                                - name
                                - uuid
                                - state
                                - size
                                - used
                          sequence:
                            description: The sequence number of LVM's metadata at the last scan.
                            type: integer
                          heldBy:
                            description: The other node that has marked it, so that this one changes nothing.
                            type: string
                        required:
                          - disks
                      disks:
                        description: The disks that were taken or rejected.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The discovery entry, or the stable device path.
                            state:
                              type: string
                              enum:
                                - Offered
                                - Taken
                                - Rejected
                              description: Offered disks are about to become volumes, or to join the group.
                            reason:
                              description: Why it was rejected.
                              type: string
                            size:
                              description: Its size.
                              type: string
                            volumeMode:
                              description: What a volume on it would be.
                              type: string
                              enum:
                                - Filesystem
                                - Block
                            diskID:
                              description: The WWN or serial number of a device that a discovery pool offers.
                              type: string
                          required:
                            - name
                            - state
                      failedChecks:
                        description: What the pool needs of the host and does not find.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The check.
                            message:
                              type: string
                              description: What to mend.
                          required:
                            - name
                            - message
                    required:
                      - name
                      - health
                      - location
                conditions:
                  description: "StorageReady: whether every pool is healthy and every host check passes."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          description: What the agent sees on the Node of the same name.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: leakedvolumes.localvolume.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: localvolume.io
  scope: Cluster
  names:
    kind: LeakedVolume
    listKind: LeakedVolumeList
    plural: leakedvolumes
    singular: leakedvolume
    shortNames:
      - lleak
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.nodeName
        - jsonPath: .spec.formerClaim.namespace
        - jsonPath: .spec.successor.claim.namespace
        - jsonPath: .status.servedBy
      additionalPrinterColumns:
        - type: string
          name: Node
          jsonPath: .spec.nodeName
        - type: string
          name: Pool
          jsonPath: .spec.poolName
        - type: string
          name: Size
          jsonPath: .spec.size
        - type: string
          name: Reason
          jsonPath: .spec.reason
        - type: string
          name: Policy
          jsonPath: .spec.deletionPolicy
        - type: string
          name: Former owner
          jsonPath: .spec.formerOwner.name
        - type: string
          name: Purge after
          jsonPath: .spec.purgeAfter
        - type: string
          name: Former claim
          jsonPath: .spec.formerClaim.name
          priority: 1
        - type: string
          name: Volume ID
          jsonPath: .spec.volumeID
          priority: 1
        - type: string
          name: Waiting for
          jsonPath: .status.conditions[?(@.type=="DeletionApproved")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                nodeName:
                  type: string
                  maxLength: 253
                  description: The node whose disks hold the storage.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                poolName:
                  type: string
                  maxLength: 253
                  description: Its pool.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                volumeID:
                  type: string
                  minLength: 1
                  maxLength: 129
                  description: Its identity. Create a LocalVolume with it to recover the data.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^([A-Za-z0-9][-A-Za-z0-9]*:[A-Za-z0-9][-A-Za-z0-9]*)?$')
                      message: must be the volumeID of a LocalVolume, LocalSnapshot or LeakedVolume, copied whole
                size:
                  anyOf:
                    - type: integer
                    - type: string
                  description: Its size.
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) >= 0"
                      message: 'must be a quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                      reason: FieldValueForbidden
                reason:
                  type: string
                  enum:
                    - NodeRemoved
                    - StorageMissing
                    - Retained
                    - Unreferenced
                    - Deleted
                    - Moved
                  description: Deleted after its Node was gone, while its disk was away, or under Retain; found with no owner; deleted with a delay; or left behind by a move.
                deletionPolicy:
                  type: string
                  enum:
                    - Delete
                    - Retain
                  description: Delete destroys the storage as soon as an agent can reach it.
                purgeAfter:
                  type: string
                  maxLength: 40
                  format: date-time
                  description: "With reason Deleted or Moved: when it is purged. Remove it to keep the data for good."
                formerOwner:
                  description: The object that the storage belonged to.
                  type: object
                  properties:
                    kind:
                      description: "Its kind. Left out: a snapshot if it has a namespace, else a volume."
                      type: string
                      enum:
                        - LocalVolume
                        - LocalSnapshot
                        - LocalReplica
                    name:
                      type: string
                      maxLength: 253
                      description: Its name.
                    namespace:
                      description: Its namespace, if it was a LocalSnapshot.
                      type: string
                      maxLength: 63
                    uid:
                      type: string
                      maxLength: 64
                      description: Its UID. Storage that names another owner is not destroyed.
                  required:
                    - name
                    - uid
                formerClaim:
                  description: The claim that last used it.
                  type: object
                  properties:
                    namespace:
                      type: string
                      maxLength: 253
                      description: Its namespace.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                    name:
                      type: string
                      maxLength: 253
                      description: Its name.
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                  required:
                    - namespace
                    - name
                namespaceUID:
                  description: The UID of the namespace that used it, which alone can have it back.
                  type: string
                  maxLength: 64
                replacedBy:
                  description: The LocalRestore that gave its claim other data.
                  type: string
                  maxLength: 253
                restores:
                  description: The LocalRestores that have given the claim data, each by its name and source. None of them runs again.
                  maxItems: 256
                  type: array
                  items:
                    type: string
                    maxLength: 64
                successor:
                  description: "For what a move has left behind: the volume that has the newer data."
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      description: The LocalVolume.
                    uid:
                      type: string
                      maxLength: 64
                      description: Its UID.
                    volumeID:
                      description: The storage that it had then.
                      type: string
                      maxLength: 129
                    claim:
                      description: The claim that it had then.
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 253
                          description: Its namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                        name:
                          type: string
                          maxLength: 253
                          description: Its name.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                      required:
                        - namespace
                        - name
                  required:
                    - name
                    - uid
                volumeMode:
                  description: What the storage was made as.
                  type: string
                  enum:
                    - Filesystem
                    - Block
                diskID:
                  description: "For a discovered device: its WWN or serial number."
                  type: string
                  maxLength: 4096
                mountOptions:
                  description: The volume's mount options.
                  maxItems: 32
                  type: array
                  items:
                    type: string
                    maxLength: 256
                volumeTemplate:
                  description: "For deleted or replaced data: the LocalVolume to make again."
                  type: object
                  properties:
                    storageClassName:
                      type: string
                      maxLength: 253
                      description: Its class.
                    accessModes:
                      maxItems: 3
                      type: array
                      items:
                        type: string
                        enum:
                          - ReadWriteOnce
                          - ReadWriteOncePod
                          - ReadWriteMany
                          - ReadOnlyMany
                      description: Its access modes.
                    fsType:
                      description: The filesystem that it asked for.
                      type: string
                      enum:
                        - ext4
                        - xfs
                    mountOptions:
                      description: Its mount options.
                      maxItems: 32
                      type: array
                      items:
                        type: string
                        maxLength: 256
                    disk:
                      description: "In a discovery pool: its entry."
                      type: string
                      maxLength: 255
                    reclaimPolicy:
                      type: string
                      enum:
                        - Delete
                        - Retain
                      description: Its PersistentVolume's last reclaim policy.
                    followsPolicy:
                      type: boolean
                      description: Its deletionPolicy followed that, as on a provisioned volume.
                  required:
                    - storageClassName
                    - accessModes
                    - reclaimPolicy
                    - followsPolicy
                claimTemplate:
                  description: "For deleted or replaced data: the claim to make again."
                  type: object
                  properties:
                    size:
                      description: The size that it asked for.
                      type: string
                      maxLength: 64
                    labels:
                      description: Its labels.
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      description: Its annotations, less those about its binding.
                      type: object
                      additionalProperties:
                        type: string
                    omitted:
                      description: Names the labels and annotations that were too large to keep.
                      type: string
                      maxLength: 1024
                publishing:
                  description: "If the volume was published through CSI: how."
                  type: object
                  properties:
                    publish:
                      description: The form of its PersistentVolume; Local when left out. A change takes effect once no pod uses it.
                      type: string
                      enum:
                        - Local
                        - CSI
                    ioLimits:
                      description: "The most that each pod may do on it. It needs publish: CSI."
                      type: object
                      properties:
                        readIOPS:
                          description: Reads in a second.
                          type: integer
                          minimum: 2
                          maximum: 1000000000
                        writeIOPS:
                          description: Writes in a second.
                          type: integer
                          minimum: 2
                          maximum: 1000000000
                        readBytesPerSecond:
                          anyOf:
                            - type: integer
                            - type: string
                          description: Bytes read in a second.
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                            - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                              message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                              reason: FieldValueForbidden
                        writeBytesPerSecond:
                          anyOf:
                            - type: integer
                            - type: string
                          description: Bytes written in a second.
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                            - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0')) > 0"
                              message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                              reason: FieldValueForbidden
                    encryption:
                      description: "Makes new storage a LUKS2 device, and must be set for storage that is one. It needs publish: CSI."
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            namespace:
                              type: string
                              maxLength: 253
                              description: Its namespace.
                              x-kubernetes-validations:
                                - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                                  message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                            name:
                              type: string
                              maxLength: 253
                              description: Its name.
                              x-kubernetes-validations:
                                - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                                  message: 'must be a Kubernetes name: lower-case letters, digits, "-" and "."'
                          required:
                            - namespace
                            - name
                          description: The Secret whose key "passphrase" opens it.
                      required:
                        - secretRef
                keyFingerprint:
                  description: A short, salted hash of the passphrase that last opened the data.
                  type: string
                  maxLength: 128
                ephemeral:
                  description: "Its pool is ephemeral: no alert is raised while the disk is away."
                  type: boolean
              required:
                - nodeName
                - poolName
                - volumeID
                - size
                - reason
                - deletionPolicy
              description: The record. Only deletionPolicy and purgeAfter are meant to change.
              x-kubernetes-validations:
                - rule: has(self.nodeName) == has(oldSelf.nodeName) && (!has(self.nodeName) || self.nodeName == oldSelf.nodeName)
                  message: nodeName is immutable
                  fieldPath: .nodeName
                - rule: has(self.poolName) == has(oldSelf.poolName) && (!has(self.poolName) || self.poolName == oldSelf.poolName)
                  message: poolName is immutable
                  fieldPath: .poolName
                - rule: has(self.volumeID) == has(oldSelf.volumeID) && (!has(self.volumeID) || self.volumeID == oldSelf.volumeID)
                  message: volumeID is immutable
                  fieldPath: .volumeID
                - rule: has(self.size) == has(oldSelf.size) && (!has(self.size) || self.size == oldSelf.size)
                  message: size is immutable
                  fieldPath: .size
                - rule: has(self.reason) == has(oldSelf.reason) && (!has(self.reason) || self.reason == oldSelf.reason)
                  message: reason is immutable
                  fieldPath: .reason
                - rule: has(self.formerOwner) == has(oldSelf.formerOwner) && (!has(self.formerOwner) || self.formerOwner == oldSelf.formerOwner)
                  message: formerOwner is immutable
                  fieldPath: .formerOwner
                - rule: has(self.formerClaim) == has(oldSelf.formerClaim) && (!has(self.formerClaim) || self.formerClaim == oldSelf.formerClaim)
                  message: formerClaim is immutable
                  fieldPath: .formerClaim
                - rule: has(self.volumeMode) == has(oldSelf.volumeMode) && (!has(self.volumeMode) || self.volumeMode == oldSelf.volumeMode)
                  message: volumeMode is immutable
                  fieldPath: .volumeMode
                - rule: has(self.ephemeral) == has(oldSelf.ephemeral) && (!has(self.ephemeral) || self.ephemeral == oldSelf.ephemeral)
                  message: ephemeral is immutable
                  fieldPath: .ephemeral
                - rule: "!has(self.purgeAfter) || self.reason in ['Deleted', 'Moved']"
                  message: only a record with reason Deleted or Moved takes a purgeAfter; to purge another, set deletionPolicy to Delete
                  fieldPath: .purgeAfter
            status:
              description: Empty until an agent has looked for the storage.
              type: object
              properties:
                servedBy:
                  description: "In a shared pool: the node whose agent does the work at present."
                  type: string
                  maxLength: 253
                blocks:
                  type: object
                  properties:
                    bookedBytes:
                      type: integer
                      minimum: 0
                      description: What it keeps that the snapshot before it does not. This counts against keptDataPercent.
                    exclusiveBytes:
                      type: integer
                      minimum: 0
                      description: What it holds alone, and its removal would free.
                  required:
                    - bookedBytes
                    - exclusiveBytes
                  description: What it takes of its thin pool, once the agent has counted that.
                conditions:
                  description: Reachable, Superseded and DeletionApproved from the controller; StorageReady and InUse from the agent.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 64
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        maxLength: 128
                        description: The cause, in one word for programs.
                      message:
                        type: string
                        maxLength: 4096
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that this describes; left out if it holds for any.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status or reason last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
          required:
            - spec
          description: Storage that exists, or may exist, with no LocalVolume. Deleting the record never touches the data.
{{- end }}

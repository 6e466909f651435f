# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localpools.localvolume.io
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
                          description: How often mounted volumes are trimmed, such as 12h, or never; 24h when left out. A pool that runs short is
                            trimmed at once.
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
                                message: must be the UUID of a physical volume, or a stable path such as /dev/disk/by-id/nvme-X, with no glob; names
                                  such as /dev/sdb change between boots
                        required:
                          - nodeName
                          - device
                  required:
                    - volumeGroup
                  description: Logical volumes from a volume group.
                  x-kubernetes-validations:
                    - rule: has(self.volumeGroup) == has(oldSelf.volumeGroup) && (!has(self.volumeGroup) || self.volumeGroup ==
                        oldSelf.volumeGroup)
                      message: volumeGroup is immutable
                      fieldPath: .volumeGroup
                    - rule: has(self.thin) == has(oldSelf.thin) && (!has(self.thin) || self.thin.name == oldSelf.thin.name)
                      message: the thin pool is immutable
                      fieldPath: .thin
                    - rule: "!has(self.raid) || !self.raid.integrity || !has(self.thin)"
                      message: LVM cannot keep checksums under a thin pool; leave out thin, or integrity
                      fieldPath: .raid.integrity
                    - rule: "!has(self.raid) || !has(self.stripes) || (self.raid.level == 'raid1' ? self.stripes == 1 : self.stripes >=
                        (self.raid.level == 'raid6' ? 3 : 2) && self.stripes <= 32)"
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
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self)))
                        && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0'))
                        >= 0"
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
                    - rule: "!self.matches(r'^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') || (self.contains('d') ?
                        int(self.split('d')[0]) : 0) * 86400 + duration('0s' + self.substring(self.indexOf('d') +
                        1)).getSeconds() <= 31536000"
                      message: must be at most 365d; to keep data for good, use the policy Retain
                keptDataPercent:
                  description: What a namespace's snapshots and its deleted and replaced data may book here, as a percentage of its
                    storage quota; 200 when left out.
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

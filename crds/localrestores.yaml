# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localrestores.localvolume.io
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
                  description: For how long the switch may make no progress before it is given up, and the pod starts on its former
                    storage.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[1-9][0-9]{0,3}[smh]$')
                      message: must be a whole number of seconds, minutes or hours, such as 90s or 5m
              description: The restore wanted. Deleting it before the switch calls it off.
              x-kubernetes-validations:
                - rule: "[has(self.snapshotNames), has(self.volumeSnapshotNames), has(self.groupName), has(self.deleted),
                    has(self.backup)].exists_one(isSet, isSet)"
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
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.snapshotNames) ==
                has(oldSelf.spec.snapshotNames) && (!has(self.spec.snapshotNames) || self.spec.snapshotNames ==
                oldSelf.spec.snapshotNames)"
              message: snapshotNames cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.snapshotNames
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.volumeSnapshotNames) ==
                has(oldSelf.spec.volumeSnapshotNames) && (!has(self.spec.volumeSnapshotNames) ||
                self.spec.volumeSnapshotNames == oldSelf.spec.volumeSnapshotNames)"
              message: volumeSnapshotNames cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.volumeSnapshotNames
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.groupName) == has(oldSelf.spec.groupName)
                && (!has(self.spec.groupName) || self.spec.groupName == oldSelf.spec.groupName)"
              message: groupName cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.groupName
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.deleted) == has(oldSelf.spec.deleted) &&
                (!has(self.spec.deleted) || self.spec.deleted == oldSelf.spec.deleted)"
              message: deleted cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.deleted
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.backup) == has(oldSelf.spec.backup) &&
                (!has(self.spec.backup) || self.spec.backup == oldSelf.spec.backup)"
              message: backup cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.backup
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.replace) == has(oldSelf.spec.replace) &&
                (!has(self.spec.replace) || self.spec.replace == oldSelf.spec.replace)"
              message: replace cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.replace
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.planOnly) == has(oldSelf.spec.planOnly)
                && (!has(self.spec.planOnly) || self.spec.planOnly == oldSelf.spec.planOnly)"
              message: planOnly cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.planOnly
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.startTime) || has(self.spec.allowDifferentTimes) ==
                has(oldSelf.spec.allowDifferentTimes) && (!has(self.spec.allowDifferentTimes) ||
                self.spec.allowDifferentTimes == oldSelf.spec.allowDifferentTimes)"
              message: allowDifferentTimes cannot change once the restore has gone ahead; create a LocalRestore of another name
              fieldPath: .spec.allowDifferentTimes

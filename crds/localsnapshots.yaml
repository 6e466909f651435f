# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localsnapshots.localvolume.io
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
            - rule: "!has(self.spec.volumeID) || self.spec.volumeID == '' || !has(self.status) || !has(self.status.volumeID) ||
                self.spec.volumeID == self.status.volumeID"
              message: this object already has storage of its own; create another to attach a different volumeID
              fieldPath: .spec.volumeID

# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localreplicas.localvolume.io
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
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self)))
                        && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0'))
                        > 0"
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
                - rule: has(self.volumeMode) == has(oldSelf.volumeMode) && (!has(self.volumeMode) || self.volumeMode ==
                    oldSelf.volumeMode)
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
                  description: Ready, NodePresent, Superseded and DeletionApproved from the controller; StorageReady and InUse from the
                    agent.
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

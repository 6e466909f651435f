# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: leakedvolumes.localvolume.io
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
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self)))
                        && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0'))
                        >= 0"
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
                  description: Deleted after its Node was gone, while its disk was away, or under Retain; found with no owner; deleted
                    with a delay; or left behind by a move.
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
                            - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self)))
                                && (type(self) == int ? quantity('0').add(int(self)) :
                                quantity(self)).compareTo(quantity('0')) > 0"
                              message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                              reason: FieldValueForbidden
                        writeBytesPerSecond:
                          anyOf:
                            - type: integer
                            - type: string
                          description: Bytes written in a second.
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                            - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self)))
                                && (type(self) == int ? quantity('0').add(int(self)) :
                                quantity(self)).compareTo(quantity('0')) > 0"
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
                - rule: has(self.formerOwner) == has(oldSelf.formerOwner) && (!has(self.formerOwner) || self.formerOwner ==
                    oldSelf.formerOwner)
                  message: formerOwner is immutable
                  fieldPath: .formerOwner
                - rule: has(self.formerClaim) == has(oldSelf.formerClaim) && (!has(self.formerClaim) || self.formerClaim ==
                    oldSelf.formerClaim)
                  message: formerClaim is immutable
                  fieldPath: .formerClaim
                - rule: has(self.volumeMode) == has(oldSelf.volumeMode) && (!has(self.volumeMode) || self.volumeMode ==
                    oldSelf.volumeMode)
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

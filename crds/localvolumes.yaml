# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localvolumes.localvolume.io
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
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self)))
                        && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0'))
                        > 0"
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
                    - rule: (self.name == oldSelf.name && self.__namespace__ == oldSelf.__namespace__) || !has(self.uid) || !has(oldSelf.uid)
                        || self.uid != oldSelf.uid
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
                    - rule: has(self.logicalVolume) == has(oldSelf.logicalVolume) && (!has(self.logicalVolume) || self.logicalVolume ==
                        oldSelf.logicalVolume)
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
                - rule: has(self.volumeMode) == has(oldSelf.volumeMode) && (!has(self.volumeMode) || self.volumeMode ==
                    oldSelf.volumeMode)
                  message: volumeMode is immutable
                  fieldPath: .volumeMode
                - rule: has(self.fsType) == has(oldSelf.fsType) && (!has(self.fsType) || self.fsType == oldSelf.fsType)
                  message: fsType is immutable
                  fieldPath: .fsType
                - rule: has(self.mkfsOptions) == has(oldSelf.mkfsOptions) && (!has(self.mkfsOptions) || self.mkfsOptions ==
                    oldSelf.mkfsOptions)
                  message: mkfsOptions is immutable
                  fieldPath: .mkfsOptions
                - rule: has(self.accessModes) == has(oldSelf.accessModes) && (!has(self.accessModes) || self.accessModes ==
                    oldSelf.accessModes)
                  message: accessModes is immutable
                  fieldPath: .accessModes
                - rule: has(self.storageClassName) == has(oldSelf.storageClassName) && (!has(self.storageClassName) ||
                    self.storageClassName == oldSelf.storageClassName)
                  message: storageClassName is immutable
                  fieldPath: .storageClassName
                - rule: has(self.source) == has(oldSelf.source) && (!has(self.source) || self.source == oldSelf.source)
                  message: source is immutable
                  fieldPath: .source
                - rule: has(self.temporaryFor) == has(oldSelf.temporaryFor) && (!has(self.temporaryFor) || self.temporaryFor ==
                    oldSelf.temporaryFor)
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
                - rule: "!(has(self.ioLimits) && has(self.ioLimits.readBytesPerSecond)) || (type(self.ioLimits.readBytesPerSecond) == int
                    ? quantity('0').add(int(self.ioLimits.readBytesPerSecond)) :
                    quantity(self.ioLimits.readBytesPerSecond)).compareTo(quantity('1024')) >= 0 || (oldSelf.hasValue()
                    ? (has(oldSelf.value().ioLimits) && has(oldSelf.value().ioLimits.readBytesPerSecond) &&
                    self.ioLimits.readBytesPerSecond == oldSelf.value().ioLimits.readBytesPerSecond) :
                    (has(self.volumeID) || has(self.source)))"
                  optionalOldSelf: true
                  message: "must be at least 1Ki a second: 100 means bytes and 100m a tenth of one, so write 100Mi"
                  reason: FieldValueForbidden
                  fieldPath: .ioLimits.readBytesPerSecond
                - rule: "!(has(self.ioLimits) && has(self.ioLimits.writeBytesPerSecond)) || (type(self.ioLimits.writeBytesPerSecond) ==
                    int ? quantity('0').add(int(self.ioLimits.writeBytesPerSecond)) :
                    quantity(self.ioLimits.writeBytesPerSecond)).compareTo(quantity('1024')) >= 0 || (oldSelf.hasValue()
                    ? (has(oldSelf.value().ioLimits) && has(oldSelf.value().ioLimits.writeBytesPerSecond) &&
                    self.ioLimits.writeBytesPerSecond == oldSelf.value().ioLimits.writeBytesPerSecond) :
                    (has(self.volumeID) || has(self.source)))"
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
                - rule: "!has(self.__import__) || self.deletionPolicy == 'Retain' || (has(self.volumeID) && self.volumeID != '' &&
                    !has(self.__import__.undo))"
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
                  description: Ready, NodePresent and DeletionApproved from the controller; StorageReady, InUse, Degraded on RAID, and
                    FilesystemFault once there has been one, from the agent.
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
            - rule: self.spec.nodeName == oldSelf.spec.nodeName || (has(oldSelf.status) && has(oldSelf.status.move) &&
                has(oldSelf.status.move.to) && has(self.spec.volumeID) && oldSelf.status.move.stage == 'Switching' &&
                self.spec.nodeName == oldSelf.status.move.to.nodeName && self.spec.poolName ==
                oldSelf.status.move.to.poolName && self.spec.volumeID == oldSelf.status.move.to.volumeID)
              message: nodeName is immutable; a LocalMove changes it, and takes the data along
              fieldPath: .spec.nodeName
            - rule: self.spec.poolName == oldSelf.spec.poolName || (has(oldSelf.status) && has(oldSelf.status.move) &&
                has(oldSelf.status.move.to) && has(self.spec.volumeID) && oldSelf.status.move.stage == 'Switching' &&
                self.spec.nodeName == oldSelf.status.move.to.nodeName && self.spec.poolName ==
                oldSelf.status.move.to.poolName && self.spec.volumeID == oldSelf.status.move.to.volumeID)
              message: poolName is immutable; a LocalMove changes it, and takes the data along
              fieldPath: .spec.poolName
            - rule: "!has(oldSelf.spec.volumeID) || oldSelf.spec.volumeID == '' || (has(self.spec.volumeID) && self.spec.volumeID ==
                oldSelf.spec.volumeID) || (has(oldSelf.status) && has(oldSelf.status.move) &&
                has(oldSelf.status.move.to) && has(self.spec.volumeID) && oldSelf.status.move.stage == 'Switching' &&
                self.spec.nodeName == oldSelf.status.move.to.nodeName && self.spec.poolName ==
                oldSelf.status.move.to.poolName && self.spec.volumeID == oldSelf.status.move.to.volumeID)"
              message: volumeID is immutable once it is set
              fieldPath: .spec.volumeID
            - rule: has(self.spec.disk) == has(oldSelf.spec.disk) && (!has(self.spec.disk) || self.spec.disk == oldSelf.spec.disk) ||
                (has(oldSelf.status) && has(oldSelf.status.move) && has(oldSelf.status.move.to) &&
                has(self.spec.volumeID) && oldSelf.status.move.stage == 'Switching' && self.spec.nodeName ==
                oldSelf.status.move.to.nodeName && self.spec.poolName == oldSelf.status.move.to.poolName &&
                self.spec.volumeID == oldSelf.status.move.to.volumeID)
              message: disk is immutable
              fieldPath: .spec.disk
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.move) || !(oldSelf.status.move.stage in ['Fencing', 'Switching']) ||
                !has(oldSelf.spec.claimRef) || !has(oldSelf.spec.claimRef.uid) || (has(self.spec.claimRef) &&
                self.spec.claimRef == oldSelf.spec.claimRef)"
              message: claimRef cannot change while a LocalMove or a LocalRestore switches the volume; try again when that has ended
              fieldPath: .spec.claimRef
            - rule: "!has(self.spec.volumeID) || self.spec.volumeID == '' || !has(self.status) || !has(self.status.volumeID) ||
                self.spec.volumeID == self.status.volumeID || has(self.status.move)"
              message: this object already has storage of its own; create another to attach a different volumeID
              fieldPath: .spec.volumeID
            - rule: "!has(oldSelf.status) || !has(oldSelf.status.capacity) || !(type(self.spec.size) == int ?
                quantity('0').add(int(self.spec.size)) : quantity(self.spec.size)).isLessThan((type(oldSelf.spec.size)
                == int ? quantity('0').add(int(oldSelf.spec.size)) : quantity(oldSelf.spec.size))) ||
                !(type(self.spec.size) == int ? quantity('0').add(int(self.spec.size)) :
                quantity(self.spec.size)).isLessThan(quantity(oldSelf.status.capacity))"
              message: size cannot go below what is allocated (status.capacity)
              fieldPath: .spec.size

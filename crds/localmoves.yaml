# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localmoves.localvolume.io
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
                    - rule: "(type(self) == int || (self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self)))
                        && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).compareTo(quantity('0'))
                        > 0"
                      message: 'must be a positive quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"'
                      reason: FieldValueForbidden
                switchTimeout:
                  default: 5m
                  type: string
                  maxLength: 16
                  description: For how long the switch may make no progress before it is given up, and the pod starts on its former
                    storage.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[1-9][0-9]{0,3}[smh]$')
                      message: must be a whole number of seconds, minutes or hours, such as 90s or 5m
              required:
                - volumeNames
              description: The move wanted. Deleting it before the switch calls it off.
              x-kubernetes-validations:
                - rule: has(self.volumeNames) == has(oldSelf.volumeNames) && (!has(self.volumeNames) || self.volumeNames ==
                    oldSelf.volumeNames)
                  message: volumeNames is immutable
                  fieldPath: .volumeNames
                - rule: has(self.nodeName) == has(oldSelf.nodeName) && (!has(self.nodeName) || self.nodeName == oldSelf.nodeName)
                  message: nodeName is immutable
                  fieldPath: .nodeName
                - rule: has(self.poolName) == has(oldSelf.poolName) && (!has(self.poolName) || self.poolName == oldSelf.poolName)
                  message: poolName is immutable
                  fieldPath: .poolName
                - rule: "!(has(self.bytesPerSecond)) || (type(self.bytesPerSecond) == int ? quantity('0').add(int(self.bytesPerSecond)) :
                    quantity(self.bytesPerSecond)).compareTo(quantity('1024')) >= 0 || (oldSelf.hasValue() ?
                    (has(oldSelf.value().bytesPerSecond) && self.bytesPerSecond == oldSelf.value().bytesPerSecond) :
                    (false))"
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

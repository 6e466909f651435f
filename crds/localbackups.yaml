# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localbackups.localvolume.io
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

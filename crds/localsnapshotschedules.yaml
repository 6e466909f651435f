# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localsnapshotschedules.localvolume.io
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
                      message: must be five fields (minute, hour, day of month, month, day of week) such as "0 2 * * *", or a word such as
                        @daily. Put a zone in timeZone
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
                    - rule: (has(self.last) && self.last > 0) || (has(self.hourly) && self.hourly > 0) || (has(self.daily) && self.daily > 0)
                        || (has(self.weekly) && self.weekly > 0) || (has(self.monthly) && self.monthly > 0)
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
                        - rule: (has(self.last) && self.last > 0) || (has(self.hourly) && self.hourly > 0) || (has(self.daily) && self.daily > 0)
                            || (has(self.weekly) && self.weekly > 0) || (has(self.monthly) && self.monthly > 0)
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
                  description: "Ready: whether it serves every claim that it selects; the message names the others. Pruned: how the last
                    care of its repository went."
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

# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localnodes.localvolume.io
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
                                  description: The volumes, snapshots (NAMESPACE/NAME) and replicas (LocalReplica NAME) that lie on it. Left out in a
                                    group of one disk.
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

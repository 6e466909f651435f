# The source of dashboard.json: run make generate after a change.
# Each row is 24 wide. A panel is a time series, 8 wide, unless it says otherwise. Queries are keyed by their legend.
- title: Now
  panels:
    - title: Leading controllers
      description: Exactly one should lead. With none, nothing is provisioned or deleted, and the cluster's figures stop.
      type: stat
      width: 4
      thresholds: { base: red, 1: green, 2: orange }
      queries:
        Leaders: sum(localvolume_leader) or vector(0)
    - title: Silent agents
      description: Nodes that exist and whose agent sends no heartbeat.
      type: stat
      width: 4
      thresholds: { base: green, 1: orange }
      queries:
        Silent: sum(1 - max by (node) (localvolume_agent_up{node=~"$node"}))
    - title: Unavailable bound volumes
      description: Lost and Orphaned volumes that a claim is bound to, apart from those of dead ephemeral nodes.
      type: stat
      width: 4
      thresholds: { base: green, 1: red }
      queries:
        Unavailable: >-
          sum(max by (node, pool, phase)
          (localvolume_unavailable_volumes{node=~"$node", pool=~"$pool", bound="true", ephemeral="false"}))
          or 0 * max(localvolume_leader == 1)
    - title: Unattended leaks
      description: LeakedVolumes that are not deliberate, expected or acknowledged.
      type: stat
      width: 4
      thresholds: { base: green, 1: orange }
      queries:
        Leaks: >-
          sum(max by (node, pool, reason) (localvolume_unattended_leaks{node=~"$node", pool=~"$pool"}))
          or 0 * max(localvolume_leader == 1)
    - title: Tripped brakes
      description: Ephemeral pools with so many nodes gone that no claim is deleted.
      type: stat
      width: 4
      thresholds: { base: green, 1: orange }
      queries:
        Tripped: sum(max by (pool) (localvolume_brake_tripped{pool=~"$pool"})) or 0 * max(localvolume_leader == 1)
    - title: Failed host checks
      description: On nodes that have the pool's storage. kubectl localvolume doctor names them.
      type: stat
      width: 4
      thresholds: { base: green, 1: orange }
      queries:
        Failed: >-
          sum(max by (node, pool)
          (localvolume_pool_failed_checks{node=~"$node", pool=~"$pool"} * localvolume_pool_present))

- title: Volumes
  panels:
    - title: Volumes by phase
      description: The whole cluster, whichever nodes and pools are chosen.
      queries:
        '{{phase}}': max by (phase) (localvolume_volumes)
    - title: Snapshots by phase
      description: The whole cluster, whichever nodes and pools are chosen.
      queries:
        '{{phase}}': max by (phase) (localvolume_snapshots)
    - title: Lost and Orphaned volumes
      description: 'Lost: the node is there but the storage is not. Orphaned: the Node is gone.'
      queries:
        '{{phase}} {{node}}/{{pool}}': >-
          sum by (node, pool, phase) (max by (node, pool, phase, bound, ephemeral)
          (localvolume_unavailable_volumes{node=~"$node", pool=~"$pool"}))
    - title: Oldest Pending volume
      description: For how long the oldest Pending volume or snapshot of each node has waited.
      unit: s
      queries:
        '{{node}}': max by (node) (localvolume_oldest_pending_seconds{node=~"$node"})
    - title: Oldest deletion
      description: A blocked deletion is one whose storage is not being wiped.
      unit: s
      queries:
        '{{node}}': max by (node) (localvolume_oldest_deletion_seconds{node=~"$node"})
        '{{node}} blocked': max by (node) (localvolume_oldest_blocked_deletion_seconds{node=~"$node"})
    - title: Firing alerts
      description: Needs the project's rules in this Prometheus.
      queries:
        '{{alertname}} ({{severity}})': >-
          count by (alertname, severity) (ALERTS{alertname=~"LocalVolume.+", alertstate="firing"})

- title: Leaks
  panels:
    - title: Leaked volumes
      description: Deliberate and acknowledged ones are included; deleted and moved volumes that wait are not.
      queries:
        '{{reason}}': >-
          sum by (reason) (max by (node, pool, reason) (localvolume_leaked_volumes{node=~"$node", pool=~"$pool"}))
    - title: Leaked space
      description: What purging them would free.
      unit: bytes
      queries:
        '{{node}}/{{pool}}': >-
          sum by (node, pool) (max by (node, pool, reason) (localvolume_leaked_bytes{node=~"$node", pool=~"$pool"}))
    - title: Space held by deleted volumes
      description: Data that can still be undeleted, and what moves have left behind. It is no leak, and is freed after its delay.
      unit: bytes
      queries:
        '{{node}}/{{pool}}': max by (node, pool) (localvolume_deleted_bytes{node=~"$node", pool=~"$pool"})
    - title: Sweeps in the last hour
      description: Deletions that the sweeper ended because no agent could.
      queries:
        Sweeps: sum(increase(localvolume_finalizers_released_total[1h]))

- title: Moves
  panels:
    - title: Moves by phase
      description: The whole cluster. A move that has ended counts until its LocalMove is deleted.
      queries:
        '{{phase}}': max by (phase) (localvolume_moves)
    - title: Data of unfinished moves
      description: By the node that they leave. What is left is that of the present pass, and more passes may follow.
      unit: bytes
      queries:
        Sent: sum(max by (node) (localvolume_move_sent_bytes{node=~"$node"})) or 0 * max(localvolume_leader == 1)
        Left: sum(max by (node) (localvolume_move_remaining_bytes{node=~"$node"})) or 0 * max(localvolume_leader == 1)
    - title: Longest stall of a move
      description: For how long a move has got no further. Its pod is down while it is Switching.
      unit: s
      queries:
        Switching: >-
          max(localvolume_move_stalled_seconds{node=~"$node", phase="Switching"}) or 0 * max(localvolume_leader == 1)
        Copying: >-
          max(localvolume_move_stalled_seconds{node=~"$node", phase="Copying"}) or 0 * max(localvolume_leader == 1)

- title: Restores
  panels:
    - title: Restores by phase
      description: The whole cluster. A restore that has ended counts until its LocalRestore is deleted.
      queries:
        '{{phase}}': max by (phase) (localvolume_restores)
    - title: Longest time without progress of a restore
      description: The whole cluster. Pods are down while a restore is Switching.
      unit: s
      queries:
        Switching: max(localvolume_restore_stalled_seconds{phase="Switching"}) or 0 * max(localvolume_leader == 1)
        Other: max(localvolume_restore_stalled_seconds{phase!="Switching"}) or 0 * max(localvolume_leader == 1)

- title: Claims
  panels:
    - title: Largest claims
      description: The ten whose files take the most.
      unit: bytes
      queries:
        '{{namespace}}/{{claim}}': topk(10, max by (namespace, claim) (localvolume_volume_used_bytes{node=~"$node", pool=~"$pool"}))
    - title: Fullest claims
      description: The ten fullest filesystems, by bytes or by inodes.
      unit: percentunit
      thresholds: { base: green, 0.85: orange }
      queries:
        '{{namespace}}/{{claim}}': >-
          topk(10, max by (namespace, claim) (label_replace(localvolume_volume_inodes_used{node=~"$node", pool=~"$pool"}
          / localvolume_volume_inodes, "resource", "inodes", "", "") or localvolume_volume_used_bytes{node=~"$node", pool=~"$pool"}
          / (localvolume_volume_used_bytes + localvolume_volume_available_bytes)))
    - title: Claims in thin pools
      description: The ten that map the most of their thin pool. That includes deleted files until they are trimmed.
      unit: bytes
      queries:
        '{{namespace}}/{{claim}}': topk(10, max by (namespace, claim) (localvolume_volume_thin_bytes{node=~"$node", pool=~"$pool"}))
    - title: Claims that cannot grow
      description: They are 80% full and grow by themselves, but are at their ceiling or were refused.
      queries:
        Claims: sum(max by (namespace, claim) (localvolume_claim_growth_blocked)) or 0 * max(localvolume_leader == 1)
    - title: Longest overdue schedule
      description: For how long a scheduled snapshot has been missing.
      unit: s
      queries:
        Overdue: max(localvolume_schedule_overdue_seconds) or 0 * max(localvolume_leader == 1)
    - title: Thin pools booked
      description: The ten most booked, as a share of their size. Above 100%, pods can fill the pool unless it grows.
      unit: percentunit
      queries:
        '{{node}}/{{pool}}': >-
          topk(10, max by (node, pool)
          (localvolume_thin_booked_bytes{node=~"$node", pool=~"$pool"} / localvolume_thin_data_size_bytes))

- title: Backups
  panels:
    - title: Longest overdue backup
      description: For how long a claim's scheduled backup has been missing, also if it has never had one.
      unit: s
      thresholds: { base: green, 3600: orange }
      queries:
        Overdue: max(localvolume_backup_overdue_seconds) or 0 * max(localvolume_leader == 1)
    - title: Oldest last backup
      description: The greatest age of a claim's last good backup. Claims that have none do not count.
      unit: s
      queries:
        Age: time() - min(localvolume_backup_last_success_timestamp_seconds) or 0 * max(localvolume_leader == 1)
    - title: Backups by phase
      description: The whole cluster. A backup that has ended counts until its LocalBackup is deleted.
      queries:
        '{{phase}}': max by (phase) (localvolume_backups)

- title: Pools
  panels:
    - title: Capacity
      description: Free space is what new volumes can get, so a thin pool can have more of it than its size.
      unit: bytes
      queries:
        '{{pool}} size': sum by (pool) (max by (node, pool) (localvolume_pool_size_bytes{node=~"$node", pool=~"$pool"}))
        '{{pool}} free': sum by (pool) (max by (node, pool) (localvolume_pool_free_bytes{node=~"$node", pool=~"$pool"}))
    - title: Least free space
      description: The ten fullest pools, by free space as a share of size.
      unit: percentunit
      thresholds: { base: orange, 0.1: green }
      queries:
        '{{node}}/{{pool}}': >-
          bottomk(10, min by (node, pool)
          (localvolume_pool_free_bytes{node=~"$node", pool=~"$pool"} / localvolume_pool_size_bytes))
    - title: Inventory age
      description: The ten oldest. It stays below the scan interval while the disks can be read.
      unit: s
      queries:
        '{{node}}/{{pool}}': >-
          topk(10, max by (node, pool) (localvolume_inventory_age_seconds{node=~"$node", pool=~"$pool"}))
    - title: Thin data used
      description: The ten fullest. When a thin pool is full, writes to all of its volumes fail.
      unit: percentunit
      thresholds: { base: green, 0.85: red }
      queries:
        '{{node}}/{{pool}}': >-
          topk(10, max by (node, pool)
          (localvolume_thin_data_used_bytes{node=~"$node", pool=~"$pool"} / localvolume_thin_data_size_bytes))
    - title: Thin metadata used
      description: The ten fullest. When its metadata is full, a thin pool turns read-only.
      unit: percentunit
      thresholds: { base: green, 0.7: red }
      queries:
        '{{node}}/{{pool}}': >-
          topk(10, max by (node, pool)
          (localvolume_thin_metadata_used_bytes{node=~"$node", pool=~"$pool"} / localvolume_thin_metadata_size_bytes))
    - title: Volume group metadata free
      description: The ten fullest. LVM keeps two copies, so an empty group shows 50%.
      unit: percentunit
      thresholds: { base: orange, 0.1: green }
      queries:
        '{{node}}/{{pool}}': >-
          bottomk(10, min by (node, pool)
          (localvolume_vg_metadata_free_bytes{node=~"$node", pool=~"$pool"} / localvolume_vg_metadata_size_bytes))

- title: Disks
  panels:
    - title: Missing disks and degraded volumes
      description: A degraded volume works, but lacks a RAID leg or its checksums.
      queries:
        Missing disks: >-
          sum(max by (node) (localvolume_pool_missing_disks{node=~"$node", pool=~"$pool"}))
        Degraded volumes: >-
          sum(max by (node, pool) (localvolume_raid_degraded_volumes{node=~"$node", pool=~"$pool"}))
          or 0 * max(localvolume_pool_present)
    - title: Rebuilds
      description: How far the slowest RAID rebuild or synchronisation is; 100% while there is none.
      unit: percentunit
      queries:
        '{{node}}/{{pool}}': >-
          min by (node, pool) (localvolume_raid_sync_ratio{node=~"$node", pool=~"$pool"}) or on () max(localvolume_pool_present)
    - title: Left on retiring disks
      description: What has yet to be moved or rebuilt elsewhere.
      unit: bytes
      queries:
        Left: sum(max by (node) (localvolume_pool_retiring_bytes{node=~"$node", pool=~"$pool"}))
    - title: RAID mismatches
      description: Sectors in which the last scrubs found legs to differ, and reads that have failed their checksum.
      queries:
        Scrubs: >-
          sum(max by (node, pool) (localvolume_raid_scrub_mismatches{node=~"$node", pool=~"$pool"})) or 0 * max(localvolume_pool_present)
        Checksums: >-
          sum(max by (node, pool) (localvolume_raid_integrity_mismatches{node=~"$node", pool=~"$pool"})) or 0 * max(localvolume_pool_present)
    - title: Thin pools that cannot grow
      description: They grow by themselves and need to, but their volume group has no room.
      queries:
        Thin pools: >-
          sum(max by (node, pool) (localvolume_thin_growth_blocked{node=~"$node", pool=~"$pool"})) or 0 * max(localvolume_pool_present)

- title: The operator
  panels:
    - title: Command time, 99th percentile
      description: Commands that the agents run on their hosts.
      unit: s
      queries:
        '{{operation}}': >-
          histogram_quantile(0.99, sum by (operation, le)
          (rate(localvolume_operation_duration_seconds_bucket{node=~"$node"}[$__rate_interval])))
    - title: Failed commands
      description: Commands that failed or timed out. A host check that looks for an absent tool counts too.
      unit: ops
      queries:
        '{{operation}}': sum by (operation) (rate(localvolume_operation_errors_total{node=~"$node"}[$__rate_interval]))
    - title: CSI calls
      description: The kubelets' calls to the node plugin, by their outcome. Empty while CSI is off.
      unit: ops
      queries:
        '{{method}} {{code}}': sum by (method, code) (rate(localvolume_csi_calls_total{node=~"$node"}[$__rate_interval]))
    - title: Memory
      description: The resident memory of the largest process in each role.
      unit: bytes
      queries:
        '{{role}} {{version}}': >-
          max by (role, version)
          (localvolume_process_resident_memory_bytes * on (job, instance) group_left (role, version) localvolume_build_info)
    - title: Pass time, 99th percentile
      description: How long one pass over one object takes.
      unit: s
      queries:
        '{{role}} {{queue}}': >-
          histogram_quantile(0.99, sum by (role, queue, le)
          (rate(localvolume_reconcile_duration_seconds_bucket[$__rate_interval])
          * on (job, instance) group_left (role) localvolume_build_info))
    - title: Failed passes
      description: Each is logged and retried.
      unit: ops
      queries:
        '{{role}} {{queue}}': >-
          sum by (role, queue) (rate(localvolume_reconcile_errors_total[$__rate_interval])
          * on (job, instance) group_left (role) localvolume_build_info)
    - title: Queue depth
      description: Objects that wait for a pass. A standby controller only collects work, and is left out.
      queries:
        '{{role}} {{queue}}': >-
          sum by (role, queue) ((localvolume_queue_depth unless on (job, instance) localvolume_leader == 0)
          * on (job, instance) group_left (role) localvolume_build_info)

# Copied from config/prometheus/rules.yaml by make generate.
# Alerts for localvolume-operator. They name no job and no namespace; see docs/monitoring.md.
groups:
  - name: localvolume-cluster
    rules:
      # Only the leading controller reports the cluster's state. Each of these drops the labels that say which one
      # that is, and repeats its own last values while there is none, so a leader change resets no alert.
      - record: reason:localvolume_unattended_leaks:max
        expr: |
          max by (node, pool, reason) (localvolume_unattended_leaks)
          or (reason:localvolume_unattended_leaks:max unless on () localvolume_leader == 1)
      - record: phase:localvolume_unavailable_volumes:max
        expr: |
          max by (node, pool, phase, bound, ephemeral) (localvolume_unavailable_volumes)
          or (phase:localvolume_unavailable_volumes:max unless on () localvolume_leader == 1)
      - record: node:localvolume_oldest_deletion_seconds:max
        expr: |
          max by (node) (localvolume_oldest_deletion_seconds)
          or (node:localvolume_oldest_deletion_seconds:max unless on () localvolume_leader == 1)
      - record: node:localvolume_oldest_blocked_deletion_seconds:max
        expr: |
          max by (node) (localvolume_oldest_blocked_deletion_seconds)
          or (node:localvolume_oldest_blocked_deletion_seconds:max unless on () localvolume_leader == 1)
      - record: node:localvolume_oldest_pending_seconds:max
        expr: |
          max by (node) (localvolume_oldest_pending_seconds)
          or (node:localvolume_oldest_pending_seconds:max unless on () localvolume_leader == 1)
      - record: node:localvolume_agent_up:max
        expr: |
          max by (node) (localvolume_agent_up)
          or (node:localvolume_agent_up:max unless on () localvolume_leader == 1)
      - record: node:localvolume_node_unprotected:max
        expr: |
          max by (node) (localvolume_node_unprotected)
          or (node:localvolume_node_unprotected:max unless on () localvolume_leader == 1)
      - record: pool:localvolume_unrenamed_imports:max
        expr: |
          max by (node, pool) (localvolume_unrenamed_imports)
          or (pool:localvolume_unrenamed_imports:max unless on () localvolume_leader == 1)
      - record: secret:localvolume_encrypted_volumes:max
        expr: |
          max by (secret) (localvolume_encrypted_volumes)
          or (secret:localvolume_encrypted_volumes:max unless on () localvolume_leader == 1)
      - record: pool:localvolume_brake_tripped:max
        expr: |
          max by (pool) (localvolume_brake_tripped)
          or (pool:localvolume_brake_tripped:max unless on () localvolume_leader == 1)
      - record: reason:localvolume_volume_problems:max
        expr: |
          max by (node, pool, reason) (localvolume_volume_problems)
          or (reason:localvolume_volume_problems:max unless on () localvolume_leader == 1)
      - record: pool:localvolume_stuck_purges:max
        expr: |
          max by (node, pool) (localvolume_stuck_purges)
          or (pool:localvolume_stuck_purges:max unless on () localvolume_leader == 1)
      - record: phase:localvolume_move_stalled_seconds:max
        expr: |
          max by (node, phase) (localvolume_move_stalled_seconds)
          or (phase:localvolume_move_stalled_seconds:max unless on () localvolume_leader == 1)
      - record: phase:localvolume_restore_stalled_seconds:max
        expr: |
          max by (restore_namespace, phase) (localvolume_restore_stalled_seconds)
          or (phase:localvolume_restore_stalled_seconds:max unless on () localvolume_leader == 1)
      - record: claim:localvolume_claim_growth_blocked:max
        expr: |
          max by (namespace, claim, reason) (localvolume_claim_growth_blocked)
          or (claim:localvolume_claim_growth_blocked:max unless on () localvolume_leader == 1)
      - record: schedule:localvolume_schedule_overdue_seconds:max
        expr: |
          max by (namespace, schedule) (localvolume_schedule_overdue_seconds)
          or (schedule:localvolume_schedule_overdue_seconds:max unless on () localvolume_leader == 1)
      - record: claim:localvolume_backup_overdue_seconds:max
        expr: |
          max by (namespace, schedule, claim) (localvolume_backup_overdue_seconds)
          or (claim:localvolume_backup_overdue_seconds:max unless on () localvolume_leader == 1)
      - record: reason:localvolume_backup_upkeep_failing:max
        expr: |
          max by (namespace, schedule, reason) (localvolume_backup_upkeep_failing)
          or (reason:localvolume_backup_upkeep_failing:max unless on () localvolume_leader == 1)

      - alert: LocalVolumeLeaked
        expr: reason:localvolume_unattended_leaks:max > 0
        for: 15s
        labels: { severity: warning }
        annotations:
          summary: Storage has no LocalVolume.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value }} leaked volume(s), reason
            {{ $labels.reason }}. Run: kubectl localvolume leaks
          runbook_url: docs/runbooks.md#localvolumeleaked

      - alert: LocalVolumeLost
        expr: |
          sum by (node, pool) (
            phase:localvolume_unavailable_volumes:max{phase="Lost", bound="true", ephemeral="false"}
          ) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A claim's storage is missing.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} lacks the storage of {{ $value }} bound volume(s). Run:
            kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumelost

      - alert: LocalVolumeLost
        expr: |
          sum by (node, pool) (
            phase:localvolume_unavailable_volumes:max{phase="Lost", bound="false", ephemeral="false"}
          ) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An unbound volume's storage is missing.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} lacks the storage of {{ $value }} unbound volume(s).
            Run: kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumelost

      - alert: LocalVolumeOrphaned
        expr: |
          sum by (node, pool) (
            phase:localvolume_unavailable_volumes:max{phase="Orphaned", bound="true", ephemeral="false"}
          ) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A claim's node is gone.
          description: >-
            Node {{ $labels.node }} is gone, with {{ $value }} bound volume(s) of pool {{ $labels.pool }}. Run:
            kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumeorphaned

      - alert: LocalVolumeOrphaned
        expr: |
          sum by (node, pool) (
            phase:localvolume_unavailable_volumes:max{phase="Orphaned", bound="false", ephemeral="false"}
          ) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An unbound volume's node is gone.
          description: >-
            Node {{ $labels.node }} is gone, with {{ $value }} unbound volume(s) of pool {{ $labels.pool }}. Run:
            kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumeorphaned

      # Wiping a large disk takes hours, so a wipe that makes progress gets a day.
      - alert: LocalVolumeDeletionStuck
        expr: |
          node:localvolume_oldest_blocked_deletion_seconds:max > 15 * 60
          or node:localvolume_oldest_deletion_seconds:max > 24 * 3600
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A deletion does not finish.
          description: >-
            A deletion on node {{ $labels.node }} began {{ $value | humanizeDuration }} ago. Run: kubectl localvolume
            status
          runbook_url: docs/runbooks.md#localvolumedeletionstuck

      - alert: LocalVolumePurgeStuck
        expr: pool:localvolume_stuck_purges:max > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Deleted data stays after its delay.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value }} deleted volume(s) that cannot be purged.
            Run: kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumepurgestuck

      - alert: LocalVolumeGrowthFailing
        expr: sum by (node, pool) (reason:localvolume_volume_problems:max{reason="GrowthFailed"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A volume cannot grow.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value }} volume(s) that are smaller than was
            asked. Run: kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumegrowthfailing

      - alert: LocalVolumeFaulty
        expr: reason:localvolume_volume_problems:max{reason!~"GrowthFailed|FilesystemFull|OutOfInodes|SizeExceeded"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A volume's storage is there, but cannot be used.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value }} faulty volume(s), reason
            {{ $labels.reason }}. Run: kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumefaulty

      - alert: LocalVolumeFilesystemFull
        expr: reason:localvolume_volume_problems:max{reason=~"FilesystemFull|OutOfInodes|SizeExceeded"} > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A volume's filesystem is full.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value }} full volume(s), reason
            {{ $labels.reason }}. Run: kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumefilesystemfull

      # A volume that is nearly full and stays so, such as an archive, raises this only at the very end.
      - alert: LocalVolumeFillingUp
        expr: |
          min by (namespace, claim, volume) (
            (
              localvolume_volume_available_bytes / (localvolume_volume_available_bytes + localvolume_volume_used_bytes) < 0.15
              and predict_linear(localvolume_volume_available_bytes[6h], 4 * 24 * 3600) < 0
            )
            or localvolume_volume_available_bytes / (localvolume_volume_available_bytes + localvolume_volume_used_bytes) < 0.03
          )
        for: 10m
        labels: { severity: warning, resource: bytes }
        annotations:
          summary: A filesystem will be full soon.
          description: >-
            Claim {{ $labels.namespace }}/{{ $labels.claim }} has {{ $value | humanizePercentage }} of its bytes left.
            Run: kubectl localvolume top -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#localvolumefillingup

      - alert: LocalVolumeFillingUp
        expr: |
          min by (namespace, claim, volume) (
            (
              1 - localvolume_volume_inodes_used / localvolume_volume_inodes < 0.15
              and predict_linear(localvolume_volume_inodes_used[6h], 4 * 24 * 3600) > localvolume_volume_inodes
            )
            or 1 - localvolume_volume_inodes_used / localvolume_volume_inodes < 0.03
          )
        for: 10m
        labels: { severity: warning, resource: inodes }
        annotations:
          summary: A filesystem will be full soon.
          description: >-
            Claim {{ $labels.namespace }}/{{ $labels.claim }} has {{ $value | humanizePercentage }} of its inodes left.
            Run: kubectl localvolume top -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#localvolumefillingup

      - alert: LocalVolumeAtCeiling
        expr: claim:localvolume_claim_growth_blocked:max > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A claim that grows by itself can grow no further.
          description: >-
            Claim {{ $labels.namespace }}/{{ $labels.claim }} is over 80% full, reason {{ $labels.reason }}. Run:
            kubectl localvolume explain pvc/{{ $labels.claim }} -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#localvolumeatceiling

      - alert: LocalVolumeSnapshotOverdue
        expr: schedule:localvolume_schedule_overdue_seconds:max > 30 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A schedule's last good snapshot is too old.
          description: >-
            A snapshot of schedule {{ $labels.namespace }}/{{ $labels.schedule }} has been missing for
            {{ $value | humanizeDuration }}. Run: kubectl get lsched -o wide -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#localvolumesnapshotoverdue

      # The time of the last success would not do: a claim that has never had a backup has no such series.
      - alert: LocalVolumeBackupOverdue
        expr: claim:localvolume_backup_overdue_seconds:max > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A claim's last good backup is too old, or it has none.
          description: >-
            A backup of claim {{ $labels.namespace }}/{{ $labels.claim }} by schedule {{ $labels.schedule }} has been
            missing for {{ $value | humanizeDuration }}. Run: kubectl localvolume backups -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#localvolumebackupoverdue

      # Without the reason, a failure whose cause changes is still one alert.
      - alert: LocalVolumeBackupUpkeepFailing
        expr: max by (namespace, schedule) (reason:localvolume_backup_upkeep_failing:max{reason!="RepositoryDamaged"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A repository of backups cannot be pruned or checked.
          description: >-
            The upkeep of the repository of schedule {{ $labels.namespace }}/{{ $labels.schedule }} has failed. Run:
            kubectl describe lsched {{ $labels.schedule }} -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#localvolumebackupupkeepfailing

      # The next check reads another part of the data, and may pass within minutes. So this does not wait.
      - alert: LocalVolumeRepositoryDamaged
        expr: max by (namespace, schedule) (reason:localvolume_backup_upkeep_failing:max{reason="RepositoryDamaged"}) > 0
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: A repository of backups is damaged.
          description: >-
            restic has found errors in the repository of schedule {{ $labels.namespace }}/{{ $labels.schedule }}, so a
            restore may fail. Run: kubectl describe lsched {{ $labels.schedule }} -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#localvolumerepositorydamaged

      - alert: LocalVolumeNodeUnprotected
        expr: node:localvolume_node_unprotected:max > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An autoscaler may remove a node that holds data.
          description: >-
            The controller cannot annotate Node {{ $labels.node }}. Run: kubectl events --for node/{{ $labels.node }}
          runbook_url: docs/runbooks.md#localvolumenodeunprotected

      - alert: LocalVolumeRenameWaiting
        expr: pool:localvolume_unrenamed_imports:max > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An imported volume's former provisioner can still destroy it.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value }} imported volume(s) whose LV waits to be
            renamed. Run: kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumerenamewaiting

      # kube-state-metrics lists the Secrets, which no role of ours may read. Without its list, this stays quiet.
      - alert: LocalVolumeKeyMissing
        expr: |
          (
            secret:localvolume_encrypted_volumes:max
            unless on (secret) label_join(kube_secret_info, "secret", "/", "namespace", "secret")
          ) and on () count(kube_secret_info)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The Secret of encrypted data is gone.
          description: >-
            Secret {{ $labels.secret }} is gone, and has the key of {{ $value }} volume(s) or snapshot(s). Run: kubectl
            localvolume status
          runbook_url: docs/runbooks.md#localvolumekeymissing

      - alert: LocalVolumePending
        expr: node:localvolume_oldest_pending_seconds:max > 15 * 60
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A volume or snapshot is not being made.
          description: >-
            A volume or snapshot on node {{ $labels.node }} has been Pending for {{ $value | humanizeDuration }}. Run:
            kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumepending

      # A pod is down while its volumes are switched, so that fires before the default switchTimeout has run out.
      - alert: LocalVolumeMoveStuck
        expr: |
          phase:localvolume_move_stalled_seconds:max{phase="Switching"} > 2 * 60
          or phase:localvolume_move_stalled_seconds:max > 30 * 60
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A move gets no further.
          description: >-
            A move in phase {{ $labels.phase }}{{ with $labels.node }}, from node {{ . }},{{ end }} has got no further
            for {{ $value | humanizeDuration }}. Run: kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumemovestuck

      - alert: LocalVolumeRestoreStuck
        expr: |
          phase:localvolume_restore_stalled_seconds:max{phase="Switching"} > 2 * 60
          or phase:localvolume_restore_stalled_seconds:max > 30 * 60
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A restore gets no further.
          description: >-
            A restore in phase {{ $labels.phase }} has got no further for {{ $value | humanizeDuration }}.
            Run: kubectl get localrestores -o wide -n {{ $labels.restore_namespace }}
          runbook_url: docs/runbooks.md#localvolumerestorestuck

      - alert: LocalVolumeBrakeTripped
        expr: pool:localvolume_brake_tripped:max == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Too many nodes of an ephemeral pool are gone.
          description: >-
            So many nodes of pool {{ $labels.pool }} are gone that their claims are no longer deleted. Run: kubectl
            localvolume status
          runbook_url: docs/runbooks.md#localvolumebraketripped

      - alert: LocalVolumeAgentSilent
        expr: node:localvolume_agent_up:max == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: An agent sends no heartbeat.
          description: >-
            Node {{ $labels.node }} exists but its agent is silent, so no volume is made, grown or deleted there. Run:
            kubectl localvolume doctor
          runbook_url: docs/runbooks.md#localvolumeagentsilent

      - alert: LocalVolumeControllerSilent
        expr: absent(localvolume_leader == 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No controller is at work.
          description: >-
            No controller leads, or Prometheus does not scrape it. The alerts on volumes keep their last state. Run:
            kubectl localvolume doctor
          runbook_url: docs/runbooks.md#localvolumecontrollersilent

  # last_over_time carries these across an agent's restart. Its window is shorter than each `for`, so a blip stays quiet.
  - name: localvolume-pools
    rules:
      - alert: LocalVolumePoolDegraded
        expr: max by (node, pool) (last_over_time(localvolume_pool_degraded[3m])) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A pool has a fault, such as a missing disk.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} is degraded. For the cause, run: kubectl localvolume
            status
          runbook_url: docs/runbooks.md#localvolumepooldegraded

      - alert: LocalVolumeDiskMissing
        expr: max by (node, pool) (last_over_time(localvolume_pool_missing_disks[3m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A volume group lacks a disk.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} lacks {{ $value }} disk(s), and makes no volumes. Run:
            kubectl localvolume disks
          runbook_url: docs/runbooks.md#localvolumediskmissing

      - alert: LocalVolumeDegraded
        expr: max by (node, pool) (last_over_time(localvolume_raid_degraded_volumes[3m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A RAID volume works, but may not survive another fault.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value }} degraded volume(s). Run: kubectl
            localvolume status
          runbook_url: docs/runbooks.md#localvolumedegraded

      - alert: LocalVolumeRebuildStalled
        expr: |
          max by (node, pool) (localvolume_raid_sync_ratio)
          unless max by (node, pool) (changes(localvolume_raid_sync_ratio[15m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A RAID rebuild gets no further.
          description: >-
            A rebuild in pool {{ $labels.pool }} on node {{ $labels.node }} stays at {{ $value | humanizePercentage }}.
            Run: kubectl localvolume disks
          runbook_url: docs/runbooks.md#localvolumerebuildstalled

      - alert: LocalVolumeRaidMismatches
        expr: |
          max by (node, pool) (
            last_over_time(localvolume_raid_scrub_mismatches[3m]) + last_over_time(localvolume_raid_integrity_mismatches[3m])
          ) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The legs of a RAID volume differ, or have failed their checksums.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value }} mismatch(es). Run: kubectl localvolume
            disks
          runbook_url: docs/runbooks.md#localvolumeraidmismatches

      # A degraded pool offers no room, however empty it is.
      - alert: LocalVolumePoolFilling
        expr: |
          min by (node, pool) (
            last_over_time(localvolume_pool_free_bytes[3m]) / last_over_time(localvolume_pool_size_bytes[3m])
          ) < 0.1
          unless on (node, pool) last_over_time(localvolume_pool_degraded[3m]) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A pool has little room for new volumes.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} has {{ $value | humanizePercentage }} of its size left
            to give. Run: kubectl localvolume status
          runbook_url: docs/runbooks.md#localvolumepoolfilling

      - alert: LocalVolumeThinCannotGrow
        expr: max by (node, pool) (last_over_time(localvolume_thin_growth_blocked[3m])) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A thin pool needs to grow, and its volume group has no room.
          description: >-
            Thin pool {{ $labels.pool }} on node {{ $labels.node }} cannot grow. Add a disk before it is full. Run:
            kubectl localvolume disks
          runbook_url: docs/runbooks.md#localvolumethincannotgrow

      # The agent stops making volumes at 95%.
      - alert: LocalVolumeThinDataFilling
        expr: |
          max by (node, pool) (
            last_over_time(localvolume_thin_data_used_bytes[3m]) / last_over_time(localvolume_thin_data_size_bytes[3m])
          ) > 0.85
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A thin pool is running out of data space.
          description: >-
            Thin pool {{ $labels.pool }} on node {{ $labels.node }} is {{ $value | humanizePercentage }} full. When it
            is full, writes to all of its volumes fail.
          runbook_url: docs/runbooks.md#localvolumethindatafilling

      # The agent stops making volumes at 75 to 80%.
      - alert: LocalVolumeThinMetadataFilling
        expr: |
          max by (node, pool) (
            last_over_time(localvolume_thin_metadata_used_bytes[3m]) / last_over_time(localvolume_thin_metadata_size_bytes[3m])
          ) > 0.7
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A thin pool is running out of metadata space.
          description: >-
            Thin pool {{ $labels.pool }} on node {{ $labels.node }} has used {{ $value | humanizePercentage }} of its
            metadata. When that is full, the pool turns read-only.
          runbook_url: docs/runbooks.md#localvolumethinmetadatafilling

      # LVM keeps two copies in the area, so an empty group has half of it free.
      - alert: LocalVolumeGroupMetadataFilling
        expr: |
          min by (node, pool) (
            last_over_time(localvolume_vg_metadata_free_bytes[3m]) / last_over_time(localvolume_vg_metadata_size_bytes[3m])
          ) < 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A volume group is nearing its limit of volumes.
          description: >-
            The volume group of pool {{ $labels.pool }} on node {{ $labels.node }} has
            {{ $value | humanizePercentage }} of its metadata area left.
          runbook_url: docs/runbooks.md#localvolumegroupmetadatafilling

      - alert: LocalVolumeInventoryStale
        expr: max by (node, pool) (last_over_time(localvolume_inventory_age_seconds[3m])) > 10 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An agent cannot read its disks.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} was last read {{ $value | humanizeDuration }} ago, so
            lost and leaked storage goes unnoticed. Run: kubectl localvolume doctor
          runbook_url: docs/runbooks.md#localvolumeinventorystale

      - alert: LocalVolumeUnreadable
        expr: max by (node, pool) (last_over_time(localvolume_pool_unreadable_volumes[3m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Storage bears our mark but cannot be identified.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} holds {{ $value }} volume(s) that the agent cannot
            identify, and leaves untouched. Run: kubectl localvolume doctor
          runbook_url: docs/runbooks.md#localvolumeunreadable

      # A pool may select nodes that have no storage for it, such as the control plane. They need no tools.
      - alert: LocalVolumeHostCheckFailing
        expr: |
          max by (node, pool) (last_over_time(localvolume_pool_failed_checks[3m])) > 0
          and on (node, pool) last_over_time(localvolume_pool_present[3m]) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A node lacks something that a pool needs.
          description: >-
            Pool {{ $labels.pool }} on node {{ $labels.node }} fails {{ $value }} host check(s). Run: kubectl
            localvolume doctor
          runbook_url: docs/runbooks.md#localvolumehostcheckfailing

      - alert: LocalVolumeKeyRefused
        expr: sum by (node) (increase(localvolume_csi_calls_total{code="UNAUTHENTICATED"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A Secret's passphrase does not open its volume.
          description: >-
            On node {{ $labels.node }}, a pod cannot start because its volume's key is wrong. Run: kubectl localvolume
            status
          runbook_url: docs/runbooks.md#localvolumekeyrefused

      - alert: LocalVolumeCSIFailing
        expr: |
          max by (node) (localvolume_csi_registered) == 0
          or sum by (node) (increase(localvolume_csi_calls_total{code!~"OK|UNAUTHENTICATED", method!="NodeGetVolumeStats"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Pods cannot start or stop with a CSI volume.
          description: >-
            On node {{ $labels.node }}, the kubelet has not taken on the CSI plugin, or its calls keep failing.
            The pod's Events say why.
          runbook_url: docs/runbooks.md#localvolumecsifailing

# Run with: promtool test rules config/prometheus/rules.test.yaml
# Each value lasts a minute: '1x30' is 1 from minute 0 to minute 30.
rule_files: [rules.yaml]
tests:
  - name: a leak fires until it is attended to
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_unattended_leaks{node="a", pool="fast", reason="NodeRemoved"}', values: '2x5 stale' }
    alert_rule_test:
      - alertname: LocalVolumeLeaked
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast, reason: NodeRemoved }
            exp_annotations:
              summary: Storage has no LocalVolume.
              description: 'Pool fast on node a has 2 leaked volume(s), reason NodeRemoved. Run: kubectl localvolume leaks'
              runbook_url: docs/runbooks.md#localvolumeleaked
      - { alertname: LocalVolumeLeaked, eval_time: 6m, exp_alerts: [] }

  - name: retained, acknowledged and passing leaks stay quiet
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_leaked_volumes{node="a", pool="fast", reason="Retained"}', values: '1x60' }
      - { series: 'localvolume_leaked_volumes{node="a", pool="fast", reason="NodeRemoved"}', values: '1x60' }
      - { series: 'localvolume_unattended_leaks{node="b", pool="fast", reason="Unreferenced"}', values: '1 stale' }
    alert_rule_test:
      - { alertname: LocalVolumeLeaked, eval_time: 0m, exp_alerts: [] }
      - { alertname: LocalVolumeLeaked, eval_time: 1m, exp_alerts: [] }
      - { alertname: LocalVolumeLeaked, eval_time: 60m, exp_alerts: [] }

  - name: Lost is critical soon when bound, and a warning later when not
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Lost", bound="true", ephemeral="false"}',
          values: '2x60',
        }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Lost", bound="false", ephemeral="false"}',
          values: '_x5 1x55',
        }
    alert_rule_test:
      - { alertname: LocalVolumeLost, eval_time: 1m, exp_alerts: [] }
      - alertname: LocalVolumeLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, node: a, pool: fast }
            exp_annotations:
              summary: A claim's storage is missing.
              description: 'Pool fast on node a lacks the storage of 2 bound volume(s). Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumelost
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: An unbound volume's storage is missing.
              description: 'Pool fast on node a lacks the storage of 1 unbound volume(s). Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumelost
      - { alertname: LocalVolumeOrphaned, eval_time: 60m, exp_alerts: [] }
    promql_expr_test:
      # The critical one alone.
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples: [{ value: 1 }]

  - name: Orphaned is critical soon when bound, and a warning later when not
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Orphaned", bound="true", ephemeral="false"}',
          values: '2x60',
        }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Orphaned", bound="false", ephemeral="false"}',
          values: '1x60',
        }
    alert_rule_test:
      - { alertname: LocalVolumeOrphaned, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeOrphaned
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, node: a, pool: fast }
            exp_annotations:
              summary: A claim's node is gone.
              description: 'Node a is gone, with 2 bound volume(s) of pool fast. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumeorphaned
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: An unbound volume's node is gone.
              description: 'Node a is gone, with 1 unbound volume(s) of pool fast. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumeorphaned
      - { alertname: LocalVolumeLost, eval_time: 60m, exp_alerts: [] }
    promql_expr_test:
      # The critical one alone.
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: [{ value: 1 }]

  - name: disks that died with their ephemeral nodes page nobody
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Lost", bound="true", ephemeral="true"}',
          values: '1x60',
        }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Lost", bound="false", ephemeral="true"}',
          values: '1x60',
        }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Orphaned", bound="true", ephemeral="true"}',
          values: '1x60',
        }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Orphaned", bound="false", ephemeral="true"}',
          values: '1x60',
        }
    alert_rule_test:
      - { alertname: LocalVolumeLost, eval_time: 60m, exp_alerts: [] }
      - { alertname: LocalVolumeOrphaned, eval_time: 60m, exp_alerts: [] }

  - name: a blocked deletion is stuck after a quarter of an hour
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_oldest_deletion_seconds{node="a"}', values: '0+60x60' }
      - { series: 'localvolume_oldest_blocked_deletion_seconds{node="a"}', values: '0+60x60' }
    alert_rule_test:
      - { alertname: LocalVolumeDeletionStuck, eval_time: 16m, exp_alerts: [] }
      - alertname: LocalVolumeDeletionStuck
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, node: a }
            exp_annotations:
              summary: A deletion does not finish.
              description: 'A deletion on node a began 17m 0s ago. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumedeletionstuck

  - name: a wipe that makes progress is stuck only after a day
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_oldest_deletion_seconds{node="a"}', values: '84600+60x60' }
    alert_rule_test:
      - { alertname: LocalVolumeDeletionStuck, eval_time: 31m, exp_alerts: [] }
      - alertname: LocalVolumeDeletionStuck
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning, node: a }
            exp_annotations:
              summary: A deletion does not finish.
              description: 'A deletion on node a began 1d 0h 30m 0s ago. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumedeletionstuck

  - name: one long wait fires, and a stream of short ones does not
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_oldest_pending_seconds{node="a"}', values: '0+60x60' }
      - { series: 'localvolume_oldest_pending_seconds{node="b"}', values: '30x60' }
    alert_rule_test:
      - { alertname: LocalVolumePending, eval_time: 16m, exp_alerts: [] }
      - alertname: LocalVolumePending
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, node: a }
            exp_annotations:
              summary: A volume or snapshot is not being made.
              description: 'A volume or snapshot on node a has been Pending for 30m 0s. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumepending

  - name: a brake fires when it stays tripped
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_brake_tripped{pool="fast"}', values: '1x60' }
      - { series: 'localvolume_brake_tripped{pool="calm"}', values: '1x3 0x56' }
    alert_rule_test:
      - { alertname: LocalVolumeBrakeTripped, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeBrakeTripped
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, pool: fast }
            exp_annotations:
              summary: Too many nodes of an ephemeral pool are gone.
              description: 'So many nodes of pool fast are gone that their claims are no longer deleted. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumebraketripped

  - name: a silent agent fires, and a reboot or a removed node does not
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_agent_up{node="a"}', values: '0x60' }
      - { series: 'localvolume_agent_up{node="rebooted"}', values: '0x8 1x51' }
      - { series: 'localvolume_agent_up{node="removed"}', values: '0x8 stale' }
    alert_rule_test:
      - { alertname: LocalVolumeAgentSilent, eval_time: 9m, exp_alerts: [] }
      - alertname: LocalVolumeAgentSilent
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, node: a }
            exp_annotations:
              summary: An agent sends no heartbeat.
              description: 'Node a exists but its agent is silent, so no volume is made, grown or deleted there. Run: kubectl localvolume doctor'
              runbook_url: docs/runbooks.md#localvolumeagentsilent

  - name: the controller is silent when none leads, and when none is scraped
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x9 stale' }
      - { series: 'localvolume_leader{pod="standby"}', values: '0x20 stale' }
    alert_rule_test:
      - { alertname: LocalVolumeControllerSilent, eval_time: 14m, exp_alerts: [] }
      - alertname: LocalVolumeControllerSilent
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No controller is at work.
              description: 'No controller leads, or Prometheus does not scrape it. The alerts on volumes keep their last state. Run: kubectl localvolume doctor'
              runbook_url: docs/runbooks.md#localvolumecontrollersilent
      - alertname: LocalVolumeControllerSilent
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No controller is at work.
              description: 'No controller leads, or Prometheus does not scrape it. The alerts on volumes keep their last state. Run: kubectl localvolume doctor'
              runbook_url: docs/runbooks.md#localvolumecontrollersilent

  - name: a leader change, with minutes of no leader, resets no alert
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x19 stale' }
      - { series: 'localvolume_leader{pod="two"}', values: '0x22 1x37' }
      - {
          series: 'localvolume_unattended_leaks{node="a", pool="fast", reason="NodeRemoved", pod="one"}',
          values: '1x19 stale',
        }
      - {
          series: 'localvolume_unattended_leaks{node="a", pool="fast", reason="NodeRemoved", pod="two"}',
          values: '_x23 1x37',
        }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Lost", bound="true", ephemeral="false", pod="one"}',
          values: '1x19 stale',
        }
      - {
          series: 'localvolume_unavailable_volumes{node="a", pool="fast", phase="Lost", bound="true", ephemeral="false", pod="two"}',
          values: '_x23 1x37',
        }
      - { series: 'localvolume_oldest_blocked_deletion_seconds{node="a", pod="one"}', values: '1000x19 stale' }
      - { series: 'localvolume_oldest_blocked_deletion_seconds{node="a", pod="two"}', values: '_x23 1000x37' }
      - { series: 'localvolume_oldest_deletion_seconds{node="b", pod="one"}', values: '90000x19 stale' }
      - { series: 'localvolume_oldest_deletion_seconds{node="b", pod="two"}', values: '_x23 90000x37' }
      - { series: 'localvolume_oldest_pending_seconds{node="a", pod="one"}', values: '1000x19 stale' }
      - { series: 'localvolume_oldest_pending_seconds{node="a", pod="two"}', values: '_x23 1000x37' }
      - { series: 'localvolume_brake_tripped{pool="fast", pod="one"}', values: '1x19 stale' }
      - { series: 'localvolume_brake_tripped{pool="fast", pod="two"}', values: '_x23 1x37' }
      - { series: 'localvolume_agent_up{node="a", pod="one"}', values: '0x19 stale' }
      - { series: 'localvolume_agent_up{node="a", pod="two"}', values: '_x23 0x37' }
    alert_rule_test:
      - { alertname: LocalVolumeControllerSilent, eval_time: 22m, exp_alerts: [] }
      - { alertname: LocalVolumeControllerSilent, eval_time: 26m, exp_alerts: [] }
    promql_expr_test:
      # Seven alerts, each firing at every minute from 15 to 60.
      - expr: sum(count_over_time(ALERTS{alertstate="firing"}[45m30s]) == bool 46)
        eval_time: 60m
        exp_samples: [{ value: 7 }]

  - name: two leaders count nothing twice, and a new one ends what was mended meanwhile
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x9 stale' }
      - { series: 'localvolume_leader{pod="two"}', values: '1x9 0x19 1x9' }
      - {
          series: 'localvolume_unattended_leaks{node="a", pool="fast", reason="NodeRemoved", pod="one"}',
          values: '1x9 stale',
        }
      - {
          series: 'localvolume_unattended_leaks{node="a", pool="fast", reason="NodeRemoved", pod="two"}',
          values: '1x9 stale',
        }
    alert_rule_test:
      - { alertname: LocalVolumeLeaked, eval_time: 30m, exp_alerts: [] }
    promql_expr_test:
      # Both report it.
      - expr: sum(reason:localvolume_unattended_leaks:max)
        eval_time: 5m
        exp_samples: [{ value: 1 }]
      # Neither does.
      - expr: sum(reason:localvolume_unattended_leaks:max)
        eval_time: 29m
        exp_samples: [{ value: 1 }]

  - name: a pool is filling below a tenth, and one with no free figure never is
    interval: 1m
    input_series:
      - { series: 'localvolume_pool_free_bytes{node="a", pool="fast"}', values: '9x60' }
      - { series: 'localvolume_pool_size_bytes{node="a", pool="fast"}', values: '100x60' }
      - { series: 'localvolume_pool_free_bytes{node="b", pool="fast"}', values: '10x60' }
      - { series: 'localvolume_pool_size_bytes{node="b", pool="fast"}', values: '100x60' }
      - { series: 'localvolume_pool_size_bytes{node="discovery", pool="fast"}', values: '100x60' }
    alert_rule_test:
      - { alertname: LocalVolumePoolFilling, eval_time: 14m, exp_alerts: [] }
      - alertname: LocalVolumePoolFilling
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A pool has little room for new volumes.
              description: 'Pool fast on node a has 9% of its size left to give. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumepoolfilling

  - name: thin data is critical above 85%
    interval: 1m
    input_series:
      - { series: 'localvolume_thin_data_used_bytes{node="a", pool="fast"}', values: '86x60' }
      - { series: 'localvolume_thin_data_size_bytes{node="a", pool="fast"}', values: '100x60' }
      - { series: 'localvolume_thin_data_used_bytes{node="b", pool="fast"}', values: '85x60' }
      - { series: 'localvolume_thin_data_size_bytes{node="b", pool="fast"}', values: '100x60' }
    alert_rule_test:
      - { alertname: LocalVolumeThinDataFilling, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeThinDataFilling
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, node: a, pool: fast }
            exp_annotations:
              summary: A thin pool is running out of data space.
              description: 'Thin pool fast on node a is 86% full. When it is full, writes to all of its volumes fail.'
              runbook_url: docs/runbooks.md#localvolumethindatafilling

  - name: thin metadata is critical above 70%
    interval: 1m
    input_series:
      - { series: 'localvolume_thin_metadata_used_bytes{node="a", pool="fast"}', values: '76x60' }
      - { series: 'localvolume_thin_metadata_size_bytes{node="a", pool="fast"}', values: '100x60' }
      - { series: 'localvolume_thin_metadata_used_bytes{node="b", pool="fast"}', values: '70x60' }
      - { series: 'localvolume_thin_metadata_size_bytes{node="b", pool="fast"}', values: '100x60' }
    alert_rule_test:
      - { alertname: LocalVolumeThinMetadataFilling, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeThinMetadataFilling
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, node: a, pool: fast }
            exp_annotations:
              summary: A thin pool is running out of metadata space.
              description: 'Thin pool fast on node a has used 76% of its metadata. When that is full, the pool turns read-only.'
              runbook_url: docs/runbooks.md#localvolumethinmetadatafilling

  - name: a group's metadata is filling below a tenth
    interval: 1m
    input_series:
      - { series: 'localvolume_vg_metadata_free_bytes{node="a", pool="fast"}', values: '9x60' }
      - { series: 'localvolume_vg_metadata_size_bytes{node="a", pool="fast"}', values: '100x60' }
      - { series: 'localvolume_vg_metadata_free_bytes{node="b", pool="fast"}', values: '10x60' }
      - { series: 'localvolume_vg_metadata_size_bytes{node="b", pool="fast"}', values: '100x60' }
    alert_rule_test:
      - { alertname: LocalVolumeGroupMetadataFilling, eval_time: 14m, exp_alerts: [] }
      - alertname: LocalVolumeGroupMetadataFilling
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A volume group is nearing its limit of volumes.
              description: 'The volume group of pool fast on node a has 9% of its metadata area left.'
              runbook_url: docs/runbooks.md#localvolumegroupmetadatafilling

  - name: an agent's restart resets no alert, and a removed node's alert ends
    interval: 1m
    input_series:
      - { series: 'localvolume_thin_data_used_bytes{node="a", pool="fast", pod="old"}', values: '86x9 stale' }
      - { series: 'localvolume_thin_data_used_bytes{node="a", pool="fast", pod="new"}', values: '_x12 86x8 stale' }
      - { series: 'localvolume_thin_data_size_bytes{node="a", pool="fast", pod="old"}', values: '100x9 stale' }
      - { series: 'localvolume_thin_data_size_bytes{node="a", pool="fast", pod="new"}', values: '_x12 100x8 stale' }
    alert_rule_test:
      - { alertname: LocalVolumeThinDataFilling, eval_time: 24m, exp_alerts: [] }
    promql_expr_test:
      # Firing at every minute from 5 to 20.
      - expr: sum(count_over_time(ALERTS{alertname="LocalVolumeThinDataFilling", alertstate="firing"}[15m30s]))
        eval_time: 20m
        exp_samples: [{ value: 16 }]

  - name: an inventory is stale when the disks stay unread
    interval: 1m
    input_series:
      - { series: 'localvolume_inventory_age_seconds{node="a", pool="fast"}', values: '0+60x60' }
      - { series: 'localvolume_inventory_age_seconds{node="b", pool="fast"}', values: '0+60x12 30x47' }
    alert_rule_test:
      - { alertname: LocalVolumeInventoryStale, eval_time: 15m, exp_alerts: [] }
      - alertname: LocalVolumeInventoryStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: An agent cannot read its disks.
              description: 'Pool fast on node a was last read 16m 0s ago, so lost and leaked storage goes unnoticed. Run: kubectl localvolume doctor'
              runbook_url: docs/runbooks.md#localvolumeinventorystale

  - name: storage that cannot be identified fires
    interval: 1m
    input_series:
      - { series: 'localvolume_pool_unreadable_volumes{node="a", pool="fast"}', values: '1x60' }
      - { series: 'localvolume_pool_unreadable_volumes{node="b", pool="fast"}', values: '0x60' }
    alert_rule_test:
      - { alertname: LocalVolumeUnreadable, eval_time: 14m, exp_alerts: [] }
      - alertname: LocalVolumeUnreadable
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: Storage bears our mark but cannot be identified.
              description: 'Pool fast on node a holds 1 volume(s) that the agent cannot identify, and leaves untouched. Run: kubectl localvolume doctor'
              runbook_url: docs/runbooks.md#localvolumeunreadable

  - name: a failed host check fires only where the pool has storage
    interval: 1m
    input_series:
      - { series: 'localvolume_pool_failed_checks{node="a", pool="fast"}', values: '2x60' }
      - { series: 'localvolume_pool_present{node="a", pool="fast"}', values: '1x60' }
      - { series: 'localvolume_pool_failed_checks{node="healthy", pool="fast"}', values: '0x60' }
      - { series: 'localvolume_pool_present{node="healthy", pool="fast"}', values: '1x60' }
      - { series: 'localvolume_pool_failed_checks{node="control-plane", pool="fast"}', values: '5x60' }
      - { series: 'localvolume_pool_present{node="control-plane", pool="fast"}', values: '0x60' }
    alert_rule_test:
      - { alertname: LocalVolumeHostCheckFailing, eval_time: 14m, exp_alerts: [] }
      - alertname: LocalVolumeHostCheckFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A node lacks something that a pool needs.
              description: 'Pool fast on node a fails 2 host check(s). Run: kubectl localvolume doctor'
              runbook_url: docs/runbooks.md#localvolumehostcheckfailing

  - name: a degraded pool is not called full
    interval: 1m
    input_series:
      - { series: 'localvolume_pool_degraded{node="a", pool="fast"}', values: '1x60' }
      - { series: 'localvolume_pool_free_bytes{node="a", pool="fast"}', values: '0x60' }
      - { series: 'localvolume_pool_size_bytes{node="a", pool="fast"}', values: '100x60' }
      - { series: 'localvolume_pool_degraded{node="healthy", pool="fast"}', values: '0x60' }
    alert_rule_test:
      - { alertname: LocalVolumePoolDegraded, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumePoolDegraded
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A pool has a fault, such as a missing disk.
              description: 'Pool fast on node a is degraded. For the cause, run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumepooldegraded
      - { alertname: LocalVolumePoolFilling, eval_time: 60m, exp_alerts: [] }

  - name: a failed growth and a fault have an alert each
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_volume_problems{node="a", pool="fast", reason="GrowthFailed"}', values: '2x60' }
      - { series: 'localvolume_volume_problems{node="a", pool="fast", reason="Suspended"}', values: '1x60' }
    alert_rule_test:
      - { alertname: LocalVolumeGrowthFailing, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeGrowthFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A volume cannot grow.
              description: 'Pool fast on node a has 2 volume(s) that are smaller than was asked. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumegrowthfailing
      - { alertname: LocalVolumeFaulty, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeFaulty
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast, reason: Suspended }
            exp_annotations:
              summary: A volume's storage is there, but cannot be used.
              description: 'Pool fast on node a has 1 faulty volume(s), reason Suspended. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumefaulty

  - name: deleted volumes fire only when their purge is stuck
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_deleted_volumes{node="b", pool="fast"}', values: '9x60' }
      - { series: 'localvolume_stuck_purges{node="a", pool="fast"}', values: '1x60' }
    alert_rule_test:
      - { alertname: LocalVolumePurgeStuck, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumePurgeStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: Deleted data stays after its delay.
              description: 'Pool fast on node a has 1 deleted volume(s) that cannot be purged. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumepurgestuck
      - { alertname: LocalVolumeLeaked, eval_time: 60m, exp_alerts: [] }

  - name: a move that gets no further fires sooner while its pod is down
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x60' }
      - { series: 'localvolume_move_stalled_seconds{node="a", phase="Switching"}', values: '0+60x5 stale' }
      - { series: 'localvolume_move_stalled_seconds{node="b", phase="Copying"}', values: '0+60x60' }
      - { series: 'localvolume_move_stalled_seconds{node="advancing", phase="Switching"}', values: '2x60' }
      - { series: 'localvolume_move_stalled_seconds{node="", phase="Pending"}', values: '0+60x60' }
    alert_rule_test:
      - { alertname: LocalVolumeMoveStuck, eval_time: 3m, exp_alerts: [] }
      - alertname: LocalVolumeMoveStuck
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, phase: Switching }
            exp_annotations:
              summary: A move gets no further.
              description: 'A move in phase Switching, from node a, has got no further for 4m 0s. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumemovestuck
      - { alertname: LocalVolumeMoveStuck, eval_time: 31m, exp_alerts: [] }
      - alertname: LocalVolumeMoveStuck
        eval_time: 32m
        exp_alerts:
          - exp_labels: { severity: warning, node: b, phase: Copying }
            exp_annotations:
              summary: A move gets no further.
              description: 'A move in phase Copying, from node b, has got no further for 32m 0s. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumemovestuck
          - exp_labels: { severity: warning, phase: Pending }
            exp_annotations:
              summary: A move gets no further.
              description: 'A move in phase Pending has got no further for 32m 0s. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumemovestuck

  - name: a stuck move keeps firing while no controller leads
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x5 stale' }
      - { series: 'localvolume_move_stalled_seconds{node="a", phase="Switching", pod="one"}', values: '0+60x5 stale' }
      - { series: 'localvolume_leader{pod="two"}', values: '0x9 1x10' }
    alert_rule_test:
      - alertname: LocalVolumeMoveStuck
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, phase: Switching }
            exp_annotations:
              summary: A move gets no further.
              description: 'A move in phase Switching, from node a, has got no further for 5m 0s. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumemovestuck
      - { alertname: LocalVolumeMoveStuck, eval_time: 10m, exp_alerts: [] }

  - name: a restore that gets no further, sooner if its pods are down
    interval: 1m
    input_series:
      - { series: 'localvolume_leader{pod="one"}', values: '1x40' }
      - {
          series: 'localvolume_restore_stalled_seconds{restore_namespace="db", phase="Switching"}',
          values: '0+60x5 stale',
        }
      - {
          series: 'localvolume_restore_stalled_seconds{restore_namespace="shop", phase="Preparing"}',
          values: '0+60x40',
        }
    alert_rule_test:
      - { alertname: LocalVolumeRestoreStuck, eval_time: 3m, exp_alerts: [] }
      - alertname: LocalVolumeRestoreStuck
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, restore_namespace: db, phase: Switching }
            exp_annotations:
              summary: A restore gets no further.
              description: 'A restore in phase Switching has got no further for 4m 0s. Run: kubectl get localrestores -o wide -n db'
              runbook_url: docs/runbooks.md#localvolumerestorestuck
      - { alertname: LocalVolumeRestoreStuck, eval_time: 31m, exp_alerts: [] }
      - alertname: LocalVolumeRestoreStuck
        eval_time: 32m
        exp_alerts:
          - exp_labels: { severity: warning, restore_namespace: shop, phase: Preparing }
            exp_annotations:
              summary: A restore gets no further.
              description: 'A restore in phase Preparing has got no further for 32m 0s. Run: kubectl get localrestores -o wide -n shop'
              runbook_url: docs/runbooks.md#localvolumerestorestuck

  - name: a filesystem that runs out of bytes or inodes, until it is enlarged, and not one that is steady or unmeasured
    interval: 1m
    input_series:
      - {
          series: 'localvolume_volume_available_bytes{namespace="db", claim="filling", volume="v"}',
          values: '140-1x20 1120x10',
        }
      - {
          series: 'localvolume_volume_used_bytes{namespace="db", claim="filling", volume="v"}',
          values: '860+1x20 880x10',
        }
      - { series: 'localvolume_volume_available_bytes{namespace="db", claim="steady", volume="v"}', values: '100x30' }
      - { series: 'localvolume_volume_used_bytes{namespace="db", claim="steady", volume="v"}', values: '900x30' }
      - { series: 'localvolume_volume_inodes{namespace="db", claim="mail", volume="v"}', values: '1000x20 2000x10' }
      - { series: 'localvolume_volume_inodes_used{namespace="db", claim="mail", volume="v"}', values: '980x30' }
      - { series: 'localvolume_volume_thin_bytes{namespace="db", claim="unmounted", volume="v"}', values: '1000x30' }
    alert_rule_test:
      - { alertname: LocalVolumeFillingUp, eval_time: 9m, exp_alerts: [] }
      - alertname: LocalVolumeFillingUp
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, resource: bytes, namespace: db, claim: filling, volume: v }
            exp_annotations:
              summary: A filesystem will be full soon.
              description: 'Claim db/filling has 12% of its bytes left. Run: kubectl localvolume top -n db'
              runbook_url: docs/runbooks.md#localvolumefillingup
          - exp_labels: { severity: warning, resource: inodes, namespace: db, claim: mail, volume: v }
            exp_annotations:
              summary: A filesystem will be full soon.
              description: 'Claim db/mail has 2% of its inodes left. Run: kubectl localvolume top -n db'
              runbook_url: docs/runbooks.md#localvolumefillingup
      - { alertname: LocalVolumeFillingUp, eval_time: 22m, exp_alerts: [] }

  - name: a claim at its ceiling, and a schedule whose snapshot is missing
    interval: 1m
    input_series:
      - { series: 'localvolume_leader', values: '1x40' }
      - { series: 'localvolume_claim_growth_blocked{namespace="db", claim="data", reason="AtCeiling"}', values: '1x40' }
      - { series: 'localvolume_schedule_overdue_seconds{namespace="db", schedule="nightly"}', values: '0+60x40' }
      - { series: 'localvolume_schedule_overdue_seconds{namespace="db", schedule="hourly"}', values: '0 60 0x38' }
    alert_rule_test:
      - { alertname: LocalVolumeAtCeiling, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeAtCeiling
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: db, claim: data, reason: AtCeiling }
            exp_annotations:
              summary: A claim that grows by itself can grow no further.
              description: 'Claim db/data is over 80% full, reason AtCeiling. Run: kubectl localvolume explain pvc/data -n db'
              runbook_url: docs/runbooks.md#localvolumeatceiling
      - { alertname: LocalVolumeSnapshotOverdue, eval_time: 35m, exp_alerts: [] }
      - alertname: LocalVolumeSnapshotOverdue
        eval_time: 37m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: db, schedule: nightly }
            exp_annotations:
              summary: A schedule's last good snapshot is too old.
              description: 'A snapshot of schedule db/nightly has been missing for 37m 0s. Run: kubectl get lsched -o wide -n db'
              runbook_url: docs/runbooks.md#localvolumesnapshotoverdue

  - name: a backup that is an hour overdue fires until one succeeds, and not one whose retry succeeds
    interval: 1m
    input_series:
      - series: 'localvolume_leader'
        values: '1x80'
      - series: 'localvolume_backup_overdue_seconds{namespace="db", schedule="nightly", claim="data"}'
        values: '0+60x70 0x9'
      - series: 'localvolume_backup_overdue_seconds{namespace="db", schedule="nightly", claim="retried"}'
        values: '0+60x30 0x49'
      - series: 'localvolume_backup_overdue_seconds{namespace="db", schedule="nightly", claim="sound"}'
        values: '0x80'
    alert_rule_test:
      - { alertname: LocalVolumeBackupOverdue, eval_time: 65m, exp_alerts: [] }
      - alertname: LocalVolumeBackupOverdue
        eval_time: 67m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: db, schedule: nightly, claim: data }
            exp_annotations:
              summary: A claim's last good backup is too old, or it has none.
              description: 'A backup of claim db/data by schedule nightly has been missing for 1h 7m 0s. Run: kubectl localvolume backups -n db'
              runbook_url: docs/runbooks.md#localvolumebackupoverdue
      - { alertname: LocalVolumeBackupOverdue, eval_time: 72m, exp_alerts: [] }

  - name: a claim that has never had a backup fires, until its schedule is suspended
    interval: 1m
    input_series:
      - series: 'localvolume_leader'
        values: '1x80'
      - series: 'localvolume_backup_overdue_seconds{namespace="db", schedule="nightly", claim="new"}'
        values: '0+60x70 stale'
      - series: 'localvolume_backup_overdue_seconds{namespace="db", schedule="nightly", claim="sound"}'
        values: '0x70 stale'
      - series: 'localvolume_backup_last_success_timestamp_seconds{namespace="db", claim="sound"}'
        values: '1x80'
    alert_rule_test:
      - alertname: LocalVolumeBackupOverdue
        eval_time: 67m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: db, schedule: nightly, claim: new }
            exp_annotations:
              summary: A claim's last good backup is too old, or it has none.
              description: 'A backup of claim db/new by schedule nightly has been missing for 1h 7m 0s. Run: kubectl localvolume backups -n db'
              runbook_url: docs/runbooks.md#localvolumebackupoverdue
      - { alertname: LocalVolumeBackupOverdue, eval_time: 72m, exp_alerts: [] }

  - name: upkeep that keeps failing, for whatever reason, is no damage
    interval: 1m
    input_series:
      - series: 'localvolume_leader'
        values: '1x40'
      - series: 'localvolume_backup_upkeep_failing{namespace="db", schedule="nightly", reason="RepositoryLocked"}'
        values: '1x9 stale'
      - series: 'localvolume_backup_upkeep_failing{namespace="db", schedule="nightly", reason="StoreFull"}'
        values: '_x10 1x10 stale'
      - series: 'localvolume_backup_upkeep_failing{namespace="db", schedule="often", reason="RepositoryLocked"}'
        values: '1x9 stale'
    alert_rule_test:
      - { alertname: LocalVolumeBackupUpkeepFailing, eval_time: 14m, exp_alerts: [] }
      - alertname: LocalVolumeBackupUpkeepFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: db, schedule: nightly }
            exp_annotations:
              summary: A repository of backups cannot be pruned or checked.
              description: 'The upkeep of the repository of schedule db/nightly has failed. Run: kubectl describe lsched nightly -n db'
              runbook_url: docs/runbooks.md#localvolumebackupupkeepfailing
      - { alertname: LocalVolumeRepositoryDamaged, eval_time: 16m, exp_alerts: [] }
      - { alertname: LocalVolumeBackupUpkeepFailing, eval_time: 22m, exp_alerts: [] }

  - name: a damaged repository is critical at once, and raises no second alert
    interval: 1m
    input_series:
      - series: 'localvolume_leader'
        values: '1x40'
      - series: 'localvolume_backup_upkeep_failing{namespace="db", schedule="weekly", reason="RepositoryDamaged"}'
        values: '1x20 stale'
    alert_rule_test:
      - alertname: LocalVolumeRepositoryDamaged
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: db, schedule: weekly }
            exp_annotations:
              summary: A repository of backups is damaged.
              description: 'restic has found errors in the repository of schedule db/weekly, so a restore may fail. Run: kubectl describe lsched weekly -n db'
              runbook_url: docs/runbooks.md#localvolumerepositorydamaged
      - { alertname: LocalVolumeBackupUpkeepFailing, eval_time: 20m, exp_alerts: [] }
      - { alertname: LocalVolumeRepositoryDamaged, eval_time: 22m, exp_alerts: [] }

  - name: the alerts of backups go on firing while the leader changes
    interval: 1m
    input_series:
      - series: 'localvolume_leader{pod="one"}'
        values: '1x19 stale'
      - series: 'localvolume_leader{pod="two"}'
        values: '0x22 1x10'
      - series: 'localvolume_backup_overdue_seconds{namespace="db", schedule="nightly", claim="data", pod="one"}'
        values: '7200x19 stale'
      - series: 'localvolume_backup_overdue_seconds{namespace="db", schedule="nightly", claim="data", pod="two"}'
        values: '_x23 7200x10'
      - series: 'localvolume_backup_upkeep_failing{namespace="db", schedule="nightly", reason="StoreFull", pod="one"}'
        values: '1x19 stale'
      - series: 'localvolume_backup_upkeep_failing{namespace="db", schedule="nightly", reason="StoreFull", pod="two"}'
        values: '_x23 1x10'
      - series: 'localvolume_backup_upkeep_failing{namespace="db", schedule="weekly", reason="RepositoryDamaged", pod="one"}'
        values: '1x19 stale'
      - series: 'localvolume_backup_upkeep_failing{namespace="db", schedule="weekly", reason="RepositoryDamaged", pod="two"}'
        values: '_x23 1x10'
    alert_rule_test:
      - alertname: LocalVolumeBackupOverdue
        eval_time: 23m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: db, schedule: nightly, claim: data }
            exp_annotations:
              summary: A claim's last good backup is too old, or it has none.
              description: 'A backup of claim db/data by schedule nightly has been missing for 2h 0m 0s. Run: kubectl localvolume backups -n db'
              runbook_url: docs/runbooks.md#localvolumebackupoverdue
      - alertname: LocalVolumeBackupUpkeepFailing
        eval_time: 23m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: db, schedule: nightly }
            exp_annotations:
              summary: A repository of backups cannot be pruned or checked.
              description: 'The upkeep of the repository of schedule db/nightly has failed. Run: kubectl describe lsched nightly -n db'
              runbook_url: docs/runbooks.md#localvolumebackupupkeepfailing
      - alertname: LocalVolumeRepositoryDamaged
        eval_time: 23m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: db, schedule: weekly }
            exp_annotations:
              summary: A repository of backups is damaged.
              description: 'restic has found errors in the repository of schedule db/weekly, so a restore may fail. Run: kubectl describe lsched weekly -n db'
              runbook_url: docs/runbooks.md#localvolumerepositorydamaged

  - name: a CSI plugin that is not registered or keeps failing, and not one that failed once
    interval: 1m
    input_series:
      - { series: 'localvolume_csi_registered{node="a"}', values: '0x20' }
      - { series: 'localvolume_csi_registered{node="b"}', values: '0 1x20' }
      - { series: 'localvolume_csi_calls_total{node="b", method="NodeStageVolume", code="INTERNAL"}', values: '0+1x20' }
      - {
          series: 'localvolume_csi_calls_total{node="once", method="NodeStageVolume", code="INTERNAL"}',
          values: '0 1x20',
        }
      - { series: 'localvolume_csi_calls_total{node="fine", method="NodeStageVolume", code="OK"}', values: '0+1x20' }
    alert_rule_test:
      - { alertname: LocalVolumeCSIFailing, eval_time: 9m, exp_alerts: [] }
      - alertname: LocalVolumeCSIFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, node: a }
            exp_annotations:
              summary: Pods cannot start or stop with a CSI volume.
              description: "On node a, the kubelet has not taken on the CSI plugin, or its calls keep failing. The pod's Events say why."
              runbook_url: docs/runbooks.md#localvolumecsifailing
          - exp_labels: { severity: warning, node: b }
            exp_annotations:
              summary: Pods cannot start or stop with a CSI volume.
              description: "On node b, the kubelet has not taken on the CSI plugin, or its calls keep failing. The pod's Events say why."
              runbook_url: docs/runbooks.md#localvolumecsifailing

  - name: DiskMissing fires, and not for a sound pool
    interval: 1m
    input_series:
      - { series: 'localvolume_pool_missing_disks{node="a", pool="fast"}', values: '1x60' }
      - { series: 'localvolume_pool_missing_disks{node="sound", pool="fast"}', values: '0x60' }
    alert_rule_test:
      - { alertname: LocalVolumeDiskMissing, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeDiskMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A volume group lacks a disk.
              description: 'Pool fast on node a lacks 1 disk(s), and makes no volumes. Run: kubectl localvolume disks'
              runbook_url: docs/runbooks.md#localvolumediskmissing

  - name: A full filesystem has an alert of its own, and one that has failed is Faulty
    interval: 1m
    input_series:
      - { series: 'localvolume_leader', values: '1x60' }
      - { series: 'localvolume_volume_problems{node="a", pool="fast", reason="FilesystemFull"}', values: '2x60' }
      - { series: 'localvolume_volume_problems{node="b", pool="fast", reason="FilesystemFailed"}', values: '1x60' }
    alert_rule_test:
      - { alertname: LocalVolumeFilesystemFull, eval_time: 1m, exp_alerts: [] }
      - alertname: LocalVolumeFilesystemFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast, reason: FilesystemFull }
            exp_annotations:
              summary: A volume's filesystem is full.
              description: 'Pool fast on node a has 2 full volume(s), reason FilesystemFull. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumefilesystemfull
      - alertname: LocalVolumeFaulty
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: b, pool: fast, reason: FilesystemFailed }
            exp_annotations:
              summary: A volume's storage is there, but cannot be used.
              description: 'Pool fast on node b has 1 faulty volume(s), reason FilesystemFailed. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumefaulty

  - name: RenameWaiting fires, also with no leader, and not for a rename that is soon done
    interval: 1m
    input_series:
      - { series: 'localvolume_leader', values: '1x10 stale' }
      - { series: 'localvolume_unrenamed_imports{node="a", pool="moved"}', values: '2x10 stale' }
      - { series: 'localvolume_unrenamed_imports{node="b", pool="moved"}', values: '1x5 stale' }
    alert_rule_test:
      - { alertname: LocalVolumeRenameWaiting, eval_time: 14m, exp_alerts: [] }
      - alertname: LocalVolumeRenameWaiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: moved }
            exp_annotations:
              summary: An imported volume's former provisioner can still destroy it.
              description: 'Pool moved on node a has 2 imported volume(s) whose LV waits to be renamed. Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumerenamewaiting

  - name: KeyMissing fires for a Secret that its namespace lacks, and not while no Secret is listed
    interval: 1m
    input_series:
      - { series: 'localvolume_leader', values: '1x60' }
      - { series: 'localvolume_encrypted_volumes{secret="db/key"}', values: '3x60' }
      - { series: 'localvolume_encrypted_volumes{secret="shop/key"}', values: '1x60' }
      - { series: 'kube_secret_info{namespace="db", secret="key"}', values: '1x9 stale' }
      - { series: 'kube_secret_info{namespace="db", secret="other"}', values: '1x19 stale' }
      - { series: 'kube_secret_info{namespace="shop", secret="key"}', values: '1x19 stale' }
    alert_rule_test:
      - { alertname: LocalVolumeKeyMissing, eval_time: 14m, exp_alerts: [] }
      - alertname: LocalVolumeKeyMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, secret: db/key }
            exp_annotations:
              summary: The Secret of encrypted data is gone.
              description: 'Secret db/key is gone, and has the key of 3 volume(s) or snapshot(s). Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumekeymissing
      - { alertname: LocalVolumeKeyMissing, eval_time: 40m, exp_alerts: [] }

  - name: KeyRefused fires in place of CSIFailing, and not for a key that is soon put right
    interval: 1m
    input_series:
      - series: 'localvolume_csi_calls_total{node="a", method="NodeStageVolume", code="UNAUTHENTICATED"}'
        values: '1+1x60'
      - series: 'localvolume_csi_calls_total{node="b", method="NodeStageVolume", code="UNAUTHENTICATED"}'
        values: '1 2 3x60'
    alert_rule_test:
      - { alertname: LocalVolumeKeyRefused, eval_time: 10m, exp_alerts: [] }
      - { alertname: LocalVolumeCSIFailing, eval_time: 15m, exp_alerts: [] }
      - alertname: LocalVolumeKeyRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, node: a }
            exp_annotations:
              summary: A Secret's passphrase does not open its volume.
              description: "On node a, a pod cannot start because its volume's key is wrong. Run: kubectl localvolume status"
              runbook_url: docs/runbooks.md#localvolumekeyrefused

  - name: NodeUnprotected fires, and not for a short refusal
    interval: 1m
    input_series:
      - { series: 'localvolume_leader', values: '1x60' }
      - { series: 'localvolume_node_unprotected{node="a"}', values: '1x60' }
      - { series: 'localvolume_node_unprotected{node="b"}', values: '1 1 stale' }
    alert_rule_test:
      - { alertname: LocalVolumeNodeUnprotected, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeNodeUnprotected
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a }
            exp_annotations:
              summary: An autoscaler may remove a node that holds data.
              description: 'The controller cannot annotate Node a. Run: kubectl events --for node/a'
              runbook_url: docs/runbooks.md#localvolumenodeunprotected

  - name: Degraded fires, and not for a sound pool
    interval: 1m
    input_series:
      - { series: 'localvolume_raid_degraded_volumes{node="a", pool="fast"}', values: '2x60' }
      - { series: 'localvolume_raid_degraded_volumes{node="sound", pool="fast"}', values: '0x60' }
    alert_rule_test:
      - { alertname: LocalVolumeDegraded, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeDegraded
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A RAID volume works, but may not survive another fault.
              description: 'Pool fast on node a has 2 degraded volume(s). Run: kubectl localvolume status'
              runbook_url: docs/runbooks.md#localvolumedegraded

  - name: RebuildStalled fires, and not for a sound pool
    interval: 1m
    input_series:
      - { series: 'localvolume_raid_sync_ratio{node="a", pool="fast"}', values: '0.25x60' }
      - { series: 'localvolume_raid_sync_ratio{node="sound", pool="fast"}', values: '0+0.001x60' }
    alert_rule_test:
      - { alertname: LocalVolumeRebuildStalled, eval_time: 29m, exp_alerts: [] }
      - alertname: LocalVolumeRebuildStalled
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A RAID rebuild gets no further.
              description: 'A rebuild in pool fast on node a stays at 25%. Run: kubectl localvolume disks'
              runbook_url: docs/runbooks.md#localvolumerebuildstalled

  - name: RaidMismatches fires, and not for a sound pool
    interval: 1m
    input_series:
      - { series: 'localvolume_raid_scrub_mismatches{node="a", pool="fast"}', values: '128x60' }
      - { series: 'localvolume_raid_scrub_mismatches{node="sound", pool="fast"}', values: '0x60' }
      - { series: 'localvolume_raid_integrity_mismatches{node="a", pool="fast"}', values: '1x60' }
      - { series: 'localvolume_raid_integrity_mismatches{node="sound", pool="fast"}', values: '0x60' }
    alert_rule_test:
      - { alertname: LocalVolumeRaidMismatches, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeRaidMismatches
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: The legs of a RAID volume differ, or have failed their checksums.
              description: 'Pool fast on node a has 129 mismatch(es). Run: kubectl localvolume disks'
              runbook_url: docs/runbooks.md#localvolumeraidmismatches

  - name: ThinCannotGrow fires, and not for a sound pool
    interval: 1m
    input_series:
      - { series: 'localvolume_thin_growth_blocked{node="a", pool="fast"}', values: '1x60' }
      - { series: 'localvolume_thin_growth_blocked{node="sound", pool="fast"}', values: '0x60' }
    alert_rule_test:
      - { alertname: LocalVolumeThinCannotGrow, eval_time: 4m, exp_alerts: [] }
      - alertname: LocalVolumeThinCannotGrow
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, node: a, pool: fast }
            exp_annotations:
              summary: A thin pool needs to grow, and its volume group has no room.
              description: 'Thin pool fast on node a cannot grow. Add a disk before it is full. Run: kubectl localvolume disks'
              runbook_url: docs/runbooks.md#localvolumethincannotgrow

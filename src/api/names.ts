// Every name that is stored in a cluster. None of them can change.

export const GROUP = 'localvolume.io';
export const API_VERSION = 'v1';
export const PROVISIONER = GROUP;
export const FINALIZER = `${GROUP}/cleanup`;

/** The condition on a claim that repeats what is wrong with its volume. */
export const VOLUME_FAULT = 'LocalVolumeFault';
/** This condition of a claim says why it does not grow by itself. Its volume may have a fault beside that. */
export const GROWTH_BLOCKED = 'LocalVolumeGrowthBlocked';

export const DEFAULT_NAMESPACE = 'localvolume-system';
export const DEFAULT_POOL = 'default';
export const DEFAULT_TOPOLOGY_KEY = 'kubernetes.io/hostname';
export const CONTROLLER_LEASE = 'localvolume-controller';

export const STOPWATCH_LEASE = 'localvolume-stopwatch';

export const Label = {
  /** Its value is `agent` on heartbeat Leases, and `capacity` on CSIStorageCapacity objects. */
  role: `${GROUP}/role`,
  /** No Node has this label, so a selector that asks for its absence matches every Node. */
  never: `${GROUP}/no-such-label`,
  /** On a LocalSnapshot or LocalBackup: the schedule that made it, and may delete it. Without the label it is kept for good. */
  schedule: `${GROUP}/schedule`,
  /** On each LocalSnapshot of a group: the group's name, shortened if that is too long for a label. */
  group: `${GROUP}/group`,
  /** On a Job of ours, its pod and its temporary claims: the UID of the backup, restore or schedule that they serve. */
  jobOf: `${GROUP}/job-of`,
  /** On a LocalRestore whose outcome the plugin has yet to show: stands for the command that made it. */
  unreported: `${GROUP}/unreported`,
} as const;

export const Annotation = {
  /** On a PV: its LocalVolume as last published, from which that can be rebuilt. */
  volume: `${GROUP}/volume`,
  /** On a LocalVolume: the UID of the claim that it was provisioned for. */
  provisionedFor: `${GROUP}/provisioned-for`,
  /** On a LocalVolume that follows its PV's reclaim policy: the policy last seen there. */
  reclaimPolicySeen: `${GROUP}/reclaim-policy-seen`,
  /** On a LocalVolume that does not follow its PV's reclaim policy, or on an imported PV: it was last seen as Delete. */
  reclaimable: `${GROUP}/reclaimable`,
  /** On a LocalVolume under Retain: its UID and generation when its PV was last known to say Retain too. */
  retainConfirmed: `${GROUP}/retain-confirmed`,
  /**
   * On a LocalVolume: its own UID. It says that the volume has no PV, and that the controller saw the last reclaim
   * policy of any PV that it had.
   */
  unpublished: `${GROUP}/unpublished`,
  /** On a discovered LocalVolume and its record: the reclaim policy last seen on its StorageClass, or NotFound. */
  classPolicySeen: `${GROUP}/class-policy-seen`,
  /** On a LocalVolume: the size that its claim asked for, which the claim may also lower. */
  claimedSize: `${GROUP}/claimed-size`,
  /** On a LocalVolume whose claim is deleted because its disk is gone: that claim's UID and version. */
  evictedClaim: `${GROUP}/evicted-claim`,
  /** On a claim: when its eviction was called off. Writing it makes a delete that is still on its way fail. */
  evictionCalledOff: `${GROUP}/eviction-called-off`,
  /**
   * On a LocalVolume and the PV that it replaces. Both are Retain during an import or its undo, and this saves the
   * reclaim policy to restore at the end.
   */
  importing: `${GROUP}/importing`,
  /** On a LocalVolume or LocalSnapshot: the least delay of its deletion, whatever its pool says by then. */
  deletionDelay: `${GROUP}/deletion-delay`,
  /** On the stopwatch's Lease: its reading. On a Deleted record: the reading and the time at which its delay began. */
  stopwatch: `${GROUP}/stopwatch`,
  /** On a Deleted record: when its delay ended, or was cut short. */
  purgeBegan: `${GROUP}/purge-began`,
  /** On a LeakedVolume: its UID and the generation up to which only the controller has changed it. */
  unedited: `${GROUP}/unedited`,
  /** On a record of what a switch has left behind: the fence that its storage must still bear, which shows that it was not written to since. */
  fence: `${GROUP}/fence`,
  /** On a claim that was Lost: the UID of its new PV. Writing it makes Kubernetes look at the claim at once. */
  republished: `${GROUP}/republished`,
  /** On a Node, as "true": it gets no new volumes, and those that it has are moved away. */
  evacuate: `${GROUP}/evacuate`,
  /** On a Node that holds lasting data: the annotations for autoscalers that are ours, separated by commas. */
  protectedBy: `${GROUP}/protected-by`,
  /** On a LocalMove that the controller made: the node that is being evacuated. */
  evacuating: `${GROUP}/evacuating`,
  /** On a LocalSnapshot in the operator's namespace, and its record: the VolumeSnapshot, as NAMESPACE/NAME. */
  volumeSnapshot: `${GROUP}/volume-snapshot`,
  /** On such a LocalSnapshot: the storage that it is to be taken of. */
  sourceVolumeID: `${GROUP}/source-volume-id`,
  /** On such a LocalSnapshot: its own UID. It says that its last VolumeSnapshotContent has gone under Delete. */
  contentDeleted: `${GROUP}/content-deleted`,
  /** On a CSIStorageCapacity: its node, whose name may be too long for a label. */
  node: `${GROUP}/node`,
  /** On a LeakedVolume: the UID of a namespace to which an administrator gives the data back. */
  restoreTo: `${GROUP}/restore-to`,
  /** On a LocalVolume: the record whose data it was given. */
  undeletedFrom: `${GROUP}/undeleted-from`,
  /** On a LocalRestore that was asked to go ahead: its note and its UID. A copy from a backup has another UID. */
  takenUp: `${GROUP}/taken-up`,
  /** On a claim that was filled from a backup: when that data began, and the claim's own UID. */
  dataSince: `${GROUP}/data-since`,
  /** On a claim: the size up to which it grows by itself, or "never". It overrides the class's growUpTo. */
  growUpTo: `${GROUP}/grow-up-to`,
  /** On a LeakedVolume, with any text: someone knows of this leak, so it raises no alert. */
  acknowledged: `${GROUP}/acknowledged`,
} as const;

export const KubernetesAnnotation = {
  provisionedBy: 'pv.kubernetes.io/provisioned-by',
  storageProvisioner: 'volume.kubernetes.io/storage-provisioner',
  selectedNode: 'volume.kubernetes.io/selected-node',
  preResizeCapacity: 'volume.alpha.kubernetes.io/pre-resize-capacity',
} as const;

export const PV_PROTECTION_FINALIZER = 'kubernetes.io/pv-protection';

export function isEvacuated(node: { metadata: { annotations?: Record<string, string> } } | undefined): boolean {
  return node?.metadata.annotations?.[Annotation.evacuate]?.trim().toLowerCase() === 'true';
}

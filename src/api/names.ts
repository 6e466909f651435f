// Every name that is stored in a cluster. None of them can change.

export const GROUP = 'localvolume.io';
export const API_VERSION = 'v1';
export const PROVISIONER = GROUP;
export const FINALIZER = `${GROUP}/cleanup`;

export const DEFAULT_NAMESPACE = 'localvolume-system';
export const DEFAULT_POOL = 'default';
export const DEFAULT_TOPOLOGY_KEY = 'kubernetes.io/hostname';
export const CONTROLLER_LEASE = 'localvolume-controller';

export const Label = {
  /** `agent` on heartbeat Leases, `capacity` on CSIStorageCapacity objects. */
  role: `${GROUP}/role`,
  /** On no Node, so that asking for its absence selects them all. */
  never: `${GROUP}/no-such-label`,
} as const;

export const Annotation = {
  /** On a PV: its LocalVolume as last published, from which that can be rebuilt. */
  volume: `${GROUP}/volume`,
  /** On a LocalVolume: the UID of the claim that it was provisioned for. */
  provisionedFor: `${GROUP}/provisioned-for`,
  /** On a LocalVolume that follows its PV's reclaim policy: the policy last seen there. */
  reclaimPolicySeen: `${GROUP}/reclaim-policy-seen`,
  /** On any other LocalVolume: its PV was last seen with the reclaim policy Delete. */
  reclaimable: `${GROUP}/reclaimable`,
  /** On a LocalVolume under Retain: its UID and generation when its PV was last known to say Retain too. */
  retainConfirmed: `${GROUP}/retain-confirmed`,
  /** On a LocalVolume, with its UID: it has no PV, and none went with a reclaim policy that the controller did not see. */
  unpublished: `${GROUP}/unpublished`,
  /** On a discovered LocalVolume and its record: the reclaim policy last seen on its StorageClass, or NotFound. */
  classPolicySeen: `${GROUP}/class-policy-seen`,
  /** On a LocalVolume: the size that its claim asked for, which the claim may also lower. */
  claimedSize: `${GROUP}/claimed-size`,
  /** On a LocalVolume whose claim is deleted because its disk is gone: that claim's UID and version. */
  evictedClaim: `${GROUP}/evicted-claim`,
  /** On a claim: when its eviction was called off. Writing it makes a delete that is still on its way fail. */
  evictionCalledOff: `${GROUP}/eviction-called-off`,
  /** On a LocalVolume and the PV that it replaces, during an import or its undo: the reclaim policy to end with. */
  importing: `${GROUP}/importing`,
  /** On a CSIStorageCapacity: its node, whose name may be too long for a label. */
  node: `${GROUP}/node`,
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

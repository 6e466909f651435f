// The reasons of conditions. They are part of the API: programs act on a reason, and never on a message.

/** What an agent reports in StorageReady. The controller repeats it in Ready when nothing else is wrong. */
export type StorageReason =
  | 'Available'
  | 'Creating'
  | 'Destroying'
  /** The volume works, at less than the size asked for. */
  | 'GrowthFailed'
  /** The volume exists in LVM's metadata, and has no device. */
  | 'MetadataOnly'
  | 'NoRoom'
  | 'Unsupported'
  | 'NodeNotSelected'
  | 'PoolNotFound'
  | 'PoolDeleting'
  | 'PreviousDataFound'
  | 'SourceNotReady'
  | 'VolumeIDInUse'
  | 'WrongKind'
  | 'NotPrepared'
  | 'PartlyDestroyed'
  /** Device-mapper holds back the LV's reads and writes. */
  | 'Suspended'
  /** The pool's group or directory is not there. */
  | 'PoolMissing'
  /** The pool's group or directory is there, with another identity. */
  | 'PoolReplaced'
  /** The pool knows the volume, but its disk is gone, unmounted or swapped. */
  | 'DiskUnavailable'
  /** A good listing of the right pool lacks the volume. */
  | 'VolumeMissing'
  /** A deleted object owns no storage, or no longer does. */
  | 'NoStorage'
  /** An import is being undone, and the LV is still ours. */
  | 'Withdrawn'
  /** An import has been undone: no LV bears this object's tags. */
  | 'Untagged'
  | 'InventoryFailed'
  | 'Unreadable'
  | 'PoolDegraded'
  | 'InUse'
  | 'NotFound'
  | 'NotOwner'
  | 'WrongState'
  | 'FormatFailed'
  | 'CommandFailed'
  | 'CommandTimedOut'
  | 'AgentError';

type InUseReason = 'Open' | 'NestedMount' | 'Closed' | 'NotVisible';

type NodeReason = 'NodeExists' | 'NodeNotFound' | 'NodeNotReady' | 'NodeRemoved' | 'AgentSilent' | 'WaitingForAgent';

type PublicationReason =
  | 'Publishing'
  | 'PublishFailed'
  | 'Importing'
  | 'PersistentVolumeConflict'
  | 'TopologyLabelMissing'
  | 'AffinityMismatch'
  | 'PathChanged'
  | 'Released'
  | 'RebindWaiting'
  | 'BoundElsewhere'
  | 'SourceElsewhere';

type DeletionReason =
  | 'Approved'
  | 'Retained'
  | 'CrdDeleted'
  | 'ClaimExists'
  | 'DeletionHeld'
  | 'PersistentVolumeRemains'
  | 'StorageMissing'
  | 'ReleaseFailed'
  | 'BrakeTripped';

type ReachableReason = 'AgentAnswers' | 'StorageAway';

type PoolReason = 'NoNodes' | 'Healthy' | 'PoolProblem';

export type Reason =
  StorageReason | InUseReason | NodeReason | PublicationReason | DeletionReason | ReachableReason | PoolReason;

type WithReason = { reason: Reason } | undefined;

export function hasReason(condition: WithReason, ...reasons: Reason[]): boolean {
  return condition !== undefined && reasons.includes(condition.reason);
}

/** Whether a Ready condition is a step on the way, which needs nobody unless it stays. */
export function isUnderWay(ready: WithReason): boolean {
  return hasReason(ready, 'WaitingForAgent', 'PersistentVolumeRemains', 'Publishing', 'Importing', 'Creating');
}

/** Whether the disks are away, so that the data may still exist and come back. */
export function isStorageAway(storageReady: WithReason): boolean {
  return hasReason(storageReady, 'PoolMissing', 'PoolReplaced', 'DiskUnavailable');
}

export function isStorageLost(storageReady: WithReason): boolean {
  return isStorageAway(storageReady) || hasReason(storageReady, 'VolumeMissing');
}

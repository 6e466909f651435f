// The reasons of conditions. They are part of the API: programs act on a reason, and never on a message.
import type { DegradedReason, FilesystemReason, InUseReason, StorageReason } from './storage-reasons.ts';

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
  | 'SourceElsewhere'
  | 'ConversionWaiting'
  | 'RenameWaiting'
  | 'Renaming'
  | 'CSIDisabled'
  | 'EncryptionMismatch';

type DeletionReason =
  | 'Approved'
  | 'Retained'
  | 'DeletionDelayed'
  | 'CrdDeleted'
  | 'ClaimExists'
  | 'DeletionHeld'
  | 'PersistentVolumeRemains'
  | 'StorageMissing'
  | 'ReleaseFailed'
  | 'BrakeTripped';

type ReachableReason = 'AgentAnswers' | 'StorageAway';

type PoolReason = 'NoNodes' | 'Degraded' | 'Healthy' | 'PoolProblem';

type MoveReason =
  | 'Moving'
  | 'Moved'
  | 'CannotMove'
  | 'NoTarget'
  | 'WaitingUntilUnused'
  | 'EvictionBlocked'
  | 'StoppingPods'
  | 'Fencing'
  | 'Verifying'
  | 'Cancelled'
  | 'VolumeDeleted'
  | 'SwitchTimedOut'
  | 'SourceLost'
  | 'TargetLost';

type SupersededReason =
  'NewerCopyWhole' | 'NewerCopyDeleted' | 'NewerCopyUnproven' | 'NewerCopyLost' | 'NewerCopyReturned';

export type Reason =
  | SupersededReason
  | MoveReason
  | StorageReason
  | InUseReason
  | DegradedReason
  | FilesystemReason
  | NodeReason
  | PublicationReason
  | DeletionReason
  | ReachableReason
  | PoolReason;

type WithReason = { reason: Reason } | undefined;

export function hasReason(condition: WithReason, ...reasons: Reason[]): boolean {
  return condition !== undefined && reasons.includes(condition.reason);
}

/** Whether a Ready condition is a step on the way, which needs nobody unless it stays. */
export function isUnderWay(ready: WithReason): boolean {
  return hasReason(
    ready,
    'WaitingForAgent',
    'WaitingForGroup',
    'PersistentVolumeRemains',
    'Publishing',
    'Importing',
    'Creating',
    'Wiping',
    'Copying',
    'Copied',
    'Moving',
    'Fenced',
  );
}

/** Whether the disks are away, so that the data may still exist and come back. */
export function isStorageAway(storageReady: WithReason): boolean {
  return hasReason(storageReady, 'PoolMissing', 'PoolReplaced', 'DiskUnavailable');
}

export function isStorageLost(storageReady: WithReason): boolean {
  return isStorageAway(storageReady) || hasReason(storageReady, 'VolumeMissing');
}

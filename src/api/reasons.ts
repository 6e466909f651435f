import type { Finding } from './conditions.ts';

/** The reasons of the agent's StorageReady condition on which other code acts. */
export const StorageReason = {
  creating: 'Creating',
  noRoom: 'NoRoom',
  unsupported: 'Unsupported',
  nodeNotSelected: 'NodeNotSelected',
  poolNotFound: 'PoolNotFound',
  previousDataFound: 'PreviousDataFound',
  sourceNotReady: 'SourceNotReady',
  /** The pool's group or directory is not there. */
  poolMissing: 'PoolMissing',
  /** It is there, with another identity. */
  poolReplaced: 'PoolReplaced',
  /** The pool knows the volume, but its disk is gone, unmounted or swapped. */
  diskUnavailable: 'DiskUnavailable',
  /** A good listing of the right pool lacks the volume. */
  volumeMissing: 'VolumeMissing',
  /** A deleted object owns no storage, or no longer does. */
  noStorage: 'NoStorage',
  destroying: 'Destroying',
  /** The volume works, at less than the size asked for. */
  growthFailed: 'GrowthFailed',
  /** The volume works as far as LVM's metadata goes: it has no device. */
  metadataOnly: 'MetadataOnly',
  /** An import is being undone, and the LV is still ours. */
  withdrawn: 'Withdrawn',
  /** An import has been undone: no LV bears this object's tags. */
  untagged: 'Untagged',
} as const;

export function hasReason(finding: Finding | undefined, ...reasons: string[]): boolean {
  return finding !== undefined && reasons.includes(finding.reason);
}

/** A Ready condition that is a step on the way, and needs nobody unless it stays. */
export function isUnderWay(ready: Finding | undefined): boolean {
  const steps = ['WaitingForAgent', 'PersistentVolumeRemains', 'Publishing', 'Importing', StorageReason.creating];
  return hasReason(ready, ...steps);
}

/** The disks are away, so the data may still exist and come back. */
export function isStorageAway(storageReady: Finding | undefined): boolean {
  return hasReason(storageReady, StorageReason.poolMissing, StorageReason.poolReplaced, StorageReason.diskUnavailable);
}

export function isStorageLost(storageReady: Finding | undefined): boolean {
  return isStorageAway(storageReady) || hasReason(storageReady, StorageReason.volumeMissing);
}

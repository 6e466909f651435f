import { fails, holds, type Finding } from '../../api/conditions.ts';
import type { Fate } from '../../binding/fate.ts';

export interface DestructionFacts {
  fate: Fate;
  poolName: string;
  pool: 'Open' | 'Holding' | 'Missing';
  /** A claim that is bound to the PV or names it. */
  claim?: string;
  /** Another object that names the same storage. */
  otherOwner?: string;
  /** For an older copy: what `judgeNewerCopy` says of the newer one. */
  newerCopy?: Finding;
  /** The PV, until it has been removed. */
  persistentVolume?: string;
}

export const DELAYED = fails(
  'DeletionDelayed',
  'The data can be undeleted until the purgeAfter of its record, plus any time in which no controller ran. To purge it now, set deletionPolicy to Delete there.',
);

/** The controller's key: whether storage may be destroyed now. It becomes the condition DeletionApproved. */
export function judgeDestruction(facts: DestructionFacts): Finding {
  const { fate, poolName, pool, claim, otherOwner, newerCopy, persistentVolume } = facts;
  if (fate.reason === 'CrdDeleted') return fails('CrdDeleted', 'The CRD is being deleted, which never destroys data.');
  if (fate.action === 'Keep') return fails('Retained', 'The data is kept. Set deletionPolicy to Delete to destroy it.');
  if (fate.action === 'KeepUntil') return DELAYED;
  if (claim) return claimInTheWay(claim);
  if (pool === 'Missing') {
    return fails('PoolNotFound', `LocalPool ${poolName} does not exist, which holds deletion. Create it again.`);
  }
  if (pool === 'Holding') {
    return fails('DeletionHeld', `LocalPool ${poolName} holds deletion. Set its holdDeletion to false to go on.`);
  }
  if (otherOwner) return fails('VolumeIDInUse', `${otherOwner} names the same storage. Delete it to go on.`);
  if (newerCopy && newerCopy.status !== 'True') return { ...newerCopy, status: 'False' };
  if (persistentVolume) return persistentVolumeInTheWay(persistentVolume);
  return holds('Approved', 'Nothing in the cluster needs the data, so the agent may destroy it.');
}

export function claimInTheWay(claim: string): Finding {
  return fails('ClaimExists', `Claim ${claim} still uses the volume. Delete that claim to go on.`);
}

export function persistentVolumeInTheWay(name: string): Finding {
  return fails(
    'PersistentVolumeRemains',
    `Waiting for PersistentVolume ${name} to go. Check its finalizers if it stays.`,
  );
}

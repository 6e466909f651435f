import { fails, holds, type Finding } from '../../api/conditions.ts';
import type { DeletionPolicy } from '../../api/fields.ts';

export interface DestructionFacts {
  policy: DeletionPolicy;
  crdDeleted: boolean;
  poolName: string;
  pool: 'Open' | 'Holding' | 'Missing';
  /** A claim that is bound to the PV or names it. */
  claim?: string;
  /** Another object that names the same storage. */
  otherOwner?: string;
  /** The PV, until it has been removed. */
  persistentVolume?: string;
}

/** The controller's key: may this storage be destroyed? */
export function judgeDestruction(facts: DestructionFacts): Finding {
  const { policy, crdDeleted, poolName, pool, claim, otherOwner, persistentVolume } = facts;
  if (policy !== 'Delete') return fails('Retained', 'The data is kept. Set deletionPolicy to Delete to destroy it.');
  if (crdDeleted) return fails('CrdDeleted', 'The CRD is being deleted, which never destroys data.');
  if (claim) return claimInTheWay(claim);
  if (pool === 'Missing') {
    return fails('PoolNotFound', `LocalPool ${poolName} does not exist, which holds deletion. Create it again.`);
  }
  if (pool === 'Holding') {
    return fails('DeletionHeld', `LocalPool ${poolName} holds deletion. Set its holdDeletion to false to go on.`);
  }
  if (otherOwner) return fails('VolumeIDInUse', `${otherOwner} names the same storage. Delete it to go on.`);
  if (persistentVolume) {
    return fails(
      'PersistentVolumeRemains',
      `Waiting for PersistentVolume ${persistentVolume} to go. Check its finalizers if it stays.`,
    );
  }
  return holds('Approved', 'Nothing in the cluster needs the data, so the agent may destroy it.');
}

export function claimInTheWay(claim: string): Finding {
  return fails('ClaimExists', `Claim ${claim} still uses the volume. Delete that claim to go on.`);
}

// Most steps on the way end within moments. Reporting each would cost a write, and make the agent's own writes conflict.
import { findCondition } from '../../api/conditions.ts';
import { PV_PROTECTION_FINALIZER } from '../../api/names.ts';
import { isVolume, type StorageOwner } from '../../api/owner.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { PersistentVolume } from '../../kube/types.ts';

const NEW_VOLUME_MS = 10_000;
/** Kubernetes lifts the protection of one PV at a time, so in a backlog it falls behind. */
const PV_REMOVAL_MS = 60_000;

function leftOf(periodMs: number, began: string | undefined): Requeue {
  const ageMs = Date.now() - Date.parse(began ?? '');
  // A time well in the future means that the clocks disagree.
  return Math.abs(ageMs) < periodMs ? periodMs - ageMs : undefined;
}

/** For how much longer a new volume's steps go unreported, if at all. */
export function firstReportDelay(owner: StorageOwner): Requeue {
  if (!isVolume(owner) || findCondition(owner, 'Ready')) return undefined;
  return leftOf(NEW_VOLUME_MS, owner.metadata.creationTimestamp);
}

/** The same for a deletion whose PV only Kubernetes has yet to let go. An approval is never left standing meanwhile. */
export function removalReportDelay(owner: StorageOwner, pv: PersistentVolume | undefined): Requeue {
  const going = pv?.metadata.finalizers?.join() === PV_PROTECTION_FINALIZER && pv.status?.phase !== 'Bound';
  const approved = findCondition(owner, 'DeletionApproved')?.status === 'True';
  return going && !approved ? leftOf(PV_REMOVAL_MS, pv.metadata.deletionTimestamp) : undefined;
}

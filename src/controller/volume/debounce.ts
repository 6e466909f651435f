// Most steps on the way end within moments. Reporting each would cost a write, and make the agent's own writes conflict.
import { findCondition } from '../../api/conditions.ts';
import { FINALIZER, PV_PROTECTION_FINALIZER } from '../../api/names.ts';
import { isVolume, type StorageOwner } from '../../api/owner.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';

const NEW_VOLUME_MS = 10_000;
/** Kubernetes lifts the protection of one PV at a time, so in a backlog it falls behind. */
const PV_REMOVAL_MS = 60_000;

function leftOf({ client }: Context, periodMs: number, began: string | undefined): Requeue {
  const ageMs = client.now() - Date.parse(began ?? '');
  // A time well in the future means that the API server's clock has been set back.
  return Math.abs(ageMs) < periodMs ? periodMs - ageMs : undefined;
}

/** For how much longer the routine steps of a new volume go unreported, if at all. */
export function firstReportDelay(context: Context, owner: StorageOwner): Requeue {
  if (!isVolume(owner) || findCondition(owner, 'Ready')) return undefined;
  return leftOf(context, NEW_VOLUME_MS, owner.metadata.creationTimestamp);
}

/**
 * For how much longer a deletion goes unreported while it waits for Kubernetes to lift the protection of its PV. One that
 * has been approved gets no delay, because a PV that exists must void the approval at once.
 */
export function removalReportDelay(context: Context, owner: StorageOwner, pv: PersistentVolume | undefined): Requeue {
  if (!pv || pv.status?.phase === 'Bound' || findCondition(owner, 'DeletionApproved')?.status === 'True')
    return undefined;
  const foreign = pv.metadata.finalizers?.filter((finalizer) => finalizer !== FINALIZER);
  return foreign?.join() === PV_PROTECTION_FINALIZER
    ? leftOf(context, PV_REMOVAL_MS, pv.metadata.deletionTimestamp)
    : undefined;
}

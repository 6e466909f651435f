import { currentCondition, fails } from '../api/conditions.ts';
import { formatVolumeID } from '../api/identity.ts';
import { hasFinalizer, isDeleting, storageID, type StorageOwner } from '../api/owner.ts';
import { hasReason } from '../api/reasons.ts';
import type { Requeue } from '../kube/queue.ts';
import { attach } from './attach.ts';
import type { Context } from './context.ts';
import { create } from './create.ts';
import { destroyIfApproved } from './destroy.ts';
import { isImporting, reconcileImport } from './import.ts';
import { locate, look, poolNotFound } from './locate.ts';
import { volumesOf, type Pool } from './pool.ts';
import { report } from './report.ts';

const NO_STORAGE = fails('NoStorage', 'It owns no storage on this node.');

/** Does the next step on the disks for one volume or snapshot. */
export async function reconcileOwner(context: Context, key: string): Promise<Requeue> {
  const owner = context.view.owner(key);
  if (!owner || !hasFinalizer(owner)) return;
  const pool = context.pools.get(owner.spec.poolName ?? '');
  // A pool that has yet to be scanned wakes its objects when it has been.
  if (!pool && context.view.pools.get(owner.spec.poolName ?? '')) return;

  const { volumeID } = owner.spec;
  if (isDeleting(owner)) return finishDeletion(context, owner, pool);
  if (!pool) {
    const finding = poolNotFound(owner.spec.poolName);
    await report(context, owner, volumeID ? finding : { ...finding, status: 'False' });
  } else if (isImporting(owner)) {
    return reconcileImport(context, owner, pool);
  } else if (volumeID) {
    await context.storageLock.run(volumeID, () => attach(context, owner, pool, volumeID));
  } else {
    await create(context, owner, pool);
  }
  return undefined;
}

async function finishDeletion(context: Context, owner: StorageOwner, pool: Pool | undefined): Promise<Requeue> {
  const { uid } = owner.metadata;
  // After etcd has been rewound, the disk may know of storage that the object does not.
  const tagged = pool && volumesOf(pool.reading).find((stored) => stored.owner.uid === uid);
  const volumeID = storageID(owner) ?? (tagged && formatVolumeID(tagged));
  if (!volumeID || !pool) return report(context, owner, volumeID ? poolNotFound(owner.spec.poolName) : NO_STORAGE);
  return context.storageLock.run(volumeID, async () => {
    const isAbsent = () => hasReason(locate(pool.reading, volumeID).finding, 'VolumeMissing');
    if (isAbsent() && hasReason(currentCondition(owner, 'StorageReady'), 'NoStorage')) return undefined;
    const { stored, finding } = await look(pool, volumeID, uid);
    if (stored?.owner.uid === uid) {
      const requeue = await destroyIfApproved(context, owner, pool, stored);
      return isAbsent() ? report(context, owner, NO_STORAGE) : requeue;
    }
    return report(context, owner, !finding || hasReason(finding, 'VolumeMissing') ? NO_STORAGE : finding);
  });
}

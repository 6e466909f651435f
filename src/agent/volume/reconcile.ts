import { isLegacyCopy, isTemporarySnapshot } from '../../api/local-volume.ts';
import {
  attachedID,
  hasFinalizer,
  isDeleting,
  isSnapshot,
  isVolume,
  parseOwnerKey,
  type StorageOwner,
} from '../../api/owner.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { Context } from '../context.ts';
import { poolNotFound } from '../pool/locate.ts';
import type { Pool } from '../pool/pool.ts';
import { takeGroup } from '../snapshot/group.ts';
import { SNAPSHOTS, TEMPORARY_SNAPSHOTS } from '../snapshot/kinds.ts';
import { takeSnapshot } from '../snapshot/take.ts';
import { attachStorage } from './attach.ts';
import { createStorage } from './create.ts';
import { finishDeletion } from './destroy.ts';
import { isImporting, reconcileImport, renameWhenUnused } from './import.ts';
import { reportStorage } from './report.ts';

const isInMove = (owner: StorageOwner) => isVolume(owner) && owner.status?.move !== undefined;

/** Takes the next step on the disks for one volume, snapshot or replica. */
export async function reconcileOwner(context: Context, key: string): Promise<Requeue> {
  const owner = context.view.owner(parseOwnerKey(key));
  if (!owner || !hasFinalizer(owner)) return;
  const [poolName, volumeID] = [owner.spec.poolName ?? '', attachedID(owner)];
  const pool = context.pools.get(poolName);
  // The pool has not been scanned yet. Its first scan queues this object again.
  if (!pool && context.view.pools.get(poolName)) return;

  // A volume that is deleted during a move is kept until that move has been completed or called off.
  if (isDeleting(owner) && !isInMove(owner)) return finishDeletion(context, owner, pool);
  if (!pool) {
    const finding = poolNotFound(poolName);
    return reportStorage(context, owner, volumeID ? finding : { ...finding, status: 'False' });
  }
  if (isImporting(owner)) return reconcileImport(context, owner, pool);
  if (volumeID) {
    const attach = async () =>
      (await attachStorage(context, owner, pool, volumeID)) ?? renameWhenUnused(context, owner, pool);
    return context.storageLock.run(volumeID, attach);
  }
  return makeNewStorage(context, owner, pool);
}

async function makeNewStorage(context: Context, owner: StorageOwner, pool: Pool): Promise<Requeue> {
  if (isSnapshot(owner))
    return owner.status?.group ? takeGroup(context, owner, SNAPSHOTS) : takeSnapshot(context, owner, pool);
  if (isVolume(owner) && isTemporarySnapshot(owner)) return takeGroup(context, owner, TEMPORARY_SNAPSHOTS);
  return isVolume(owner) && isLegacyCopy(owner) ? undefined : createStorage(context, owner, pool);
}

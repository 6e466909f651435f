// Destroys storage. This is the only place where the agent destroys a volume, snapshot or replica that has been ready.
import { currentCondition, fails } from '../../api/conditions.ts';
import { formatVolumeID } from '../../api/identity.ts';
import { isRecord, recordRetains } from '../../api/leaked-volume.ts';
import { localPools } from '../../api/local-pool.ts';
import { storageID, type StorageOwner } from '../../api/owner.ts';
import { describeBytes } from '../../api/quantity.ts';
import { hasReason } from '../../api/reasons.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf } from '../../kube/types.ts';
import type { QueueHooks } from '../../storage/backend.ts';
import type { StoredVolume } from '../../storage/inventory.ts';
import type { Context } from '../context.ts';
import { locateOrRefresh, locateVolume, poolNotFound } from '../pool/locate.ts';
import { volumesOf, type Pool } from '../pool/pool.ts';
import { followFence } from '../replica/fence.ts';
import { mayDestroy } from './may-destroy.ts';
import {
  definitionOf,
  failureOf,
  IN_USE_RECHECK_MS,
  isRefusal,
  readiness,
  reportStorage,
  type StorageObject,
} from './report.ts';

const NO_STORAGE = fails('NoStorage', 'It owns no storage on this node.');

const isInUse = ({ holders = [], nestedMounts }: StoredVolume) => holders.length + nestedMounts.length > 0;

/** Takes one step for a deleted owner. Its report of `NoStorage` lets the controller release it. */
export async function finishDeletion(context: Context, owner: StorageOwner, pool: Pool | undefined): Promise<Requeue> {
  const { uid } = owner.metadata;
  // After a restore of etcd, the disk may have storage for this object that its status does not name.
  const tagged = pool && volumesOf(pool.reading).find((stored) => stored.owner.uid === uid);
  const volumeID = storageID(owner) ?? (tagged && formatVolumeID(tagged));
  if (!volumeID || !pool)
    return reportStorage(context, owner, volumeID ? poolNotFound(owner.spec.poolName) : NO_STORAGE);
  return context.storageLock.run(volumeID, async () => {
    const isAbsent = () => hasReason(locateVolume(pool.reading, volumeID).finding, 'VolumeMissing');
    if (isAbsent() && hasReason(currentCondition(owner, 'StorageReady'), 'NoStorage')) return undefined;
    const { stored, finding } = await locateOrRefresh(pool, volumeID, uid);
    if (stored?.owner.uid === uid) {
      // The pod needs the volume while its claim holds up the deletion, so first lift a cancelled move's fence.
      if (stored.fence && !stored.fence.moved && stored.state === 'ready') {
        await followFence(context, owner, pool, stored);
        if (!locateVolume(pool.reading, volumeID).stored?.fence) return 0;
      }
      const requeue = await destroyIfApproved(context, owner, pool, stored);
      return isAbsent() ? reportStorage(context, owner, NO_STORAGE) : requeue;
    }
    return reportStorage(context, owner, !finding || hasReason(finding, 'VolumeMissing') ? NO_STORAGE : finding);
  });
}

/**
 * Takes one step of destroying the storage of a deleted object or a purged LeakedVolume. The controller's approval and
 * the agent's own checks are read anew before each step.
 */
export async function destroyIfApproved(
  context: Context,
  object: StorageObject,
  pool: Pool,
  cached: StoredVolume,
): Promise<Requeue> {
  const volumeID = formatVolumeID(cached);
  await context.copies.stop(volumeID);
  const approved = currentCondition(object, 'DeletionApproved')?.status === 'True';
  const stored = approved && isInUse(cached) ? locateVolume(await pool.refresh(), volumeID).stored : cached;
  if (!stored) return 0;
  if (!approved || !(await hasBothKeys(context, object, stored))) {
    await reportStorage(context, object, readiness(context, pool, stored), stored);
    return approved ? IN_USE_RECHECK_MS : undefined;
  }

  let progress;
  try {
    progress = await pool.change((backend) =>
      backend.destroyStep(stored, stored.owner.uid, whileQueued(context, object, stored)),
    );
  } catch (error) {
    await reportStorage(context, object, failureOf(error), locateVolume(pool.reading, volumeID).stored);
    if (isRefusal(error)) return IN_USE_RECHECK_MS;
    throw error;
  }
  if (progress.done) {
    context.log.info('destroyed storage', { kind: object.kind, key: keyOf(object.metadata), volumeID });
  } else if (!progress.withdrawn) {
    const message = `Destroying the storage: ${describeBytes(progress.wipedBytes)} of ${describeBytes(stored.sizeBytes)} wiped.`;
    await reportStorage(context, object, fails('Destroying', message), stored);
  }
  return 0;
}

/** Returns the hooks for a step that must wait for other wipes. They report the wait, and check both keys again after it. */
function whileQueued(context: Context, object: StorageObject, stored: StoredVolume): QueueHooks {
  let reported: Promise<unknown> | undefined;
  return {
    onQueued() {
      if (stored.state === 'destroying') return;
      const waiting = fails('Destroying', 'Waiting for other wipes on the same disks. Its data is still whole.');
      // The step's outcome is reported in any case, so a failure to report the wait is not retried.
      reported = reportStorage(context, object, waiting, stored).catch(() => undefined);
    },
    async isStillApproved() {
      await reported;
      return hasBothKeys(context, object, stored);
    },
  };
}

/** The two keys are the controller's approval, read live here, and the agent's own checks in `mayDestroy`. */
async function hasBothKeys({ client, view }: Context, object: StorageObject, stored: StoredVolume): Promise<boolean> {
  const { uid } = object.metadata;
  const [live, pool] = await Promise.all([
    client.get(definitionOf(object), object.metadata),
    client.get(localPools, { name: object.spec.poolName ?? '' }),
  ]);
  return mayDestroy({
    uid,
    isRecord: isRecord(object),
    live,
    pool,
    expectedOwnerUID: isRecord(object) ? object.spec.formerOwner?.uid : uid,
    taggedOwnerUID: stored.owner.uid,
    namedElsewhere: view.ownersOfStorage(formatVolumeID(stored)).some((owner) => owner.metadata.uid !== uid),
    recordRetains: recordRetains(object, view.leaksOfStorage(formatVolumeID(stored))),
    temporary: stored.temporary === true,
    held: isInUse(stored),
  });
}

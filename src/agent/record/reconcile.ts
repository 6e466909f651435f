import { formatVolumeID, leakName } from '../../api/identity.ts';
import { leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { isShared } from '../../api/local-pool.ts';
import { describeOwner, isDeleting, storageID } from '../../api/owner.ts';
import { toQuantity } from '../../api/quantity.ts';
import type { Draft } from '../../kube/client.ts';
import { ignoreConflict } from '../../kube/errors.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { StoredVolume } from '../../storage/inventory.ts';
import { usableBytes } from '../../storage/luks/header.ts';
import type { Context } from '../context.ts';
import { locateOrRefresh, poolNotFound } from '../pool/locate.ts';
import { volumesOf, type Pool } from '../pool/pool.ts';
import { confirmMoved } from '../replica/fence.ts';
import { liveOwner, switchedVolumeOf } from '../volume/attach.ts';
import { destroyIfApproved } from '../volume/destroy.ts';
import { reportStorage } from '../volume/report.ts';

/** Reports on a LeakedVolume's storage, purges it when approved, and drops a record that no longer describes a leak. */
export async function reconcileLeak(context: Context, name: string): Promise<Requeue> {
  const leak = context.view.leak(name);
  if (!leak || isDeleting(leak)) return;
  const pool = context.pools.get(leak.spec.poolName);
  if (pool) return context.storageLock.run(leak.spec.volumeID, () => reconcileInPool(context, leak, pool));
  if (!context.view.pools.get(leak.spec.poolName)) await reportStorage(context, leak, poolNotFound(leak.spec.poolName));
  return undefined;
}

async function reconcileInPool(context: Context, leak: LeakedVolume, pool: Pool): Promise<Requeue> {
  const { volumeID, formerOwner } = leak.spec;
  const { stored, finding } = await locateOrRefresh(pool, volumeID, formerOwner?.uid);
  if (!stored) {
    if (finding.reason === 'VolumeMissing')
      await deleteRecord(context, leak, 'StorageGone', 'Its storage no longer exists.');
    else await reportStorage(context, leak, finding);
    return;
  }
  const owner = context.view.ownersOfStorage(volumeID).length > 0 ? await liveOwner(context, stored) : undefined;
  if (owner && (storageID(owner) ?? volumeID) === volumeID) {
    // The controller writes the record just before it releases a deleted owner, so that owner is no recovery.
    if (!isDeleting(owner) || owner.metadata.uid !== formerOwner?.uid)
      await deleteRecord(context, leak, 'Recovered', `Its storage belongs to ${describeOwner(stored.owner)}.`);
    return;
  }
  const isFormerOwners = stored.owner.uid === formerOwner?.uid;
  if (isFormerOwners && (await confirmMoved(leak, pool, stored))) return destroyIfApproved(context, leak, pool, stored);
  const cause = isFormerOwners ? 'lacks the fence of its switch' : 'names another owner';
  await deleteRecord(context, leak, 'Outdated', `Its storage ${cause}, so it is kept and recorded anew.`);
  return undefined;
}

async function deleteRecord(
  { client, events }: Context,
  leak: LeakedVolume,
  reason: string,
  message: string,
): Promise<void> {
  await client.delete(leakedVolumes, leak);
  events.normal(leak, reason, message);
}

/** Writes a record for each piece of our storage in the pool that has neither an owner nor a record. */
export async function recordUnreferenced(context: Context, pool: Pool): Promise<void> {
  const { view, settings } = context;
  if (isShared(pool.resource) && pool.resource.status?.servedBy !== settings.nodeName) return;
  // What is in a group that another node holds is that node's to account for.
  const holder = pool.reading.present ? pool.reading.group?.holder : undefined;
  if (holder && holder !== settings.nodeName) return;
  const isAccountedFor = (stored: StoredVolume) => {
    const volumeID = formatVolumeID(stored);
    return view.ownersOfStorage(volumeID).length + view.leaksOfStorage(volumeID).length > 0;
  };
  const ownerless: StoredVolume[] = [];
  for (const stored of volumesOf(pool.reading)) {
    if (isAccountedFor(stored) || (await liveOwner(context, stored))) continue;
    if (!(await switchedVolumeOf(context, stored))) ownerless.push(stored);
  }
  if (ownerless.length === 0) return;

  // An owner also disappears when its storage has just been destroyed or given to another, so the disks are read again
  // before anything is recorded.
  for (const stored of volumesOf(await pool.refresh())) {
    const still = ownerless.some(({ key, owner }) => key === stored.key && owner.uid === stored.owner.uid);
    if (still && !isAccountedFor(stored)) await createRecord(context, pool, stored);
  }
}

async function createRecord(
  { client, events, pools, settings }: Context,
  pool: Pool,
  stored: StoredVolume,
): Promise<void> {
  const { nodeName } = settings;
  const volumeID = formatVolumeID(stored);
  const taggedPoolSeesIt = pools.get(stored.poolName)?.identity === stored.poolIdentity;
  const draft: Draft<LeakedVolume> = {
    metadata: { name: leakName(nodeName, volumeID) },
    spec: {
      nodeName,
      poolName: taggedPoolSeesIt ? stored.poolName : pool.name,
      volumeID,
      size: toQuantity(usableBytes(stored)),
      reason: 'Unreferenced',
      deletionPolicy: 'Retain',
      formerOwner: stored.owner,
      volumeMode: stored.volumeMode,
      diskID: stored.diskID,
    },
  };
  const leak = await client.create(leakedVolumes, draft).catch(ignoreConflict);
  const message = `Found the storage of ${describeOwner(stored.owner)}, which no longer exists. It is kept.`;
  if (leak) events.warn(leak, 'Unreferenced', message);
}

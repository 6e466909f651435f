import type { DestroyProgress, StorageRef, WipeMethod } from '../backend.ts';
import { StorageError } from '../error.ts';
import { wipeStep } from '../wipe.ts';
import { activate, remove, retag } from './changes.ts';
import { requireClosed, verifiedPath } from './device.ts';
import { unmountClone } from './filesystem.ts';
import type { VolumeGroup } from './volume-group.ts';
import {
  lookUp,
  requireOwner,
  requireState,
  requireNoMissingDisks,
  type GroupListing,
  type OwnedVolume,
} from './ownership.ts';

export async function destroyStep(
  group: VolumeGroup,
  ref: StorageRef,
  ownerUID: string,
  method: WipeMethod,
): Promise<DestroyProgress> {
  const listing = await group.read();
  let volume = lookUp(listing, ref);
  if (!volume) return { done: true };
  requireOwner(volume, ownerUID);
  requireNoMissingDisks(listing);
  requireNoDependents(listing, volume);
  if (volume.record.state === 'preparing' && volume.lv.open && volume.lv.thinPool) {
    await unmountClone(group.host, ref.key);
  }
  volume = await retag(group, await requireClosed(group, volume), { state: 'destroying' });

  // A thin pool zeroes each block as it hands it out again; writing zeroes here would only fill the pool.
  if (!volume.lv.thinPool && !group.host.options.metadataOnly) {
    const progress = await wipe(group, volume, method);
    if (!progress.done) return progress;
  }
  try {
    await remove(group, volume);
  } catch (error) {
    // LVM's own refusal of a volume that was opened meanwhile does not name the holder.
    const left = /in use|used by/.test((error as Error).message) && lookUp(await group.read(), ref);
    if (left) await requireClosed(group, left);
    throw error;
  }
  return { done: true };
}

/** A thin snapshot of a thin volume stands alone. Any other kind would be ruined by the wipe or removed with it. */
function requireNoDependents(listing: GroupListing, { lv }: OwnedVolume): void {
  const dependents = listing.volumes.filter(
    (other) => other.origin === lv.name && !(lv.thinPool && other.thinPool === lv.thinPool),
  );
  if (dependents.length === 0) return;
  const names = dependents.map(({ name }) => `${listing.name}/${name}`).join(', ');
  throw new StorageError('InUse', `${lv.name} is held by the LVM snapshot ${names}`);
}

async function wipe(group: VolumeGroup, marked: OwnedVolume, method: WipeMethod): Promise<DestroyProgress> {
  const volume = await requireClosed(group, await activate(group, marked));
  requireOwner(volume, marked.record.owner.uid);
  requireState(volume, 'destroying');
  const { lv, record } = volume;
  const progress = await wipeStep(group.host, {
    path: await verifiedPath(group, lv),
    sizeBytes: lv.sizeBytes,
    method,
    wipedBytes: record.wiped?.method === method ? record.wiped.bytes : 0,
  });
  if (!progress.done) await retag(group, volume, { wiped: { method, bytes: progress.wipedBytes } });
  return progress;
}

// Destroys an LV: checks that it may go, marks it as destroying, wipes it in steps, and removes it.
import type { DestroyProgress, QueueHooks } from '../../backend.ts';
import type { LvmPool, WipeMethod } from '../../config.ts';
import { StorageError } from '../../error.ts';
import { unmountClone } from '../../filesystem/prepare.ts';
import { endTrialMount } from '../../filesystem/trial-mount.ts';
import type { Host } from '../../host/host.ts';
import { whyCannotWipe, wipeStep } from '../../host/wipe.ts';
import type { StorageRef } from '../../inventory.ts';
import { wipeStoresOf } from '../bases/spent.ts';
import { destroyLost } from '../disks/lost.ts';
import {
  hasGivenUpMissingDisks,
  lookUp,
  requireNoMissingDisks,
  requireNotSuspended,
  requireOwned,
  requireOwner,
  requireVolume,
  type GroupListing,
  type OwnedVolume,
} from '../group/ownership.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { originOf, splitOff } from '../temporary/classic.ts';
import { shutDown, wipeParts } from '../wipe/parts.ts';
import { activate, remove, retag, setReadOnly } from './changes.ts';
import { requireClosed, verifiedPath } from './device.ts';

/** Names a volume to destroy, the owner that it must have, and how to wipe it. */
export interface DestroyRequest {
  ref: StorageRef;
  ownerUID: string;
  method: WipeMethod;
}

/** Says why the pool's volumes could not be deleted, if so. It then makes none. */
export async function whyUndeletable({ lvm, wipe }: LvmPool, host: Host): Promise<string | undefined> {
  return lvm.thin || host.options.metadataOnly ? undefined : whyCannotWipe(host, wipe);
}

/** Marks a volume as destroying, wipes it for a bounded time, and removes it once it is all wiped. */
export async function destroyStep(
  group: VolumeGroup,
  request: DestroyRequest,
  hooks?: QueueHooks,
): Promise<DestroyProgress> {
  let volume = await findDestroyable(group, request);
  if (volume && (await wipeStoresOf(group, volume.lv))) return { done: false, wipedBytes: 0 };
  if (volume?.lv.isClassicSnapshot) volume = await partFromOrigin(group, volume);
  if (volume?.lv.missingData) return destroyLost(group, volume, request.method);
  // A thin pool zeroes each block as it hands it out again; writing zeroes here would only fill the pool.
  if (volume && (volume.lv.thinPool || group.host.options.metadataOnly)) {
    if (group.stale.has(volume.lv.uuid)) volume = await activate(group, volume);
    volume = await retag(group, volume, { state: 'destroying' });
  } else if (volume) {
    // The mark is set only when the wipe has its turn, so a volume that still waits can be kept whole.
    const progress = await group.host.state.ioLimits.wipe(group.name, hooks, async (waited) => {
      if (waited) volume = await findDestroyable(group, request);
      if (!volume) return { done: true };
      volume = await retag(group, volume, { state: 'destroying' });
      const hasLegs = volume.lv.redundant && request.method !== 'Signatures';
      return (hasLegs ? wipeLegs : wipe)(group, volume, request.method);
    });
    if (!progress.done) return progress;
  }
  if (volume) await removeClosed(group, volume);
  return { done: true };
}

/** A classic snapshot slows its origin, so this does not wait for a turn at wiping. Returns what is left to wipe. */
async function partFromOrigin(group: VolumeGroup, seen: OwnedVolume): Promise<OwnedVolume | undefined> {
  const volume = await retag(group, seen, { state: 'destroying' });
  const listing = await group.readUnlessKnown();
  const origin = originOf(listing, volume.lv);
  if (!origin) throw new StorageError('CommandFailed', `LVM lists no origin of ${volume.lv.name}`);
  const after = await splitOff(group, volume.lv, origin);
  return after && requireVolume(after, volume.meta);
}

/** Returns undefined if the volume is gone, and throws if it may not be destroyed now. */
async function findDestroyable(
  group: VolumeGroup,
  { ref, ownerUID, method }: DestroyRequest,
): Promise<OwnedVolume | undefined> {
  const listing = await group.read();
  const volume = lookUp(listing, ref);
  if (!volume) return undefined;
  requireOwner(volume, ownerUID);
  if (!hasGivenUpMissingDisks(listing)) requireNoMissingDisks(listing);
  requireNoDependents(listing, volume);
  requireNotSuspended(group.name, volume.lv);
  if (method !== 'Signatures') requireZeroing(listing, volume);
  if (volume.meta.incoming) await endTrialMount(group.host, ref.key);
  if (volume.meta.state === 'preparing' && volume.lv.open && (volume.lv.thinPool ?? volume.meta.incoming)) {
    await unmountClone(group.host, ref.key);
  }
  // LVM cannot tell whether a classic snapshot is open while that is emptied. No pod has ever had it then.
  return volume.lv.isClassicSnapshot && !volume.meta.lvUUID ? volume : requireClosed(group, volume);
}

async function removeClosed(group: VolumeGroup, volume: OwnedVolume): Promise<void> {
  try {
    await remove(group, volume);
  } catch (error) {
    // LVM's own refusal of a volume that was opened meanwhile does not name the holder.
    const left = /in use|used by/.test((error as Error).message) && lookUp(await group.read(), volume.meta);
    if (left) await requireClosed(group, left);
    throw error;
  }
}

/**
 * Throws if the LV has a snapshot that its wipe would ruin or its removal would take along. Only a
 * thin snapshot in the same thin pool is independent.
 */
function requireNoDependents(listing: GroupListing, { lv }: OwnedVolume): void {
  const dependents = listing.volumes.filter(
    (other) => other.origin === lv.name && !(lv.thinPool && other.thinPool === lv.thinPool),
  );
  if (dependents.length === 0) return;
  const names = dependents.map(({ name }) => `${listing.name}/${name}`).join(', ');
  throw new StorageError('InUse', `${lv.name} is held by the LVM snapshot ${names}`);
}

/** Throws if the LV's thin pool would give its blocks to the other thin volumes as they are. */
function requireZeroing(listing: GroupListing, { lv }: OwnedVolume): void {
  const pool = listing.volumes.find(({ name }) => name === lv.thinPool);
  if (!pool || pool.zeroesNewBlocks || lv.missingData) return;
  const name = `${listing.name}/${pool.name}`;
  throw new StorageError(
    'Unsupported',
    `Thin pool ${name} would show this data to its other volumes. The deletion waits for lvchange --zero y ${name}`,
  );
}

/** Wipes each leg of a RAID LV by itself, so that it does not matter which of them RAID still writes to. */
async function wipeLegs(group: VolumeGroup, marked: OwnedVolume, method: WipeMethod): Promise<DestroyProgress> {
  // Disk maintenance, in disks/maintain.ts, may be refreshing or moving a leg. It leaves an inactive LV alone.
  if (marked.lv.active) await group.upkeep.turns(() => shutDown(group, marked.lv));
  const listing = await group.read();
  const volume = requireOwned(requireVolume(listing, marked.meta), marked.meta.owner.uid, 'destroying');
  try {
    return await wipeParts(group, listing, volume.lv, method);
  } catch (error) {
    const { message } = error as Error;
    if (!message.includes('Input/output error')) throw error;
    const advice = 'Find it with dmesg on the node, and mend it, or unplug and retire it.';
    throw new StorageError('CommandFailed', `A disk does not let its leg be wiped. ${advice} ${message}`, {
      cause: error,
    });
  }
}

async function wipe(group: VolumeGroup, marked: OwnedVolume, method: WipeMethod): Promise<DestroyProgress> {
  const writable = (marked.meta.fence ?? marked.meta.incoming) ? await setReadOnly(group, marked, false) : marked;
  const volume = await requireClosed(group, await activate(group, writable));
  const { lv, meta } = requireOwned(volume, marked.meta.owner.uid, 'destroying');
  const progress = await wipeStep(group.host, {
    path: await verifiedPath(group, lv),
    sizeBytes: lv.sizeBytes,
    method,
    wipedBytes: meta.wiped?.method === method ? meta.wiped.bytes : 0,
  });
  if (!progress.done) await retag(group, volume, { wiped: { method, bytes: progress.wipedBytes } });
  return progress;
}

// Sizes the store of a classic snapshot, and grows it as it fills. One that overflows is lost, and its origin goes on.
import type { LvmPool } from '../../config.ts';
import { StorageError } from '../../error.ts';
import { mappedName } from '../group/naming.ts';
import type { GroupListing, OwnedVolume } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { rebuildBeforeReload } from '../raid/rebuild.ts';
import { extend, type AllocationTarget } from '../space/allocate.ts';
import { capacity } from '../space/capacity.ts';
import { roundUp } from '../space/layout.ts';
import { originOf } from './classic.ts';

export const CHUNK_BYTES = 64 * 1024;
/** The store notes each chunk in this many bytes. */
const ENTRY_BYTES = 16;
/** It starts with this share of its origin's size, and at least with what a fast disk takes a few seconds to write. */
const FIRST = { share: 0.1, leastBytes: 2 ** 30 };
/** With less room than this, it would overflow before anything could be read from it. */
const SMALLEST_BYTES = 32 * 2 ** 20;
const GROW_AT_SHARE = 0.5;

/** LVM allows a store only on plain extents, whatever the pool's layout. */
export const asPlain = (pool: LvmPool): LvmPool => ({ ...pool, lvm: { ...pool.lvm, raid: undefined, stripes: 1 } });

/** Returns the size at which the store cannot overflow: every chunk, their entries, and a header. */
function fullBytes({ sizeBytes }: LogicalVolume, { extentBytes }: GroupListing): number {
  const entryChunks = Math.floor((sizeBytes / CHUNK_BYTES) * (ENTRY_BYTES / CHUNK_BYTES)) + 1;
  return roundUp(sizeBytes + (entryChunks + 1) * CHUNK_BYTES, extentBytes);
}

const roomIn = ({ pool, group, listing }: AllocationTarget) =>
  capacity(pool, listing, group.reservations).largestVolumeBytes;

/** It takes at most half of the room, so that the other snapshots of its instant and new volumes get some too. */
export function firstStoreBytes(target: AllocationTarget, origin: LogicalVolume): number {
  const { listing } = target;
  const wanted = Math.min(Math.max(FIRST.leastBytes, origin.sizeBytes * FIRST.share), roomIn(target) / 2);
  return Math.min(fullBytes(origin, listing), roundUp(Math.max(wanted, SMALLEST_BYTES), listing.extentBytes));
}

/** Asks the kernel how full the pool's stores are, and doubles those that are half full. Returns whether any has changed. */
export async function tendStores(pool: LvmPool, group: VolumeGroup): Promise<boolean> {
  const isTended = ({ lv, meta }: OwnedVolume) =>
    meta.poolName === pool.name && meta.state === 'ready' && lv.isClassicSnapshot && lv.active && !lv.hasOverflowed;
  const stores = [...(group.latest?.owned.values() ?? [])].filter(isTended);
  return (await Promise.all(stores.map((store) => tend(pool, group, store)))).includes(true);
}

async function tend(pool: LvmPool, group: VolumeGroup, { lv, meta }: OwnedVolume): Promise<boolean> {
  const origin = group.latest && originOf(group.latest, lv);
  if (origin && group.latest && lv.sizeBytes >= fullBytes(origin, group.latest)) return false;
  const command = ['dmsetup', 'status', '--noflush', mappedName(group, lv.name)];
  const [, used, all] = / (\d+)\/(\d+) /.exec((await group.host.run(command, { expectedCodes: [1] })).stdout) ?? [];
  // The kernel gives no figures of a store that has overflowed or gone, which the next listing shows.
  if (!all) return group.read().then(() => true);
  if (Number(used) / Number(all) < GROW_AT_SHARE) return false;

  const seen = group.latest && originOf(group.latest, lv);
  if (!seen || !group.latest) return false;
  if (roomIn({ pool: asPlain(pool), group, listing: group.latest }) === 0) return false;
  await rebuildBeforeReload(group, seen);
  const target = { pool: asPlain(pool), group, listing: await group.read() };
  const store = target.listing.owned.get(meta.key);
  if (store?.meta.state !== 'ready') return true;
  const wanted = Math.min(2 * store.lv.sizeBytes, fullBytes(seen, target.listing), store.lv.sizeBytes + roomIn(target));
  await extend(target, store, wanted).catch((error: unknown) => {
    if (!(error instanceof StorageError) || error.reason !== 'NoRoom') throw error;
  });
  return true;
}

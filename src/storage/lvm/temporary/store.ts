// Sizes the store of a classic snapshot, and grows it as it fills. One that overflows is lost, and its origin goes on.
import type { HoldOrigin } from '../../capabilities.ts';
import type { LvmPool } from '../../config.ts';
import { StorageError } from '../../error.ts';
import type { GroupListing, OwnedVolume } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { rebuildBeforeReload } from '../raid/rebuild.ts';
import { extendStore, type AllocationTarget } from '../space/allocate.ts';
import { capacity } from '../space/capacity.ts';
import { roundDown, roundUp } from '../space/layout.ts';
import { CHUNK_BYTES, ENTRY_BYTES, originOf, ownSnapshotsOf, shareInUse } from './classic.ts';

/** It starts with this share of its origin's size, and at least with what a fast disk takes a few seconds to write. */
const FIRST = { share: 0.1, leastBytes: 2 ** 30 };
/** With less room than this, it would overflow before anything could be read from it. */
const SMALLEST_BYTES = 32 * 2 ** 20;
const GROW_AT_SHARE = 0.5;
/** A base starts with this many times what the one before it has used. */
const BASE_MARGIN = 4;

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

/** A base lives for one pass, and is wiped after it, so it starts small. Returns 0 if there is too little room. */
export function baseStoreBytes(target: AllocationTarget, origin: LogicalVolume, usedBefore: number): number {
  const { extentBytes } = target.listing;
  const full = fullBytes(origin, target.listing);
  const wanted = roundUp(Math.max(FIRST.leastBytes, usedBefore * BASE_MARGIN), extentBytes);
  const bytes = Math.min(wanted, full, roundDown(roomIn(target) / 2, extentBytes));
  return bytes < Math.min(SMALLEST_BYTES, full) ? 0 : bytes;
}

/** Asks the kernel how full the pool's stores are, and doubles those that are half full. Returns whether any has changed. */
export async function tendStores(pool: LvmPool, group: VolumeGroup, hold: HoldOrigin): Promise<boolean> {
  const listing = group.latest;
  if (!listing) return false;
  const origins = [...listing.owned.values()].filter(({ meta }) => meta.poolName === pool.name);
  const tending = origins.flatMap((origin) =>
    ownSnapshotsOf(listing, origin.lv)
      .filter((store) => canGrow(listing, store))
      .map((store) => tend(asPlain(pool), group, { store, origin }, hold)),
  );
  return (await Promise.all(tending)).includes(true);
}

function canGrow(listing: GroupListing, store: LogicalVolume): boolean {
  const origin = originOf(listing, store);
  const state = listing.owned.values().find(({ lv }) => lv === store)?.meta.state ?? 'ready';
  if (!origin || state !== 'ready') return false;
  return store.active && !store.hasOverflowed && store.sizeBytes < fullBytes(origin, listing);
}

interface Snapshot {
  store: LogicalVolume;
  origin: OwnedVolume;
}

async function tend(pool: LvmPool, group: VolumeGroup, snapshot: Snapshot, hold: HoldOrigin): Promise<boolean> {
  const share = await shareInUse(group, snapshot.store);
  // It has overflowed or gone, which the next listing shows.
  if (share === undefined) return group.read().then(() => true);
  if (share < GROW_AT_SHARE || !group.latest || roomIn({ pool, group, listing: group.latest }) === 0) return false;
  await hold(snapshot.origin.meta, () => double(pool, group, snapshot));
  return true;
}

async function double(pool: LvmPool, group: VolumeGroup, { store: seen, origin: { lv } }: Snapshot): Promise<void> {
  await rebuildBeforeReload(group, lv);
  const target = { pool, group, listing: await group.read() };
  const store = target.listing.volumes.find(({ uuid }) => uuid === seen.uuid);
  if (!store || !canGrow(target.listing, store)) return;
  const wanted = Math.min(2 * store.sizeBytes, fullBytes(lv, target.listing), store.sizeBytes + roomIn(target));
  await extendStore(target, store, wanted).catch((error: unknown) => {
    if (!(error instanceof StorageError) || error.reason !== 'NoRoom') throw error;
  });
}

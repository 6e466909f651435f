// Builds a thin pool, and grows it.
import type { ThinPoll } from '../../capabilities.ts';
import type { LvmPool } from '../../config.ts';
import { StorageError } from '../../error.ts';
import { topOf } from '../group/arrays.ts';
import { requireNoMissingDisks, type GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { BUILT_TAG } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { isRebuildingParity, rebuildBeforeReload } from '../raid/rebuild.ts';
import { activateThinPool } from '../raid/start.ts';
import {
  fittingBytes,
  layoutArguments,
  layoutOf,
  legBytes,
  metadataLayoutOf,
  roundUp,
  tooFewDisks,
  type Layout,
} from '../space/layout.ts';
import { freeDisks, hasRoom, place, stripedFreeBytes, type FreeDisk } from '../space/placement.ts';
import { bookedBytes } from './booking.ts';
import { readPoolStatus } from './device.ts';
import { DATA_PER_METADATA_BYTE, MAX_METADATA_BYTES, metadataHeadroom, thinGrowth } from './growth.ts';

const MIN_METADATA_BYTES = 8 * 2 ** 20;
const LEAST_FIRST_BYTES = 256 * 2 ** 20;
/** The largest metadata area maps four times as many chunks, which leaves room for snapshots and further disks. */
const MOST_CHUNKS = 2 ** 26;
const LEAST_CHUNK_BYTES = 2 ** 16;
const SLOW = { timeoutMs: 5 * 60_000 };

/** Makes the thin pool if it is missing, and activates it if it is inactive. */
export async function setUpThinPool(
  pool: LvmPool,
  group: VolumeGroup,
  listing: GroupListing,
  name: string,
): Promise<void> {
  const existing = listing.volumes.find((lv) => lv.name === name);
  if (existing && !isUnfinished(existing, name) && (!existing.isThinPool || existing.dataPercent !== undefined)) return;
  if (group.host.options.metadataOnly) {
    throw new StorageError('Unsupported', 'Thin pools need device-mapper, which --metadata-only leaves out');
  }
  if (!existing?.isThinPool || existing.missingData) requireNoMissingDisks(listing);
  await (existing?.isThinPool ? activateThinPool(group, existing) : build(pool, group, listing, name));
}

const metadataName = (name: string) => `${name}-metadata`;

/** Says whether an LV is left from a build that was cut off. No volume can have been in it. */
function isUnfinished(lv: LogicalVolume, name: string): boolean {
  return [name, metadataName(name)].includes(lv.name) && !lv.isThinPool && lv.tags.includes(BUILT_TAG);
}

async function build(pool: LvmPool, group: VolumeGroup, seen: GroupListing, name: string): Promise<void> {
  const layout = layoutOf(pool.lvm);
  const tooFew = tooFewDisks(layout, group.name, freeDisks(seen, group.reservations).length);
  if (tooFew) throw new StorageError('NoRoom', tooFew);
  const leftOver = seen.volumes.filter((lv) => isUnfinished(lv, name));
  let listing = leftOver.length > 0 ? await group.changeLVs(['lvremove', '--yes'], leftOver) : seen;

  const disks = freeDisks(listing, group.reservations);
  const { dataBytes, metadataBytes, chunkBytes } = firstSizes(pool, listing, disks);
  if (dataBytes <= 0)
    throw new StorageError('NoRoom', `Volume group ${group.name} has too little free space for thin pool ${name}`);
  const settings = ['--yes', '--type', 'thin-pool', '--zero', 'y', '--chunksize', `${chunkBytes}b`];
  const paths = disks.filter(hasRoom).map(({ path }) => path);
  if (!layout.level) {
    const sizes = ['--size', `${dataBytes}b`, '--poolmetadatasize', `${metadataBytes}b`, ...layoutArguments(layout)];
    await group.change(
      ['lvcreate', ...settings, '--name', name, '--addtag', BUILT_TAG, ...sizes, group.name, ...paths],
      SLOW,
    );
    return;
  }
  const makePart = async (partName: string, partLayout: Layout, bytes: number) => {
    const perLeg = legBytes(partLayout, bytes, listing.extentBytes);
    const { args } = place(listing, freeDisks(listing, group.reservations), partLayout.legs, perLeg);
    const naming = ['--name', partName, '--addtag', BUILT_TAG, '--size', `${bytes}b`];
    listing = await group.changeAndRead(
      ['lvcreate', '--yes', ...naming, ...layoutArguments(partLayout), group.name, ...args],
      SLOW,
    );
  };
  await makePart(name, layout, dataBytes);
  await makePart(metadataName(name), metadataLayoutOf(layout), metadataBytes);
  const joining = ['--poolmetadata', `${group.name}/${metadataName(name)}`, `${group.name}/${name}`];
  await group.change(['lvconvert', ...settings, ...joining, ...paths], SLOW);
}

/** Leaves room for the metadata, for LVM's spare copy of it, and for both to grow. */
function firstSizes({ lvm }: LvmPool, listing: GroupListing, disks: FreeDisk[]) {
  const { extentBytes } = listing;
  const layout = layoutOf(lvm);
  const { legs, dataLegs } = layout;
  const perLeg = stripedFreeBytes(disks, legs) / legs;
  const wanted = Math.max(MIN_METADATA_BYTES, (perLeg * dataLegs) / DATA_PER_METADATA_BYTE);
  const metadataBytes = roundUp(Math.min(MAX_METADATA_BYTES, wanted), extentBytes);
  const mirrors = metadataLayoutOf(layout).legs;
  const kept = (mirrors + 1) * metadataBytes + metadataHeadroom(listing, metadataBytes, mirrors);
  // The metadata is not striped, so each leg's disk must be able to give up its share alone.
  const keptPerLeg = layout.level
    ? roundUp(kept / mirrors, extentBytes) + extentBytes
    : Math.max(kept / legs, 2 * metadataBytes);
  // Each leg of RAID starts on one disk. The pool grows onto further ones when it needs them.
  const room = layout.level ? (disks[legs - 1]?.freeBytes ?? 0) : perLeg;
  const most = fittingBytes(layout, room - keptPerLeg, extentBytes);
  const small = Math.min(most / 2, Math.max(LEAST_FIRST_BYTES, most / 20));
  return {
    dataBytes: lvm.thin?.autoExtend ? roundUp(small, extentBytes * dataLegs) : most,
    metadataBytes,
    chunkBytes: Math.max(LEAST_CHUNK_BYTES, 2 ** Math.ceil(Math.log2((perLeg * dataLegs) / MOST_CHUNKS))),
  };
}

/** Grows the thin pool until it has enough to spare, or the group has no more. */
export async function growThinPool(pool: LvmPool, group: VolumeGroup): Promise<void> {
  await group.building(async () => {
    const next = (listing: GroupListing) =>
      mustWaitToGrow(listing, pool) ? undefined : thinGrowth(pool, listing, group.reservations)?.command;
    if (pool.lvm.thin) await rebuildBeforeReload(group, pool.lvm.thin);
    let listing = await group.read();
    for (let command = next(listing); command; command = next(listing)) {
      const { sequence } = listing;
      listing = await group.changeAndRead(command, SLOW);
      if (listing.sequence === sequence) throw new StorageError('CommandFailed', 'LVM did not grow the thin pool');
    }
  });
}

/** LVM grows nothing that a pvmove has locked, and the kernel no parity that is being rebuilt. */
function mustWaitToGrow({ movingParts, arrays }: GroupListing, { lvm }: LvmPool): boolean {
  const busyParts = [...movingParts, ...arrays.filter(isRebuildingParity).map(({ name }) => name)];
  return busyParts.some((part) => topOf(part) === lvm.thin?.name);
}

/** Asks the kernel how full the thin pool is. It returns undefined if the pool can neither grow nor be filled. */
export async function pollThinPool(pool: LvmPool, group: VolumeGroup): Promise<ThinPoll | undefined> {
  const listing = group.latest;
  const lv = listing?.volumes.find(({ name, isThinPool }) => isThinPool && name === pool.lvm.thin?.name);
  if (!listing || !lv) return undefined;
  const growth = thinGrowth(pool, listing, group.reservations);
  const mayGrow = growth !== undefined && (pool.lvm.thin?.autoExtend ?? growth.roomBytes > 0);
  if (!mayGrow && bookedBytes(listing, lv) <= lv.sizeBytes) return undefined;
  const use = await readPoolStatus(group, lv.name);
  const mustGrow = mayGrow && thinGrowth(pool, listing, group.reservations, use)?.command !== undefined;
  return { dataPercent: use.dataPercent, mustGrow };
}

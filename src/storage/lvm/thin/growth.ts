// Decides by how much a thin pool grows, and where.
import type { LvmPool } from '../../config.ts';
import { arraysUnder, type RaidArray } from '../group/arrays.ts';
import type { GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { BUILT_TAG } from '../group/tags.ts';
import type { Reservation } from '../group/volume-group.ts';
import { roundDown, roundUp } from '../space/layout.ts';
import {
  freeDisks,
  placePlainGrowth,
  placeRaidGrowth,
  spread,
  stripedFreeBytes,
  waysToGrow,
  without,
  type FreeDisk,
} from '../space/placement.ts';
import { bookedBytes } from './booking.ts';

/** This gives twice the metadata needed to map every 64 KiB chunk, since snapshots map chunks again. */
export const DATA_PER_METADATA_BYTE = 512;
export const MAX_METADATA_BYTES = 15 * 2 ** 30;
/** Writers wait while the data is full. Full metadata fails their writes, so that is grown much earlier. */
const GROW_AT_PERCENT = { data: 75, metadata: 50 };
const LEAST_DATA_STEP = 256 * 2 ** 20;

/** Says how full a thin pool is. */
export type ThinUse = Pick<LogicalVolume, 'dataPercent' | 'metadataPercent'>;

interface Room {
  /** The most that it can gain in all, and in one command. */
  totalBytes: number;
  stepBytes: number;
  argsFor(bytes: number): string[];
}

/**
 * Returns what the group must keep free for a thin pool's metadata, and LVM's spare copy of that, to double. A large
 * group keeps at least 512Mi.
 */
export function metadataHeadroom({ sizeBytes }: GroupListing, metadataBytes: number, legs: number): number {
  return Math.max((legs + 1) * metadataBytes, Math.min(512 * 2 ** 20, sizeBytes / 50));
}

/** Says how the pool's thin pool can grow, or returns undefined if it does not grow by itself. */
export function thinGrowth(
  pool: LvmPool,
  listing: GroupListing,
  reservations: ReadonlyMap<string, Reservation>,
  use?: ThinUse,
) {
  const lv = listing.volumes.find(({ name, isThinPool }) => isThinPool && name === pool.lvm.thin?.name);
  if (!lv || !growsByItself(pool, listing, lv)) return undefined;
  const { dataPercent = 0, metadataPercent = 0 } = use ?? lv;
  const { extentBytes } = listing;
  const disks = freeDisks(listing, reservations);
  const mirror = listing.arrays.find(({ name }) => name === `${lv.name}_tmeta`);
  const legs = mirror?.layout.legs ?? 1;
  const headroom = roundUp(metadataHeadroom(listing, lv.metadataBytes, legs) / legs, extentBytes);
  const kept = headroomShares(mirror, disks, headroom);
  const data = roomOf(listing, without(disks, kept), `${lv.name}_tdata`, pool.lvm.stripes ?? 1);
  const metadata = roomOf(listing, disks, `${lv.name}_tmeta`, 1);
  const affordable = roundDown(stripedFreeBytes(disks, 1) / (legs + 1), extentBytes);
  const isDataLow = dataPercent >= GROW_AT_PERCENT.data;
  const isMetadataLow = metadataPercent >= GROW_AT_PERCENT.metadata;
  // Kept in proportion to the data, it cannot be filled by writes alone, however fast they come.
  const isMetadataSmall = lv.metadataBytes < lv.sizeBytes / DATA_PER_METADATA_BYTE;
  const steps = [
    (isMetadataLow || isMetadataSmall) && {
      isUrgent: isMetadataLow,
      flag: '--poolmetadatasize',
      room: metadata,
      bytes: Math.min(lv.metadataBytes, MAX_METADATA_BYTES - lv.metadataBytes, affordable, metadata.stepBytes),
    },
    (isDataLow || lacksBookedSpace(pool, listing, lv)) && {
      isUrgent: isDataLow,
      flag: '--size',
      room: data,
      bytes: Math.min(wantedDataStep(lv, extentBytes), data.stepBytes),
    },
  ].filter((step) => step !== false);
  const next = listing.missingDisks === 0 ? steps.find(({ bytes }) => bytes > 0) : undefined;
  return {
    lv,
    roomBytes: data.totalBytes,
    isBlocked: steps.some(({ isUrgent, bytes }) => isUrgent && (bytes <= 0 || !next)),
    /** The next `lvextend`, if one is due and fits. */
    command: next && [
      'lvextend',
      next.flag,
      `+${next.bytes}b`,
      `${listing.name}/${lv.name}`,
      ...next.room.argsFor(next.bytes),
    ],
  };
}

/** With no overcommit, all that is booked is set aside at once. Its pods then need no agent to keep the pool from filling. */
function lacksBookedSpace({ lvm }: LvmPool, listing: GroupListing, lv: LogicalVolume): boolean {
  return (lvm.thin?.overcommitPercent ?? 100) <= 100 && bookedBytes(listing, lv) + listing.extentBytes > lv.sizeBytes;
}

/** A thin pool that does not zero gets nothing, as it would show its volumes whatever the new extents hold. */
function wantedDataStep({ sizeBytes, zeroesNewBlocks }: LogicalVolume, extentBytes: number): number {
  return zeroesNewBlocks ? roundUp(Math.max(sizeBytes / 2, LEAST_DATA_STEP), extentBytes) : 0;
}

function growsByItself({ lvm }: LvmPool, listing: GroupListing, lv: LogicalVolume): boolean {
  const wasBuiltHere = [lv, ...arraysUnder(listing, lv)].some(({ tags }) => tags.includes(BUILT_TAG));
  return lvm.thin?.autoExtend ?? wasBuiltHere;
}

/** Mirrored metadata can grow only on the disks that it has, so that is where its room is kept. */
function headroomShares(mirror: RaidArray | undefined, disks: FreeDisk[], bytes: number): Map<string, number> {
  if (!mirror) return spread(disks, 1, bytes);
  const { chosen } = waysToGrow(mirror, disks).inPlace;
  return new Map(chosen.map(({ uuid, freeBytes }) => [uuid, Math.min(freeBytes, bytes)]));
}

function roomOf(listing: GroupListing, disks: FreeDisk[], part: string, stripes: number): Room {
  const array = listing.arrays.find(({ name }) => name === part);
  if (!array) {
    const totalBytes = stripedFreeBytes(disks, stripes);
    return {
      totalBytes,
      stepBytes: totalBytes,
      argsFor: (bytes) => placePlainGrowth(listing, disks, part, bytes).args,
    };
  }
  const { legs, dataLegs } = array.layout;
  const { inPlace, elsewhere, fresh } = waysToGrow(array, disks);
  return {
    totalBytes: (inPlace.roomPerLeg + stripedFreeBytes(fresh, legs) / legs) * dataLegs,
    stepBytes: Math.max(inPlace.roomPerLeg, elsewhere.roomPerLeg) * dataLegs,
    argsFor: (bytes) => placeRaidGrowth(array, disks, roundUp(bytes / dataLegs, listing.extentBytes))?.args ?? [],
  };
}

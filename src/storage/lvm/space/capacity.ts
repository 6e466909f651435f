// Works out how much an LVM pool can still allocate.
import type { LvmPool } from '../../config.ts';
import { StorageError } from '../../error.ts';
import type { PoolPresent } from '../../inventory.ts';
import { heldProblem, missingDisksProblem, requireNoMissingDisks, type GroupListing } from '../group/ownership.ts';
import type { Reservation } from '../group/volume-group.ts';
import { thinCapacity } from '../thin/capacity.ts';
import { fittingBytes, layoutOf, roundDown, roundUp, sharePerLeg, showBytes, sum, tooFewDisks } from './layout.ts';
import { freeDisks, stripedFreeBytes } from './placement.ts';

/** Holds the part of an inventory that tells how full the pool is. */
export type Capacity = Pick<
  PoolPresent,
  'sizeBytes' | 'availableBytes' | 'largestVolumeBytes' | 'problem' | 'full' | 'limit' | 'thin'
>;
type Space = Omit<Capacity, 'largestVolumeBytes'> & Partial<Capacity>;
type Reservations = ReadonlyMap<string, Reservation>;

// Deleting a volume makes the group's metadata longer before it makes it shorter: each volume gains
// a progress tag, and LVM stores up to 2 KiB of the last command line.
const METADATA_PER_NEW_VOLUME = 1536;
const METADATA_PER_DELETION = 64;
const METADATA_MARGIN = 4096;
const NEAR_LIMIT_SHARE = 0.75;

/** Works out what the pool can still give. A pool with a problem can give nothing. */
export function capacity(pool: LvmPool, listing: GroupListing, reservations: Reservations): Capacity {
  const { thin } = pool.lvm;
  const space: Space = thin
    ? thinCapacity(pool, thin, listing, reservations)
    : thickCapacity(pool, listing, reservations);
  const fault = heldProblem(listing) ?? missingDisksProblem(listing) ?? (space.full ? undefined : space.problem);
  const problem = fault ?? space.problem ?? metadataProblem(listing, reservations);
  const availableBytes = problem ? 0 : Math.max(0, roundDown(space.availableBytes, allocationUnit(pool, listing)));
  const largestVolumeBytes = Math.min(availableBytes, space.largestVolumeBytes ?? Infinity);
  return { ...space, availableBytes, largestVolumeBytes, ...(problem && { problem, full: !fault }) };
}

/** Says so if the group has as many LVs as it may. Those that it has can still grow. */
export function volumeLimitProblem(listing: GroupListing, reservations: Reservations): string | undefined {
  const { name, volumes, volumeLimit, owned } = listing;
  if (volumes.length + [...reservations.keys()].filter((key) => !owned.has(key)).length < volumeLimit) return undefined;
  return `Volume group ${name} is at its limit of ${volumeLimit} logical volumes. Delete some, or raise it with vgchange --logicalvolume.`;
}

/** Says so if the group is near a limit that no size of disk would lift. What is left then is kept for volumes. */
export function nearLimit({ name, volumes, volumeLimit, metadata }: GroupListing): string | undefined {
  if (volumes.length >= volumeLimit * NEAR_LIMIT_SHARE)
    return `Volume group ${name} is near its limit of ${volumeLimit} logical volumes.`;
  // LVM keeps two versions of the metadata in the area, so only half of it is ever free.
  if (metadata.freeBytes > (metadata.sizeBytes / 2) * (1 - NEAR_LIMIT_SHARE)) return undefined;
  return `The metadata area of volume group ${name} has room for few more logical volumes.`;
}

/** Throws unless the pool can give this much more. */
export function requireRoom(pool: LvmPool, listing: GroupListing, reservations: Reservations, bytes: number): void {
  const { largestVolumeBytes, problem, limit } = capacity(pool, listing, reservations);
  if (problem) throw new StorageError('NoRoom', problem);
  if (bytes > largestVolumeBytes) {
    const lack = `Pool ${pool.name} has ${showBytes(largestVolumeBytes)} left, and ${showBytes(bytes)} is needed`;
    throw new StorageError('NoRoom', limit ? `${lack}. ${limit}` : lack);
  }
}

/** Throws unless the group's metadata can be changed now, and has room for the tags of one more volume. */
export function requireRoomForTags(listing: GroupListing, reservations: Reservations): void {
  requireNoMissingDisks(listing);
  const full = metadataProblem(listing, reservations);
  if (full) throw new StorageError('NoRoom', full);
}

/** Rounds a size up to what LVM will allocate for it. */
export function allocationSize(pool: LvmPool, listing: GroupListing, bytes: number): number {
  if (Number.isSafeInteger(bytes) && bytes > 0) return roundUp(bytes, allocationUnit(pool, listing));
  if (bytes > 0) throw new StorageError('NoRoom', 'No volume can be that large.');
  throw new StorageError('Unsupported', `A volume cannot have ${bytes} bytes.`);
}

function allocationUnit({ lvm }: LvmPool, listing: GroupListing): number {
  return listing.extentBytes * (lvm.thin ? 1 : layoutOf(lvm).dataLegs);
}

function thickCapacity(pool: LvmPool, listing: GroupListing, reservations: Reservations): Space {
  const layout = layoutOf(pool.lvm);
  const disks = freeDisks(listing, reservations);
  const free = disks.map(({ freeBytes }) => freeBytes);
  const unreserved = sum(free) - pool.reserveBytes;
  const problem = tooFewDisks(layout, listing.name, disks.length);
  const common = { sizeBytes: listing.sizeBytes, ...(problem && { problem }) };
  if (!layout.level) return { ...common, availableBytes: Math.min(unreserved, stripedFreeBytes(disks, layout.legs)) };

  const fitting = (roomPerLeg: number) => fittingBytes(layout, roomPerLeg, listing.extentBytes);
  const sizes = listing.physicalVolumes.map(({ sizeBytes }) => sizeBytes);
  return {
    ...common,
    sizeBytes: fitting(sharePerLeg(sizes, layout.legs)),
    availableBytes: fitting(Math.min(unreserved / layout.legs, sharePerLeg(free, layout.legs))),
    largestVolumeBytes: fitting(free[layout.legs - 1] ?? 0),
  };
}

/** Says so if one more volume would leave too little of the group's metadata area to delete them all. */
function metadataProblem(listing: GroupListing, reservations: Reservations): string | undefined {
  const unfinished = [...listing.owned.values()].filter(({ meta }) => meta.state === 'preparing').length;
  const coming = [...reservations.keys()].filter((key) => !listing.owned.has(key)).length;
  const needed =
    METADATA_MARGIN +
    (coming + 1) * METADATA_PER_NEW_VOLUME +
    (listing.owned.size + unfinished) * METADATA_PER_DELETION;
  if (listing.metadata.freeBytes >= needed) return undefined;
  return `The metadata area of volume group ${listing.name} is nearly full, and what is left is kept for deletions.`;
}

// Works out how much a thin pool can still give, and how close its volumes are to meeting a full pool.
import type { LvmPool } from '../../config.ts';
import type { PoolPresent } from '../../inventory.ts';
import type { GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import type { Reservation } from '../group/volume-group.ts';
import { showBytes, sum } from '../space/layout.ts';
import { bookedBytes } from './booking.ts';
import { metadataHeadroom, thinGrowth } from './growth.ts';

type Space = Pick<PoolPresent, 'sizeBytes' | 'availableBytes' | 'problem' | 'full' | 'limit' | 'thin'>;
type Reservations = ReadonlyMap<string, Reservation>;

const THIN_DATA_FULL_PERCENT = 95;
const THIN_METADATA_FULL_PERCENT = 80;
const NEARLY_FULL_SHARE = 0.8;

export function thinCapacity(
  pool: LvmPool,
  { name, overcommitPercent }: NonNullable<LvmPool['lvm']['thin']>,
  listing: GroupListing,
  reservations: Reservations,
): Space {
  const lv = listing.volumes.find((volume) => volume.name === name);
  const title = `${listing.name}/${name}`;
  if (!lv?.isThinPool) {
    const problem = lv ? `${title} exists but is not a thin pool.` : `Thin pool ${title} does not exist.`;
    return { sizeBytes: 0, availableBytes: 0, problem };
  }
  const growth = thinGrowth(pool, listing, reservations);
  const sizeBytes = lv.sizeBytes + (growth?.roomBytes ?? 0);
  const allowedBytes = ((sizeBytes - pool.reserveBytes) * overcommitPercent) / 100;
  // To overwrite a block that a snapshot once shared, the kernel takes a free one first. So a few must stay free.
  const limitBytes = overcommitPercent > 100 ? allowedBytes : Math.min(allowedBytes, sizeBytes - listing.extentBytes);
  const booked = bookedBytes(listing, lv);
  const pressure = pressureOn(lv, sizeBytes, booked);
  const { dataPercent, metadataPercent } = lv;
  const problem = thinFault(lv) ?? thinFullness(lv);
  const isMeasured = dataPercent !== undefined && metadataPercent !== undefined;
  return {
    sizeBytes,
    availableBytes: limitBytes - booked - reservedBytes(listing, reservations, name),
    limit: describeLimit(pool, listing, lv, growth !== undefined),
    ...(problem && { problem: `Thin pool ${title} ${problem}.`, full: !thinFault(lv) }),
    ...(isMeasured && {
      thin: {
        dataBytes: lv.sizeBytes,
        dataUsedBytes: Math.round((lv.sizeBytes * dataPercent) / 100),
        metadataBytes: lv.metadataBytes,
        metadataUsedBytes: Math.round((lv.metadataBytes * metadataPercent) / 100),
        bookedBytes: booked,
        ...(booked > limitBytes && { isOverLimit: true }),
        ...(pressure && { pressure }),
        ...(growth?.isBlocked && { cannotGrow: true }),
      },
    }),
  };
}

/** `sizeBytes` includes what the thin pool can still grow by. One that is not overbooked is safe however full it is. */
function pressureOn(lv: LogicalVolume, sizeBytes: number, booked: number) {
  const { health, dataPercent = 0, metadataPercent = 0 } = lv;
  const share = (lv.sizeBytes * dataPercent) / 100 / sizeBytes;
  if (health === 'D' || health === 'M' || (share >= 1 && booked > sizeBytes)) return 'Full' as const;
  const isShort = (share >= NEARLY_FULL_SHARE && booked > sizeBytes) || metadataPercent >= metadataFullPercent(lv);
  return isShort ? ('NearlyFull' as const) : undefined;
}

/** The sentence has no figure that a new volume would change, or each would cost a write of the LocalNode. */
function describeLimit({ name, lvm }: LvmPool, listing: GroupListing, lv: LogicalVolume, grows: boolean): string {
  const thinPool = `Thin pool ${listing.name}/${lv.name}`;
  const hasIdleSpace = listing.freeBytes > 2 * metadataHeadroom(listing, lv.metadataBytes, 1);
  if (!grows && hasIdleSpace)
    return `${thinPool} has ${showBytes(lv.sizeBytes)}, and does not grow into its volume group's free space. Set lvm.thin.autoExtend: true on LocalPool ${name}.`;
  const toGrow = grows ? 'add a disk' : 'set lvm.thin.autoExtend: true and add a disk';
  return `${thinPool} hands out ${lvm.thin?.overcommitPercent ?? 100}% of its size, to volumes and to what snapshots keep. Free some, raise lvm.thin.overcommitPercent on LocalPool ${name}, or ${toGrow}.`;
}

/**
 * LVM makes no thin volume unless 4 MiB or a quarter of the metadata is free. In a small metadata
 * area, that limit is reached before ours.
 */
function metadataFullPercent({ metadataBytes }: LogicalVolume): number {
  return Math.min(THIN_METADATA_FULL_PERCENT, 100 * (1 - Math.min(0.25, (4 * 2 ** 20) / metadataBytes)));
}

function thinFault(lv: LogicalVolume): string | undefined {
  const { health, dataPercent, metadataPercent, zeroesNewBlocks } = lv;
  if (lv.suspended) return 'is suspended; resume it with lvchange --refresh';
  if (health === 'F') return 'has failed; see lvconvert --repair';
  if (dataPercent === undefined || metadataPercent === undefined) return 'is not active';
  return zeroesNewBlocks ? undefined : 'would show old data to new volumes; run lvchange --zero y on it';
}

function thinFullness(lv: LogicalVolume): string | undefined {
  const { health, dataPercent = 0, metadataPercent = 0 } = lv;
  if (health === 'M' || metadataPercent >= metadataFullPercent(lv)) {
    return `has used ${metadataPercent}% of its metadata; set thin.autoExtend, and add a disk if the group is full`;
  }
  if (health === 'D' || dataPercent >= THIN_DATA_FULL_PERCENT) {
    return `is ${dataPercent}% full; see what fills it with kubectl localvolume top`;
  }
  return undefined;
}

function reservedBytes(listing: GroupListing, reservations: Reservations, thinPool: string): number {
  const here = [...reservations].filter(([, reservation]) => reservation.thinPool === thinPool);
  return sum(here.map(([key, { sizeBytes }]) => Math.max(0, sizeBytes - (listing.owned.get(key)?.lv.sizeBytes ?? 0))));
}

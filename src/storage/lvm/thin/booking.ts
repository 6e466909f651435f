// Works out how much of a thin pool is booked: the most that it can hold once every pod has overwritten its volume.
// That is the size of each LV that can be written, plus the blocks that read-only LVs keep. Ordinary writes never raise
// it, so a count of the blocks stays an upper bound until the next snapshot is taken.
import type { GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { isSnapshot } from '../group/tags.ts';
import { sum } from '../space/layout.ts';

/** LVM rounds a percentage to two places. */
const ROUNDING_PERCENT = 0.01;

export interface ThinLV {
  lv: LogicalVolume;
  isWritable: boolean;
  /** This changes whenever a read-only LV may have got other blocks. */
  version: string;
}

/** Returns the LVs of a thin pool. One that a switch has fenced counts as writable until that switch has left it. */
export function thinLVs({ volumes, owned }: GroupListing, thinPool: string): ThinLV[] {
  const metas = new Map(owned.values().map(({ lv, meta }) => [lv.uuid, meta]));
  return volumes
    .filter((lv) => lv.thinPool === thinPool)
    .map((lv) => {
      const meta = metas.get(lv.uuid);
      const isWritable = !lv.readOnly || (meta !== undefined && !isSnapshot(meta) && !meta.moved);
      return { lv, isWritable, version: isWritable ? lv.uuid : `${lv.uuid} read-only ${meta?.fence ?? ''}` };
    });
}

/** Returns an upper bound of what is booked, now or after one more snapshot that keeps at most `keptBytes`. */
export function bookedBytes(
  listing: GroupListing,
  thinPool: LogicalVolume,
  snapshot = { sizeBytes: 0, keptBytes: 0 },
): number {
  const lvs = thinLVs(listing, thinPool.name);
  const sizeOf = (some: ThinLV[]) => sum(some.map(({ lv }) => lv.sizeBytes));
  const readOnly = lvs.filter(({ isWritable }) => !isWritable);
  const count = listing.blockCounts?.of(thinPool.name);
  const uncounted = readOnly.filter(({ version }) => !count?.lvs.has(version));
  const keptBytes = Math.min(
    sizeOf(readOnly) + snapshot.sizeBytes,
    Math.ceil((thinPool.sizeBytes * ((thinPool.dataPercent ?? 100) + ROUNDING_PERCENT)) / 100),
    (count?.keptBytes ?? Infinity) + sizeOf(uncounted) + snapshot.keptBytes,
  );
  return sizeOf(lvs.filter(({ isWritable }) => isWritable)) + keptBytes;
}

// A snapshot is admitted on an upper bound of what it books. Where that does not fit, the blocks are counted first.
import type { LvmPool } from '../../config.ts';
import { StorageError } from '../../error.ts';
import type { GroupListing, OwnedVolume } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import type { AllocationTarget } from '../space/allocate.ts';
import { capacity } from '../space/capacity.ts';
import { remove } from '../volume/changes.ts';
import { bookedBytes } from './booking.ts';
import { countBlocks } from './count.ts';

/** Returns what a snapshot of `source` would add to the booking, and the listing for which that holds. */
export async function priceSnapshot({ pool, group, listing }: AllocationTarget, source: LogicalVolume) {
  const priceIn = (seen: GroupListing, keptBytes: number) => {
    const thinPool = seen.volumes.find(({ name }) => name === source.thinPool);
    const after = thinPool && bookedBytes(seen, thinPool, { sizeBytes: source.sizeBytes, keptBytes });
    return { listing: seen, bytes: thinPool && after ? after - bookedBytes(seen, thinPool) : 0 };
  };
  const bound = priceIn(listing, source.sizeBytes);
  const { availableBytes, problem } = capacity(pool, listing, group.reservations);
  if (problem !== undefined || bound.bytes < availableBytes) return bound;
  const counted = (await tryCount(group, source)) ? listing.blockCounts?.of(source.thinPool ?? '') : undefined;
  return priceIn(await group.read(), counted?.lvs.get(source.uuid)?.exclusiveBytes ?? source.sizeBytes);
}

/**
 * Removes a snapshot that has just been cut, and throws, if the pool is now overbooked. Its source may have been written
 * to between the admission and the cut. It is not ready yet, so nobody has been told that it exists.
 */
export async function confirmSnapshot(pool: LvmPool, group: VolumeGroup, snapshot: OwnedVolume): Promise<void> {
  const fits = (listing: GroupListing) => !capacity(pool, listing, new Map()).thin?.isOverLimit;
  group.reader.blockCounts.noteCut(snapshot.lv.uuid);
  if (fits(await group.readUnlessKnown())) return;
  if ((await tryCount(group, snapshot.lv)) && fits(await group.read())) return;
  await remove(group, snapshot);
  const { limit = '' } = capacity(pool, await group.readUnlessKnown(), group.reservations);
  throw new StorageError('NoRoom', `Pool ${pool.name} has no room for the data that the snapshot keeps. ${limit}`);
}

/** Without a count the upper bound stands. The count that the agent makes in the background reports why it fails. */
function tryCount(group: VolumeGroup, { thinPool = '' }: LogicalVolume): Promise<boolean> {
  return countBlocks(group, thinPool, { totalsOnly: true }).then(
    () => true,
    () => false,
  );
}

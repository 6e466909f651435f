// Nobody knows what a free extent holds: a disk brings its past with it, and LVM wipes nothing that it frees for
// another program. A pod can read every byte of a thick Block volume, so such a volume is made or grown only on extents
// that have just been wiped. They wait for it in a wiping space.
import type { LvmPool, WipeMethod } from '../../config.ts';
import { StorageError } from '../../error.ts';
import { hasGivenUpMissingDisks, type GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { valuesOf, WIPING_FOR_TAG, type LvMeta } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { showBytes, sum } from '../space/layout.ts';
import type { FreeDisk } from '../space/placement.ts';
import { findSpace, isWipingSpace, removalOf, wipeSpaceStep } from './space.ts';

/** The agent asks again at once after each step, and within 15 s after a failure. */
const ABANDONED_AFTER_MS = 60_000;

/** Neither a filesystem nor a snapshot shows a block that it has not written, and a thin pool zeroes each block that it hands out. */
export function needsWipedExtents(
  { lvm, wipe }: LvmPool,
  { host }: VolumeGroup,
  { volumeMode, temporary }: LvMeta,
): boolean {
  return volumeMode === 'Block' && !temporary && !lvm.thin && wipe !== 'Signatures' && !host.options.metadataOnly;
}

/** Returns the wiping space whose extents the volume with this key is to get, if it has one. */
export function spaceFor(listing: GroupListing, key: string): LogicalVolume | undefined {
  return findSpace(listing, WIPING_FOR_TAG + key);
}

/** Returns the disks of a wiping space as if nothing else on them were free. Each path names the space's extents. */
export function disksOf(listing: GroupListing, space: LogicalVolume): FreeDisk[] {
  return listing.physicalVolumes.flatMap(({ uuid, path }) => {
    const segments = listing.segments.filter(({ disk, part }) => disk === uuid && part === space.name);
    const ranges = segments.map(({ firstExtent, bytes }) => `:${firstExtent}+${bytes / listing.extentBytes}`);
    const freeBytes = sum(segments.map(({ bytes }) => bytes));
    return segments.length > 0 ? [{ uuid, path: path + ranges.join(''), freeBytes }] : [];
  });
}

/** Returns the listing as a volume sees it when it asks for room: its own wiping space is free to it. */
export function withSpaceFreed(listing: GroupListing, key: string): GroupListing {
  const space = spaceFor(listing, key);
  if (!space) return listing;
  const held = new Map(disksOf(listing, space).map(({ uuid, freeBytes }) => [uuid, freeBytes]));
  return {
    ...listing,
    volumes: listing.volumes.filter((lv) => lv !== space),
    physicalVolumes: listing.physicalVolumes.map((disk) => ({
      ...disk,
      allocatableBytes: disk.allocatableBytes + (held.get(disk.uuid) ?? 0),
    })),
  };
}

/** Says whether a wiping space still suits its volume, whose size may have changed, or whose disk may be leaving. */
export function isSuitable(listing: GroupListing, space: LogicalVolume, bytes: number): boolean {
  const isRetiring = ({ uuid }: FreeDisk) => listing.physicalVolumes.some((pv) => pv.uuid === uuid && pv.retiring);
  return space.sizeBytes === bytes && !disksOf(listing, space).some(isRetiring);
}

/** Takes one step of wiping a volume's wiping space, and throws `Wiping` unless that was the last. */
export async function requireWiped(group: VolumeGroup, space: LogicalVolume, method: WipeMethod): Promise<void> {
  const progress = await group.host.state.ioLimits.handOver(group.name, () => wipeSpaceStep(group, space, method));
  if (progress.done) return;
  const figures = `${showBytes(progress.wipedBytes)} of ${showBytes(space.sizeBytes)} done`;
  throw new StorageError('Wiping', `The disk space that it gets is wiped first, as it may hold old data: ${figures}`);
}

/** Runs the work of a volume's hand-over. Its wiping space does not count as abandoned meanwhile, nor soon after. */
export async function whileWanted<Result>(group: VolumeGroup, key: string, work: () => Promise<Result>) {
  const { spacesWantedAt } = group;
  spacesWantedAt.set(key, Infinity);
  try {
    return await work();
  } finally {
    spacesWantedAt.set(key, performance.now());
  }
}

/** Removes the wiping spaces of volumes that have been deleted, or no longer want to grow. */
export async function removeAbandonedSpaces(group: VolumeGroup, listing: GroupListing): Promise<void> {
  const { spacesWantedAt } = group;
  const now = performance.now();
  const abandoned: LogicalVolume[] = [];
  for (const space of listing.volumes.filter(isWipingSpace)) {
    const [key] = valuesOf(space.tags, WIPING_FOR_TAG);
    if (!key) continue;
    // After a restart of the agent, each volume gets time to ask again.
    const wantedAt = spacesWantedAt.get(key) ?? now;
    spacesWantedAt.set(key, wantedAt);
    if (now - wantedAt > ABANDONED_AFTER_MS) abandoned.push(space);
  }
  for (const [key, wantedAt] of spacesWantedAt)
    if (now - wantedAt > ABANDONED_AFTER_MS && !spaceFor(listing, key)) spacesWantedAt.delete(key);
  if (abandoned.length > 0 && (listing.missingDisks === 0 || hasGivenUpMissingDisks(listing)))
    await group.changeAndRead(removalOf(group, abandoned));
}

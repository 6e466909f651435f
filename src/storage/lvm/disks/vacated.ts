// LVM frees the extents that it has moved or replaced without wiping them. So their disk is marked as vacated first,
// and its free extents are wiped before it takes another volume or leaves the group.
import type { WipeMethod } from '../../config.ts';
import { hasGivenUpMissingDisks, type GroupListing } from '../group/ownership.ts';
import type { LogicalVolume, PhysicalVolume } from '../group/report.ts';
import { VACATED_TAG, valuesOf } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { removeAbandonedSpaces } from '../wipe/handover.ts';
import { progressOf } from '../wipe/progress.ts';
import { findSpace, isWipingSpace, removalOf, spaceCommand, wipeSpaceStep } from '../wipe/space.ts';

export async function markVacated(group: VolumeGroup, disks: PhysicalVolume[]): Promise<void> {
  const tags = disks.filter(({ vacated }) => !vacated).flatMap(({ uuid }) => ['--addtag', VACATED_TAG + uuid]);
  if (tags.length > 0) await group.changeAndRead(['vgchange', ...tags, group.name]);
}

/** Marks the disks of an LV that is about to be removed unwiped. */
export async function markVacatedUnder(group: VolumeGroup, lv: LogicalVolume): Promise<void> {
  const { physicalVolumes, segments } = await group.read();
  const isUnder = ({ uuid }: PhysicalVolume) => segments.some(({ disk, part }) => disk === uuid && part === lv.name);
  await markVacated(group, physicalVolumes.filter(isUnder));
}

/** Returns a vacated disk that stays in the group, if it can be wiped now. */
export function diskToWipe({ physicalVolumes, missingDisks, pvmove }: GroupListing): PhysicalVolume | undefined {
  return missingDisks > 0 || pvmove ? undefined : physicalVolumes.find(({ vacated, retiring }) => vacated && !retiring);
}

/** Says how far the wipe of a disk's free extents is, if one is under way. Those extents do not count as used. */
export function describeWipe(listing: GroupListing, { uuid, usedBytes }: PhysicalVolume) {
  const space = findSpace(listing, VACATED_TAG + uuid);
  if (!space) return undefined;
  // A hundredth of a percent of even the largest disk takes under a minute, so progress always shows.
  const wipedPercent = Math.floor((10_000 * progressOf(space).bytes) / space.sizeBytes) / 100;
  return { usedBytes: usedBytes - space.sizeBytes, wipedPercent };
}

/** Removes the wiping spaces that are of no more use, and takes one step of wiping a vacated disk that stays. */
export async function wipeVacatedStep(group: VolumeGroup, listing: GroupListing): Promise<void> {
  await removeAbandonedSpaces(group, listing);
  // A repair may need the room. A disk that stays keeps its mark, and is wiped anew afterwards.
  const isUnwanted = (uuid: string) => hasGivenUpMissingDisks(listing) || !listing.tags.includes(VACATED_TAG + uuid);
  const unwanted = listing.volumes.filter((lv) => isWipingSpace(lv) && valuesOf(lv.tags, VACATED_TAG).some(isUnwanted));
  if (unwanted.length > 0) await group.changeAndRead(removalOf(group, unwanted));
  const disk = diskToWipe(listing);
  if (disk && (await wipeFreeExtents(group, disk.uuid, 'Zero')))
    await group.changeAndRead(['vgchange', '--deltag', VACATED_TAG + disk.uuid, group.name]);
}

/** Takes one step of wiping the free extents of a vacated disk. It returns true once they are all wiped and free again. */
export async function wipeFreeExtents(group: VolumeGroup, uuid: string, method: WipeMethod): Promise<boolean> {
  if (group.host.options.metadataOnly) return true;
  const space = findSpace(await coverFreeExtents(group, uuid), VACATED_TAG + uuid);
  if (!space) return true;
  const { done } = await wipeSpaceStep(group, space, method);
  if (done) await group.changeAndRead(removalOf(group, [space]));
  return done;
}

/** Gives all free extents of a disk to its wiping space, also those that have become free since that was made. */
async function coverFreeExtents(group: VolumeGroup, uuid: string): Promise<GroupListing> {
  const listing = await group.read();
  const disk = listing.physicalVolumes.find((other) => other.uuid === uuid);
  if (!disk || disk.usedBytes === disk.sizeBytes) return listing;
  const bytes = disk.sizeBytes - disk.usedBytes;
  if (disk.allocatableBytes === 0) {
    // An administrator has closed the disk with pvchange. That is respected unless it is about to leave anyway.
    if (!disk.retiring) return listing;
    await group.change(['pvchange', '--allocatable', 'y', disk.path]);
  }
  const space = findSpace(listing, VACATED_TAG + uuid);
  const command = space
    ? ['lvextend', '--size', `+${bytes}b`, `${group.name}/${space.name}`]
    : spaceCommand(group, VACATED_TAG + uuid, bytes);
  return group.changeAndRead([...command, disk.path]);
}

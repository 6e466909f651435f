// A thick LV's temporary snapshots and bases are LVM's classic snapshots: an LV, called its store, into which the kernel
// copies each chunk of the origin before that is first overwritten. LVM starts and stops the two together.
import type { Retake } from '../../capabilities.ts';
import { StorageError } from '../../error.ts';
import { SECTOR_BYTES } from '../../host/devices.ts';
import { markVacatedUnder } from '../disks/vacated.ts';
import { mappedName } from '../group/naming.ts';
import type { GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { copyOfBase } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { rebuildBeforeReload } from '../raid/rebuild.ts';

export const CHUNK_BYTES = 64 * 1024;
/** The store notes each chunk in this many bytes. */
export const ENTRY_BYTES = 16;
const HEADER_BYTES = 4096;

/** Returns the arguments with which `lvcreate` takes a classic snapshot. */
export function snapshotArguments(group: VolumeGroup, origin: LogicalVolume, storeBytes: number): string[] {
  // LVM's own monitor would unmount a snapshot that overflows, and a pod could then take the empty folder for its data.
  const shape = ['--snapshot', '--size', `${storeBytes}b`, '--chunksize', `${CHUNK_BYTES}b`, '--monitor', 'n'];
  return [...shape, `${group.name}/${origin.name}`];
}

/** Asks the kernel how full a snapshot's store is. It gives no figures of one that has overflowed or gone. */
export async function shareInUse(group: VolumeGroup, lv: LogicalVolume): Promise<number | undefined> {
  const command = ['dmsetup', 'status', '--noflush', mappedName(group, lv.name)];
  const [, used, all] = / (\d+)\/(\d+) /.exec((await group.host.run(command, { expectedCodes: [1] })).stdout) ?? [];
  return all ? Number(used) / Number(all) : undefined;
}

/** Returns the origin of a classic snapshot, and undefined for any other LV. */
export function originOf({ volumes }: GroupListing, lv: LogicalVolume): LogicalVolume | undefined {
  return lv.isClassicSnapshot ? volumes.find(({ name }) => name === lv.origin) : undefined;
}

/** Returns our temporary snapshots and bases of a thick LV. */
export function ownSnapshotsOf(listing: GroupListing | undefined, origin: LogicalVolume): LogicalVolume[] {
  if (!listing || !origin.hasClassicSnapshot) return [];
  const temporary = new Set(listing.owned.values().flatMap(({ lv, meta }) => (meta.temporary ? [lv] : [])));
  return listing.volumes.filter(
    (lv) => (temporary.has(lv) || copyOfBase(lv)) && originOf(listing, lv)?.uuid === origin.uuid,
  );
}

/**
 * Empties the snapshot, and returns the command that starts it anew. The kernel reads the store when a table is loaded,
 * and begins to copy chunks only when that table is resumed.
 */
export async function emptyClassic(
  group: VolumeGroup,
  lv: LogicalVolume,
  origin: LogicalVolume,
): Promise<Retake['cut']> {
  const { host } = group;
  const device = mappedName(group, lv.name);
  const { stdout: table } = await host.run(['dmsetup', 'table', device]);
  const { stdout: store } = await host.run([
    'dmsetup',
    'info',
    '--columns',
    '--noheadings',
    '-o',
    'blkdevname',
    `${device}-cow`,
  ]);
  await host.run(['dmsetup', 'reload', device], { input: `0 ${origin.sizeBytes / SECTOR_BYTES} error\n` });
  await host.run(['dmsetup', 'resume', '--nolockfs', device]);
  // The kernel takes a store whose header is zeroed for a new one. wipefs would pass over a hidden part of an LV.
  const header = ['--zeroout', '--length', String(HEADER_BYTES), '--', host.file(`/dev/${store.trim()}`)];
  await host.run(['blkdiscard', ...header], { fromImage: true });
  await host.run(['dmsetup', 'reload', device], { input: table });
  // The status gives the sectors in use, those that it has, and those of its own entries.
  const { stdout: status } = await host.run(['dmsetup', 'status', '--inactive', device]);
  if (!/ (\d+)\/\d+ \1$/.test(status.trim()))
    throw new StorageError('CommandFailed', `${lv.name} was not emptied: ${status.trim()}`);
  return ['resume', '--nolockfs', '--noudevsync', device];
}

/**
 * Frees an origin of a classic snapshot. That becomes a plain LV, which can be wiped like any other, and a listing that
 * shows it is returned. If the snapshot has to be discarded instead, nothing is returned.
 */
export async function splitOff(
  group: VolumeGroup,
  lv: LogicalVolume,
  origin: LogicalVolume,
): Promise<GroupListing | undefined> {
  if ((await group.readUnlessKnown()).missingDisks > 0) return discard(group, lv, origin).then(() => undefined);
  await readyToPart(group, lv, origin);
  // lvconvert cannot select an LV by UUID, so that is checked in the listings before and after.
  return group.changeAndRead(['lvconvert', '--yes', '--splitsnapshot', `${group.name}/${lv.name}`]);
}

/**
 * Removes a classic snapshot while the group lacks a disk, when LVM splits nothing off. The disks that it lay on take no
 * other volume until their free extents have been wiped.
 */
export async function discard(group: VolumeGroup, lv: LogicalVolume, origin: LogicalVolume): Promise<void> {
  await markVacatedUnder(group, lv);
  await readyToPart(group, lv, origin);
  await group.changeLVs(['lvremove', '--yes'], [lv]);
}

async function readyToPart(group: VolumeGroup, lv: LogicalVolume, origin: LogicalVolume): Promise<void> {
  await rebuildBeforeReload(group, origin);
  // A crash may have left the table that `emptyClassic` loads, which holds on to the origin.
  if (origin.active && !copyOfBase(lv))
    await group.host.run(['dmsetup', 'clear', mappedName(group, lv.name)], { expectedCodes: [1] });
}

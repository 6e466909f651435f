// Gives a running array back the legs that it has lost, and has the kernel fill them anew; judge-return.ts says why.
// LVM cannot do this. `lvchange --refresh` lets a leg be read before `--rebuild` can follow, and that refuses integrity.
import { StorageError } from '../../error.ts';
import { arraysUnder, isLegMetadata, isSyncing, type RaidArray } from '../group/arrays.ts';
import { linearTable } from '../group/mapped-device.ts';
import { mappedName } from '../group/naming.ts';
import type { GroupListing } from '../group/ownership.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { findDeadLegs } from '../volume/stale.ts';
import { hasParity, indexesOf, isCopy } from './judge-legs.ts';
import { readExtents } from './parts.ts';
import { disksWithOtherWrites, isWaiting } from './standing.ts';

/** Rebuilds the lost legs beneath the volume or thin pool of this name. */
export async function rebuildLostLegs(group: VolumeGroup, top: string): Promise<void> {
  // Between reading a table and loading it again, no command may change the LV's size.
  await group.alone(async () => {
    const listing = await group.read();
    const arrays = listing.arrays.filter((array) => array.top === top && array.active);
    if (!mayRebuild(arrays, top)) return;
    for (const array of arrays) await rebuild(group, listing, array);
  });
  await group.read();
}

/** A thin pool's data is of no use without its metadata, so neither is overwritten on a disk that has other writes. */
export function mayRebuild(arrays: RaidArray[], top: string): boolean {
  return !arrays.some((array) => array.top === top && (isWaiting(array) || disksWithOtherWrites(array).length > 0));
}

/** Call this before a command that makes LVM reload an LV, as a reload takes lost legs back with no rebuild. */
export async function rebuildBeforeReload(group: VolumeGroup, lv: { name: string; thinPool?: string }): Promise<void> {
  const top = lv.thinPool ?? lv.name;
  const arrays = arraysUnder(group.latest, lv);
  const whyWaiting = group.latest?.volumes.find(({ name }) => name === top)?.whyWaiting;
  if (whyWaiting && arrays.some(({ active }) => active))
    throw new StorageError('PoolMissing', `${lv.name} cannot be changed now. ${whyWaiting}`);
  const hasFailedLeg = arrays.some(({ failedLegs }) => failedLegs.length > 0);
  if (hasFailedLeg || (await findDeadLegs(group.host, arrays)).size > 0) await rebuildLostLegs(group, top);
}

/** The kernel refuses to grow parity RAID while one of its legs is being filled. */
export function isRebuildingParity(array: RaidArray): boolean {
  return hasParity(array.layout) && isSyncing(array) && array.action === 'recover';
}

async function rebuild(group: VolumeGroup, listing: GroupListing, array: RaidArray): Promise<void> {
  const { name, legs, layout, layer } = array;
  const missing = listing.physicalVolumes.filter((disk) => disk.missing).map(({ uuid }) => uuid);
  const inGroup = indexesOf(legs, (segments) => !segments.some(({ disk }) => missing.includes(disk)));
  const failed = indexesOf(legs, (segments) => array.failedLegs.includes(segments));
  const dead = (await findDeadLegs(group.host, [array])).get(array.uuid) ?? [];
  const lost = inGroup.filter((at) => failed.includes(at) || dead.includes(at));
  // A leg whose device has gone unnoticed has missed no write since. It is trusted if the array cannot do without it.
  const without = (choice: number[]) => inGroup.filter((at) => !choice.includes(at));
  const refilled = [lost, lost.filter((at) => failed.includes(at))].find((choice) => isCopy(layout, without(choice)));
  if (lost.length === 0 || !refilled) return;

  const extentsOf = await readExtents(group, listing);
  for (const at of lost) {
    const image = `${name}_rimage_${at}`;
    for (const part of [`${name}_rmeta_${at}`, ...(layout.integrity ? [`${image}_imeta`, `${image}_iorig`] : [image])])
      await load(group, part, linearTable(listing, extentsOf(part)));
    // dm-integrity remembers a failure until its table is loaded anew.
    if (layout.integrity) await load(group, image, await tableOf(group, image));
  }
  const table = await tableOf(group, name, layer);
  await load(group, name, withRebuild(table, refilled), layer);
  // The superblocks now say what is to be done. LVM would reload a table that is not its own, at a time of its choosing.
  await load(group, name, withRebuild(table, []), layer);
  group.upkeep.deadLegs.delete(array.uuid);
}

/** Returns a dm-raid table whose `rebuild` parameters name these legs, and no others. The kernel refuses them beside `nosync`. */
export function withRebuild(table: string, legs: number[]): string {
  const words = table.trim().split(' ');
  const [head, count, chunkSize] = [words.slice(0, 4), Number(words[4]), words[5] ?? ''];
  const others = words
    .slice(6, 5 + count)
    .filter((word, index, all) => !['rebuild', 'sync', 'nosync'].includes(word) && all[index - 1] !== 'rebuild');
  const parameters = [chunkSize, ...legs.flatMap((at) => ['rebuild', String(at)]), ...others];
  return `${[...head, parameters.length, ...parameters, ...words.slice(5 + count)].join(' ')}\n`;
}

async function tableOf(group: VolumeGroup, part: string, layer = ''): Promise<string> {
  return (await group.host.run(['dmsetup', 'table', mappedName(group, part) + layer])).stdout;
}

/** `resume` swaps the tables in one system call, so an agent that dies here leaves nothing suspended. */
async function load(group: VolumeGroup, part: string, table: string, layer = ''): Promise<void> {
  const device = mappedName(group, part) + layer;
  const visible = layer ? undefined : group.latest?.volumes.find(({ name }) => name === part);
  await group.host.run(['dmsetup', 'reload', ...(visible?.readOnly ? ['--readonly'] : []), device], { input: table });
  // Under udev's rules, the host would take a hidden part for the filesystem that it holds. LVM may need a superblock's link.
  const rules = visible || isLegMetadata(part) ? [] : ['--noudevrules'];
  await group.host.run(['dmsetup', 'resume', '--nolockfs', '--noflush', ...rules, device]);
}

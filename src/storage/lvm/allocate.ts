// Runs lvcreate and lvextend. They cannot select a group or an LV by UUID, so the UUIDs are checked
// in a listing before each command and in one after it.
import { StorageError } from '../error.ts';
import { allocationSize, requireRoom, type LvmPool } from './capacity.ts';
import type { VolumeGroup } from './volume-group.ts';
import {
  requireNotSuspended,
  requireVolume,
  requireNoMissingDisks,
  type GroupListing,
  type OwnedVolume,
} from './ownership.ts';
import { formatTags, volumeName, type LvRecord } from './tags.ts';

/**
 * Says where to allocate. Nothing may have been awaited since the listing arrived: space is then
 * checked and reserved before a newer listing can make this one wrong.
 */
export interface AllocationTarget {
  pool: LvmPool;
  group: VolumeGroup;
  listing: GroupListing;
}

/** Runs `lvcreate` with our tags, and returns a listing taken after it. */
export async function allocate(
  target: AllocationTarget,
  record: LvRecord,
  bytes: number,
  args: string[],
): Promise<GroupListing> {
  const { pool, group, listing } = target;
  const tags = formatTags(record).flatMap((text) => ['--addtag', text]);
  requireNoMissingDisks(listing);
  requireRoom(pool, listing, group.reservations, bytes);
  return runReserved(target, record.key, bytes, [
    'lvcreate',
    '--yes',
    '--name',
    volumeName(record.key),
    ...tags,
    ...args,
  ]);
}

/** Grows a volume to at least this size, unless it is that large already. */
export async function extend(target: AllocationTarget, volume: OwnedVolume, wantedBytes: number): Promise<OwnedVolume> {
  const { pool, group, listing } = target;
  const { lv, record } = volume;
  if (wantedBytes <= lv.sizeBytes) return volume;
  if (lv.thinPool !== pool.lvm.thin?.name) {
    const home = lv.thinPool ? `in thin pool ${lv.thinPool}` : 'thick';
    throw new StorageError('Unsupported', `${lv.name} is ${home}, unlike pool ${pool.name}, and cannot grow there`);
  }
  requireNotSuspended(group.name, lv);
  const bytes = allocationSize(pool, listing, wantedBytes);
  requireNoMissingDisks(listing);
  requireRoom(pool, listing, group.reservations, bytes - lv.sizeBytes);
  const command = ['lvextend', '--size', `${bytes}b`, `${group.name}/${lv.name}`];
  const grown = requireVolume(await runReserved(target, record.key, bytes, command), record);
  if (grown.lv.sizeBytes < bytes) {
    throw new StorageError('CommandFailed', `LVM did not grow ${lv.name}`);
  }
  return grown;
}

/** Holds a reservation for the space until a listing shows what the command has allocated. */
async function runReserved(
  { pool, group }: AllocationTarget,
  key: string,
  sizeBytes: number,
  command: string[],
): Promise<GroupListing> {
  group.reservations.set(key, { sizeBytes, thinPool: pool.lvm.thin?.name });
  try {
    // A new LV holds no data until it is marked ready, and that change writes LVM's backup file.
    await group.change(command, { skipBackup: command[0] === 'lvcreate' });
    return await group.read();
  } catch (error) {
    const { message } = error as Error;
    if (!/insufficient (free|suitable)/i.test(message)) throw error;
    throw new StorageError('NoRoom', message, { cause: error });
  } finally {
    group.reservations.delete(key);
  }
}

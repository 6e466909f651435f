// Runs lvcreate and lvextend. They cannot select a group or an LV by UUID, so the UUIDs are checked
// in a listing before each command and in one after it.
import type { LvmPool } from '../../config.ts';
import { StorageError } from '../../error.ts';
import { LONGEST_COMMAND_MS } from '../../host/host.ts';
import type { RaidArray } from '../group/arrays.ts';
import type { Exits } from '../group/command-log.ts';
import type { LvmOptions } from '../group/command.ts';
import {
  requireNoMissingDisks,
  requireNotSuspended,
  requireVolume,
  type GroupListing,
  type OwnedVolume,
} from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { formatTags, volumeName, WIPING_FOR_TAG, type LvMeta } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { isRebuildingParity } from '../raid/rebuild.ts';
import {
  disksOf,
  isSuitable,
  needsWipedExtents,
  requireWiped,
  spaceFor,
  whileWanted,
  withSpaceFreed,
} from '../wipe/handover.ts';
import { removalOf, spaceCommand } from '../wipe/space.ts';
import { allocationSize, requireRoom, volumeLimitProblem } from './capacity.ts';
import { layoutOf, legBytes, roundUp, showBytes } from './layout.ts';
import {
  freeDisks,
  place,
  placePlainGrowth,
  placeRaidGrowth,
  placeStripes,
  type FreeDisk,
  type Placement,
} from './placement.ts';

/** LVM says these of a thin pool past `thin_pool_autoextend_threshold`, of `max_lv`, and of full metadata. */
const NO_MORE_VOLUMES = /reached threshold|Maximum number of logical volumes|maximum metadata size|for circular buffer/;

/**
 * Says where to allocate. Nothing may have been awaited since the listing arrived: space is then
 * checked and reserved before a newer listing can make this one wrong.
 */
export interface AllocationTarget {
  pool: LvmPool;
  group: VolumeGroup;
  listing: GroupListing;
  /** The new LV is a snapshot or a clone. */
  isCopy?: boolean;
  exits?: Exits;
}

/** Says what a volume is to have after a command, and from which disks. A thin volume has no placement. */
interface Allocation {
  key: string;
  sizeBytes: number;
  placement?: Placement;
  /** The new extents, if they must be wiped first. `argsOn` places the volume on the disks of its wiping space. */
  wipeFirst?: { legs: number; bytesPerLeg: number; argsOn?: (disks: FreeDisk[]) => string[] | undefined };
}

/** Runs `lvcreate` with our tags, and returns a listing taken after it. */
export async function allocate(
  target: AllocationTarget,
  meta: LvMeta,
  bytes: number,
  args: string[],
): Promise<GroupListing> {
  const { pool, group } = target;
  const listing = withSpaceFreed(target.listing, meta.key);
  const tags = formatTags(meta).flatMap((text) => ['--addtag', text]);
  requireNoMissingDisks(listing);
  const atLimit = volumeLimitProblem(listing, group.reservations);
  if (atLimit) throw new StorageError('NoRoom', atLimit);
  requireRoom(pool, listing, group.reservations, bytes);
  const layout = layoutOf(pool.lvm);
  const { legs } = layout;
  const bytesPerLeg = legBytes(layout, bytes, listing.extentBytes);
  const allocation = {
    key: meta.key,
    sizeBytes: bytes,
    ...(!pool.lvm.thin && { placement: place(listing, freeDisks(listing, group.reservations), legs, bytesPerLeg) }),
    ...(needsWipedExtents(pool, group, meta) && { wipeFirst: { legs, bytesPerLeg } }),
  };
  const command = ['lvcreate', '--yes', '--name', volumeName(meta.key), ...tags, ...args];
  try {
    const after = await runAllocation(target, allocation, command);
    group.creationFailures.clear(pool.lvm.thin?.name);
    return after;
  } catch (error) {
    throw countFailure(target, error as StorageError);
  }
}

/** Runs an `lvcreate` that takes plain extents for an LV which has no owner, and returns a listing taken after it. */
export function allocateUnowned(target: AllocationTarget, sizeBytes: number, command: string[]): Promise<GroupListing> {
  const { pool, group, listing } = target;
  requireRoom(pool, listing, group.reservations, sizeBytes);
  const placement = place(listing, freeDisks(listing, group.reservations), 1, sizeBytes);
  return runAllocation(target, { key: crypto.randomUUID(), sizeBytes, placement }, command);
}

/** Grows the store of a classic snapshot. It shows no block that it has not written, so its extents need no wipe. */
export async function extendStore(target: AllocationTarget, store: LogicalVolume, wantedBytes: number): Promise<void> {
  const { group, listing } = target;
  if (wantedBytes <= store.sizeBytes) return;
  requireAtRest(group.name, store);
  requireNoMissingDisks(listing);
  const plan = planGrowth(target, store, wantedBytes);
  const command = ['lvextend', '--size', `${plan.sizeBytes}b`, `${group.name}/${store.name}`];
  await runAllocation(target, { ...plan, key: store.uuid }, command);
}

/** Counts a failed `lvcreate` against the pool, and returns the error to report for it. */
function countFailure({ pool, group, isCopy }: AllocationTarget, error: StorageError): StorageError {
  const isLasting = NO_MORE_VOLUMES.test(error.message);
  // A copy can fail because of its source, and a large volume where a small one would fit.
  const isPoolsFault = error.reason === 'CommandFailed' && error.message.startsWith('lvcreate') && !isCopy;
  if (!isLasting && !isPoolsFault) return error;
  group.creationFailures.add(pool.lvm.thin?.name, error.message, isLasting);
  const problem = group.creationFailures.problem(pool.lvm.thin?.name);
  return problem ? new StorageError('NoRoom', problem, { cause: error }) : error;
}

function requireAtRest(groupName: string, lv: OwnedVolume['lv']): void {
  requireNotSuspended(groupName, lv);
  if (lv.hasClassicSnapshot)
    throw new StorageError('InUse', `${groupName}/${lv.name} has a snapshot. It grows once that has gone.`);
  if (lv.moving)
    throw new StorageError('InUse', `A pvmove is moving ${groupName}/${lv.name}. It grows once that has finished.`);
}

/** Grows a volume to at least this size, unless it is that large already. */
export async function extend(target: AllocationTarget, volume: OwnedVolume, wantedBytes: number): Promise<OwnedVolume> {
  const { pool, group, listing } = target;
  const { lv, meta } = volume;
  if (wantedBytes <= lv.sizeBytes) return volume;
  if (lv.thinPool !== pool.lvm.thin?.name) {
    const home = lv.thinPool ? `in thin pool ${lv.thinPool}` : 'thick';
    throw new StorageError('Unsupported', `${lv.name} is ${home}, unlike pool ${pool.name}, and cannot grow there`);
  }
  requireAtRest(group.name, lv);
  requireNoMissingDisks(listing);
  const isWiped = needsWipedExtents(pool, group, meta);
  const array = listing.arrays.find(({ name }) => name === lv.name);
  if (array && isRebuildingParity(array))
    throw new StorageError(
      'InUse',
      `A leg of ${group.name}/${lv.name} is being rebuilt. It grows once that has finished.`,
    );
  const isStriped = isWiped && !array && listing.stripedParts.includes(lv.name);
  const stripes = isStriped ? await readStripes(group, lv) : 1;
  const current = isStriped ? { ...target, listing: await group.read() } : target;
  const view = { ...current, listing: withSpaceFreed(current.listing, meta.key) };
  const { wipeFirst, ...plan } = array
    ? planRaidGrowth(view, array, wantedBytes)
    : planGrowth(view, lv, wantedBytes, isWiped ? stripes : undefined);
  const command = ['lvextend', '--size', `${plan.sizeBytes}b`, `${group.name}/${lv.name}`];
  const allocation = { ...plan, key: meta.key, ...(isWiped && { wipeFirst }) };
  const grown = requireVolume(await runAllocation(current, allocation, command), meta);
  if (grown.lv.sizeBytes < plan.sizeBytes) {
    throw new StorageError('CommandFailed', `LVM did not grow ${lv.name}`);
  }
  return grown;
}

/** Returns the stripes or mirrors of an LV's last segment, which is the one that `lvextend` continues. */
async function readStripes(group: VolumeGroup, { name }: LogicalVolume): Promise<number> {
  const report = ['--segments', '--noheadings', '--options', 'stripes', '--sort', '-seg_start'];
  return parseInt(await group.query(['lvs', ...report, `${group.name}/${name}`]));
}

/** A pool's `raid` is for new volumes, and each volume keeps the layout that it has. */
function withoutRaid(pool: LvmPool, stripes: number | undefined): LvmPool {
  return { ...pool, lvm: { ...pool.lvm, raid: undefined, stripes } };
}

type Growth = Omit<Allocation, 'key'>;

/** Without `legs`, LVM chooses among the disks, and the new extents cannot be wiped first. */
function planGrowth(target: AllocationTarget, lv: LogicalVolume, wantedBytes: number, legs?: number): Growth {
  const { pool, group, listing } = target;
  const plain = pool.lvm.raid && !lv.thinPool ? withoutRaid(pool, 1) : pool;
  const sizeBytes = allocationSize(plain, listing, wantedBytes);
  const addedBytes = sizeBytes - lv.sizeBytes;
  requireRoom(plain, listing, group.reservations, addedBytes);
  if (lv.thinPool) return { sizeBytes };
  const disks = freeDisks(listing, group.reservations);
  if (!legs) return { sizeBytes, placement: placePlainGrowth(listing, disks, lv.name, addedBytes) };
  const wipeFirst = { legs, bytesPerLeg: lv.redundant ? addedBytes : roundUp(addedBytes / legs, listing.extentBytes) };
  return { sizeBytes, wipeFirst, placement: placeStripes(listing, disks, lv.name, wipeFirst) };
}

function planRaidGrowth({ pool, group, listing }: AllocationTarget, array: RaidArray, wantedBytes: number): Growth {
  const { layout } = array;
  const { legs } = layout;
  const sizeBytes = allocationSize(withoutRaid(pool, layout.dataLegs), listing, wantedBytes);
  const bytesPerLeg =
    legBytes(layout, sizeBytes, listing.extentBytes) - legBytes(layout, array.sizeBytes, listing.extentBytes);
  requireRoom(withoutRaid(pool, 1), listing, group.reservations, bytesPerLeg * legs);
  const placeOn = (disks: FreeDisk[]) => placeRaidGrowth(array, disks, bytesPerLeg);
  const placement = placeOn(freeDisks(listing, group.reservations));
  if (placement)
    return { sizeBytes, placement, wipeFirst: { legs, bytesPerLeg, argsOn: (disks) => placeOn(disks)?.args } };
  throw new StorageError(
    'NoRoom',
    `Its ${legs} legs need ${showBytes(bytesPerLeg)} each, on their own disks or on ${legs} others`,
  );
}

/** Runs the command that makes or grows a volume. It throws `Wiping` while the new extents are not all wiped. */
async function runAllocation(target: AllocationTarget, allocation: Allocation, command: string[]) {
  const { pool, group } = target;
  const { key, placement, wipeFirst } = allocation;
  const disks = placement?.args ?? [];
  if (!wipeFirst) return runReserved(target, allocation, (options) => group.change([...command, ...disks], options));

  const { legs, bytesPerLeg, argsOn } = wipeFirst;
  const makeSpace = [...spaceCommand(group, WIPING_FOR_TAG + key, legs * bytesPerLeg, legs), ...disks];
  return whileWanted(group, key, async () => {
    const listing = spaceFor(target.listing, key)
      ? target.listing
      : await runReserved(target, allocation, (options) => group.change(makeSpace, options));
    const space = spaceFor(listing, key);
    if (!space) throw new StorageError('CommandFailed', 'LVM did not make the LV in which extents are wiped');
    const wipedDisks = disksOf(listing, space);
    const args = argsOn ? argsOn(wipedDisks) : wipedDisks.map(({ path }) => path);
    if (!args || !isSuitable(listing, space, legs * bytesPerLeg)) {
      await group.changeAndRead(removalOf(group, [space]));
      throw new StorageError('Wiping', 'Its size or its disks have changed, so other disk space is wiped for it');
    }
    await requireWiped(group, space, pool.wipe);
    const shares = new Map(wipedDisks.map(({ uuid, freeBytes }) => [uuid, freeBytes]));
    return runReserved(target, { ...allocation, placement: { shares, args } }, (options) =>
      group.changeTogether(removalOf(group, [space]), [...command, ...args], options),
    );
  });
}

/** Holds a reservation for the space until a listing shows what `change` has allocated. */
async function runReserved(
  { pool, group, listing, exits }: AllocationTarget,
  { key, sizeBytes, placement }: Allocation,
  change: (options: LvmOptions) => Promise<unknown>,
): Promise<GroupListing> {
  group.reservations.set(key, { sizeBytes, thinPool: pool.lvm.thin?.name, shares: placement?.shares });
  // LVM writes all of the checksums' space before it goes on.
  const timeoutMs = pool.lvm.raid?.integrity ? LONGEST_COMMAND_MS : undefined;
  try {
    // A new LV holds no data until it is marked ready, and that change writes LVM's backup file.
    await change({ skipBackup: !listing.owned.has(key), timeoutMs, exits });
    return await group.read(exits);
  } catch (error) {
    const { message } = error as Error;
    if (!/insufficient (free|suitable)/i.test(message)) throw error;
    throw new StorageError('NoRoom', message, { cause: error });
  } finally {
    group.reservations.delete(key);
  }
}

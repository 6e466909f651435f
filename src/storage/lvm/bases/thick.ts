// The base of a thick LV is a classic snapshot, whose table of exceptions lists what has changed since it was taken.
// spent.ts wipes its store afterwards.
import type { BaseRequest, OnRange, Versions } from '../../capabilities.ts';
import { writesTo } from '../../host/devices.ts';
import { requireNotSuspended, type GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { baseArguments, copyOfBase } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { rebuildBeforeReload } from '../raid/rebuild.ts';
import { allocateUnowned, type AllocationTarget } from '../space/allocate.ts';
import { CHUNK_BYTES, discard, originOf, snapshotArguments, splitOff } from '../temporary/classic.ts';
import { asPlain, baseStoreBytes } from '../temporary/store.ts';
import { untilClosed } from '../volume/device.ts';
import { readExceptions } from './exceptions.ts';
import { basesOf, requireBase } from './find.ts';

/** Each base costs the wipe of its store, so none is replaced while the last pass could read its changes in a moment. */
const WORTH_A_PASS_BYTES = 64 * 2 ** 20;
/** The last pass asks within seconds of the fence. */
const LAST_CHANGES_KEPT_MS = 15 * 60_000;

const usedBytes = ({ sizeBytes, dataPercent = 100, hasOverflowed }: LogicalVolume) =>
  hasOverflowed ? sizeBytes : (sizeBytes * dataPercent) / 100;

/** A classic snapshot would be in the way of a repair, or of moving data off a disk. */
const needsRepair = ({ missingDisks, physicalVolumes, pvmove }: GroupListing) =>
  missingDisks > 0 || pvmove !== undefined || physicalVolumes.some(({ retiring }) => retiring);

export async function takeThickBase(
  seen: AllocationTarget,
  lv: LogicalVolume,
  { copy, have, filled }: BaseRequest,
): Promise<string | undefined> {
  const { group } = seen;
  // A base slows the pod's writes, and the first pass gains nothing by one.
  if (!filled || !lv.active || needsRepair(seen.listing)) return undefined;
  const bases = basesOf(seen.listing, lv, copy);
  const newest = bases.at(-1);
  const usable = newest?.hasOverflowed ? undefined : newest;
  if (usable && usable.uuid !== have) return usable.uuid;
  for (const outdated of bases.slice(0, -1)) await partFrom(group, outdated, lv);
  if (usable && usedBytes(usable) < WORTH_A_PASS_BYTES) return usable.uuid;
  return (await takeNext(seen, lv, copy, newest)) ?? usable?.uuid;
}

/** Returns undefined if there is too little room. */
async function takeNext({ pool, group }: AllocationTarget, lv: LogicalVolume, copy: string, last?: LogicalVolume) {
  await rebuildBeforeReload(group, lv);
  const target = { pool: asPlain(pool), group, listing: await group.readUnlessKnown() };
  const bytes = baseStoreBytes(target, lv, last ? usedBytes(last) : 0);
  // One that has overflowed stays, which keeps each further pass from trying again with no more room.
  if (bytes <= (last?.hasOverflowed ? last.sizeBytes : 0)) return undefined;
  requireNotSuspended(group.name, lv);
  const command = ['lvcreate', '--yes', ...baseArguments(copy, target.listing.sequence)];
  const listing = await allocateUnowned(target, bytes, [...command, ...snapshotArguments(group, lv, bytes)]);
  return basesOf(listing, lv, copy).at(-1)?.uuid;
}

export async function dropThickBases(group: VolumeGroup, listing: GroupListing, copies: string[]): Promise<void> {
  for (const lv of listing.volumes) {
    const [copy, origin] = [copyOfBase(lv), originOf(listing, lv)];
    if (copy && origin && (copies.includes(copy) || needsRepair(listing))) await partFrom(group, lv, origin);
  }
}

async function partFrom(group: VolumeGroup, seen: LogicalVolume, origin: LogicalVolume): Promise<void> {
  const reread = async () => (await group.read()).volumes.find(({ uuid }) => uuid === seen.uuid) ?? seen;
  const base = seen.active ? await untilClosed(group, seen, reread) : seen;
  await ((await group.readUnlessKnown()).missingDisks > 0 ? discard : splitOff)(group, base, origin);
}

/**
 * LVM makes no LV read-only that has a classic snapshot, so a fence ends the bases. What they list is kept in memory for
 * the last pass, with the kernel's count of the LV's writes: nothing notes a write from here on, but the count shows it.
 */
export async function endBases(group: VolumeGroup, lv: LogicalVolume): Promise<void> {
  const bases = basesOf(await group.readUnlessKnown(), lv).filter(({ isClassicSnapshot }) => isClassicSnapshot);
  const writes = bases.length > 0 ? await writesTo(group.host, lv.device) : undefined;
  for (const base of bases) {
    // Without the list, the last pass compares everything.
    const chunks = await readExceptions(group, base).catch(() => undefined);
    if (chunks && writes) {
      group.lastChanges.set(base.uuid, { chunks, writes });
      setTimeout(() => group.lastChanges.delete(base.uuid), LAST_CHANGES_KEPT_MS).unref();
    }
    await partFrom(group, base, lv);
  }
}

/** The list also has what has changed since `base` was taken, which costs a pass some time and does no harm. */
export async function listThickChanges(
  { group, listing }: AllocationTarget,
  lv: LogicalVolume,
  { base, since }: Versions,
  onRange: OnRange,
): Promise<boolean> {
  if (!since) return false;
  if (since === base) return true;
  const last = basesOf(listing, lv).some(({ uuid }) => uuid === since) ? undefined : group.lastChanges.get(since);
  if (last && last.writes !== (await writesTo(group.host, lv.device))) return false;
  for (const chunk of last?.chunks ?? (await readExceptions(group, requireBase(listing, lv, since))))
    onRange(chunk * CHUNK_BYTES, CHUNK_BYTES);
  return true;
}

// The base of a thick LV is a classic snapshot, whose table of exceptions lists what has changed since it was taken.
// spent.ts wipes its store afterwards.
import type { BaseRequest, HoldOrigin, OnRange, Versions } from '../../capabilities.ts';
import { activationOf, countsOf } from '../../host/devices.ts';
import { alignedBuffer } from '../../host/aligned-buffer.ts';
import { requireNotSuspended, type GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { ACTIVATION_TAG, BASE_OF_TAG, baseArguments, copyOfBase } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { rebuildBeforeReload } from '../raid/rebuild.ts';
import { allocateUnowned, type AllocationTarget } from '../space/allocate.ts';
import { CHUNK_BYTES, snapshotArguments, splitOff } from '../temporary/classic.ts';
import { asPlain, baseStoreBytes } from '../temporary/store.ts';
import { openDevice, untilClosed } from '../volume/device.ts';
import { readExceptions } from './exceptions.ts';
import { basesOf } from './find.ts';

/** Each base costs the wipe of its store, so none is replaced while the last pass could read its changes in a moment. */
const WORTH_A_PASS_BYTES = 64 * 2 ** 20;
/** The last pass asks within seconds of the fence. */
const LAST_CHANGES_KEPT_MS = 15 * 60_000;

const usedBytes = ({ sizeBytes, dataPercent = 100, hasOverflowed }: LogicalVolume) =>
  hasOverflowed ? sizeBytes : (sizeBytes * dataPercent) / 100;

/** A classic snapshot would be in the way of a repair, or of moving data off a disk. */
const needsRepair = ({ missingDisks, physicalVolumes, pvmove }: GroupListing) =>
  missingDisks > 0 || pvmove !== undefined || physicalVolumes.some(({ retiring }) => retiring);

/**
 * A base whose own disk fails stops noting writes, and cannot say so in its store. The kernel knows that only until the
 * LV is next activated, so a base counts only in the activation in which it was taken.
 */
async function trustedAmong({ host }: VolumeGroup, lv: LogicalVolume, bases: LogicalVolume[]) {
  const activation = bases.length > 0 && ACTIVATION_TAG + (await activationOf(host, lv.device));
  return bases.filter(({ tags }) => activation && tags.includes(activation));
}

export async function takeThickBase(
  seen: AllocationTarget,
  lv: LogicalVolume,
  { copy, have, filled }: BaseRequest,
): Promise<string | undefined> {
  const { group } = seen;
  // A base slows the pod's writes, and the first pass gains nothing by one.
  if (!filled || !lv.active || needsRepair(seen.listing)) return undefined;
  const bases = basesOf(seen.listing, lv, copy);
  const newest = (await trustedAmong(group, lv, bases)).at(-1);
  const usable = newest?.hasOverflowed ? undefined : newest;
  if (usable && usable.uuid !== have) return usable.uuid;
  for (const outdated of bases.filter((base) => base !== newest)) await partFrom(group, outdated, lv);
  if (usable && usedBytes(usable) < WORTH_A_PASS_BYTES) return usable.uuid;
  return (await takeNext(seen, lv, copy, newest)) ?? usable?.uuid;
}

/** Returns undefined if there is too little room. */
async function takeNext({ pool, group }: AllocationTarget, lv: LogicalVolume, copy: string, last?: LogicalVolume) {
  await rebuildBeforeReload(group, lv);
  const activation = await activationOf(group.host, lv.device);
  const target = { pool: asPlain(pool), group, listing: await group.readUnlessKnown() };
  const bytes = baseStoreBytes(target, lv, last ? usedBytes(last) : 0);
  // One that has overflowed stays, which keeps each further pass from trying again with no more room.
  if (bytes <= (last?.hasOverflowed ? last.sizeBytes : 0)) return undefined;
  requireNotSuspended(group.name, lv);
  const tags = ['--addtag', BASE_OF_TAG + lv.uuid, '--addtag', ACTIVATION_TAG + activation];
  const command = ['lvcreate', '--yes', ...baseArguments(copy, target.listing.sequence, 'Thick'), ...tags];
  const listing = await allocateUnowned(target, bytes, [...command, ...snapshotArguments(group, lv, bytes)]);
  return basesOf(listing, lv, copy).at(-1)?.uuid;
}

export async function dropThickBases(group: VolumeGroup, listing: GroupListing, copies: string[], hold: HoldOrigin) {
  const isUnwanted = (base: LogicalVolume) => needsRepair(listing) || copies.includes(copyOfBase(base) ?? '');
  for (const { lv, meta } of listing.owned.values()) {
    if (!lv.hasClassicSnapshot || !basesOf(listing, lv).some(isUnwanted)) continue;
    await hold(meta, async () => {
      // A fence may have ended the bases, or renamed the LV, during the wait.
      const now = await group.readUnlessKnown();
      const origin = now.volumes.find(({ uuid }) => uuid === lv.uuid) ?? lv;
      for (const base of basesOf(now, origin).filter(isUnwanted)) await partFrom(group, base, origin);
    });
  }
}

async function partFrom(group: VolumeGroup, seen: LogicalVolume, origin: LogicalVolume): Promise<void> {
  const reread = async () => (await group.read()).volumes.find(({ uuid }) => uuid === seen.uuid) ?? seen;
  const base = seen.active ? await untilClosed(group, seen, reread) : seen;
  await splitOff(group, base, origin);
}

/**
 * LVM makes no LV read-only that has a classic snapshot, so a fence ends the bases. What they list is kept in memory for
 * the last pass, with the kernel's count of the LV's writes: nothing notes a write from here on, but the count shows it.
 */
export async function endBases(group: VolumeGroup, lv: LogicalVolume): Promise<void> {
  const bases = basesOf(await group.readUnlessKnown(), lv).filter(({ isClassicSnapshot }) => isClassicSnapshot);
  const trusted = await trustedAmong(group, lv, bases);
  const writes = trusted.length > 0 ? await countWrites(group, lv) : undefined;
  for (const base of bases) {
    // Without the list, the last pass compares everything.
    const chunks = writes && trusted.includes(base) && (await readExceptions(group, base).catch(() => undefined));
    if (chunks) {
      group.lastChanges.set(base.uuid, { chunks, writes });
      setTimeout(() => group.lastChanges.delete(base.uuid), LAST_CHANGES_KEPT_MS).unref();
    }
    await partFrom(group, base, lv);
  }
}

/** The kernel counts nothing if `queue/iostats` is off, except that older kernels count anyway. One read shows which. */
async function countWrites(group: VolumeGroup, lv: LogicalVolume): Promise<string | undefined> {
  const before = await countsOf(group.host, lv.device);
  await using device = (await openDevice(group, lv, 'read')).handle;
  await device.read(alignedBuffer(CHUNK_BYTES), { position: 0 });
  const { reads, writes } = await countsOf(group.host, lv.device);
  return reads === before.reads ? undefined : writes;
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
  const [attached] = await trustedAmong(
    group,
    lv,
    basesOf(listing, lv).filter(({ uuid }) => uuid === since),
  );
  const chunks = attached ? await readExceptions(group, attached) : await lastChangesOf(group, lv, since);
  for (const chunk of chunks ?? []) onRange(chunk * CHUNK_BYTES, CHUNK_BYTES);
  return chunks !== undefined;
}

async function lastChangesOf({ host, lastChanges }: VolumeGroup, lv: LogicalVolume, base: string) {
  const last = lastChanges.get(base);
  return last && last.writes === (await countsOf(host, lv.device)).writes ? last.chunks : undefined;
}

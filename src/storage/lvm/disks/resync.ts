// Brings RAID legs back into step with their arrays. Nothing is ever repaired onto another disk here.
import { LONGEST_COMMAND_MS } from '../../host/host.ts';
import { isSyncing, type RaidArray, type Segment } from '../group/arrays.ts';
import { mappedName } from '../group/naming.ts';
import type { GroupListing } from '../group/ownership.ts';
import { INTEGRITY_TAG } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { mayRebuild, rebuildLostLegs } from '../raid/rebuild.ts';
import { isWaiting } from '../raid/standing.ts';

/** A leg that fails again with its disk in place has a bad disk, and each try stalls the volume's writes for a moment. */
const OFFER_EVERY_MS = 10 * 60_000;

/**
 * RAID notices that a disk has gone only at its next write. Until then the other legs do not know that they are the
 * newest, and could not prove it after a reboot. A check reads all legs, and ends when it fails the one that is gone.
 */
export async function failMissingLegs(group: VolumeGroup, arrays: RaidArray[]): Promise<void> {
  const { probed } = group.upkeep;
  for (const array of arrays) {
    const { uuid, name, active, partial, standing } = array;
    if (!partial) probed.delete(uuid);
    if (!active || !partial || isWaiting(array) || probed.has(uuid) || array.action !== 'idle') continue;
    const legs = standing?.legs ?? [];
    const isNoted = (at: number) => legs.some((leg) => !leg.isMissing && leg.superblock?.failedLegs.includes(at));
    if (legs.every(({ isMissing }, at) => !isMissing || isNoted(at))) continue;
    await group.host.run(['dmsetup', 'message', mappedName(group, name) + array.layer, '0', 'check']);
    probed.add(uuid);
  }
}

export function hasFailedLeg(group: VolumeGroup, array: RaidArray): boolean {
  return !array.partial && (array.failed || group.upkeep.deadLegs.has(array.uuid));
}

/** Offers RAID the legs that it has thrown out, unless their disks are on their way out of the group. */
export async function reviveLegs(
  group: VolumeGroup,
  { physicalVolumes }: GroupListing,
  arrays: RaidArray[],
): Promise<void> {
  const { offeredAt, deadLegs } = group.upkeep;
  for (const { uuid, partial } of arrays) if (partial) offeredAt.delete(uuid);
  const isDue = ({ uuid }: RaidArray) =>
    deadLegs.has(uuid) || performance.now() - (offeredAt.get(uuid) ?? -Infinity) > OFFER_EVERY_MS;
  const isRetiring = ({ disk }: Segment) => physicalVolumes.some(({ uuid, retiring }) => retiring && uuid === disk);
  const due = arrays.filter(
    (array) =>
      hasFailedLeg(group, array) &&
      isDue(array) &&
      mayRebuild(arrays, array.top) &&
      !array.failedLegs.flat().some(isRetiring),
  );
  for (const [top, parts] of Map.groupBy(due, (array) => array.top)) {
    // A volume with no good leg left is stale, and is mended as that.
    if (group.latest?.volumes.some((lv) => (lv.thinPool ?? lv.name) === top && group.stale.has(lv.uuid))) continue;
    for (const { uuid } of parts) offeredAt.set(uuid, performance.now());
    await rebuildLostLegs(group, top);
  }
}

export function lacksIntegrity({ tags, layout }: RaidArray): boolean {
  return tags.includes(INTEGRITY_TAG) && !layout.integrity;
}

/** Gives a volume that is whole again the checksums that it had to give up. */
export async function restoreIntegrity(group: VolumeGroup, listing: GroupListing, arrays: RaidArray[]): Promise<void> {
  if (listing.missingDisks > 0 || listing.pvmove) return;
  const ready = new Set(
    listing.owned.values().flatMap(({ lv, meta }) => (meta.state === 'ready' && !lv.readOnly ? [lv.uuid] : [])),
  );
  for (const array of arrays.filter(lacksIntegrity)) {
    if (!ready.has(array.uuid) || !array.active || isSyncing(array) || hasFailedLeg(group, array)) continue;
    await group.changeAndRead(['lvconvert', '--yes', '--raidintegrity', 'y', `${group.name}/${array.name}`], {
      timeoutMs: LONGEST_COMMAND_MS,
    });
  }
}

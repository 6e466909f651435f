import type { MaintenanceOutcome } from '../../capabilities.ts';
import type { LvmPool } from '../../config.ts';
import { withFullStop } from '../../error.ts';
import { spentStores, wipeSpentStores } from '../bases/spent.ts';
import { arraysUnder, isSyncing, type RaidArray } from '../group/arrays.ts';
import type { GroupListing } from '../group/ownership.ts';
import { isSnapshot } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { keepFromHost, takeBackDisks } from '../raid/start.ts';
import { thinGrowth } from '../thin/growth.ts';
import { growThinPool } from '../thin/pool.ts';
import { activate } from '../volume/changes.ts';
import { mustStayInactive } from '../volume/fence.ts';
import { useGrownDisks } from './join.ts';
import { failMissingLegs, restoreIntegrity, reviveLegs } from './resync.ts';
import { nextRetirementStep, noteDisksRetiredInUse, pinRetiredPaths, retireStep } from './retire.ts';
import { scrubStep } from './scrub.ts';
import { diskToWipe, wipeVacatedStep } from './vacated.ts';

/** Returns the arrays under the pool's volumes. Foreign ones are never touched. */
export function arraysOf({ name, lvm }: LvmPool, listing: GroupListing): RaidArray[] {
  if (listing.arrays.length === 0) return [];
  const tops = new Set(listing.owned.values().flatMap(({ lv, meta }) => (meta.poolName === name ? [lv.name] : [])));
  return listing.arrays.filter(({ top }) => tops.has(top) || top === lvm.thin?.name);
}

/** Takes the next step of each kind of care. One that fails holds up no other. With nothing to do, it runs no command. */
export function maintain(pool: LvmPool, group: VolumeGroup): Promise<MaintenanceOutcome> {
  const { scrubEveryMs } = pool.lvm.raid ?? {};
  const steps: ((listing: GroupListing) => Promise<unknown> | false)[] = [
    (listing) => keepFromHost(group, listing, arraysOf(pool, listing)),
    () => group.building(async () => group.latest && takeBackDisks(group, group.latest)),
    (listing) => failMissingLegs(group, arraysOf(pool, listing)),
    (listing) => noteDisksRetiredInUse(group, listing),
    (listing) => activateRaid(pool, group, listing),
    (listing) => pinRetiredPaths(group, listing),
    (listing) => reviveLegs(group, listing, arraysOf(pool, listing)),
    (listing) => useGrownDisks(pool, group, listing),
    (listing) => thinGrowth(pool, listing, group.reservations)?.command !== undefined && growThinPool(pool, group),
    (listing) => wipeSpentStores(group, spentStores(listing)),
    (listing) => wipeVacatedStep(group, listing),
    // A repair would copy from legs that are out of date.
    (listing) => isRetiring(group, listing) && !listing.arrays.some(isOutrun) && retireStep(pool, group),
    (listing) => restoreIntegrity(group, listing, arraysOf(pool, listing)),
    (listing) => scrubEveryMs !== undefined && scrubStep(group, listing, arraysOf(pool, listing), scrubEveryMs),
  ];
  return group.upkeep.turns(async () => {
    const before = group.latest;
    const problems: string[] = [];
    for (const step of steps) {
      const listing = group.latest;
      if (!listing || listing.heldBy || listing.uuid !== before?.uuid) break;
      try {
        await step(listing);
      } catch (error) {
        problems.push(withFullStop((error as Error).message));
      }
    }
    const after = group.latest;
    const isUnderWay =
      after !== undefined && (isRetiring(group, after) || isWiping(after) || arraysOf(pool, after).some(isSyncing));
    // Once a missing disk has left, a thin pool can be built again.
    const hasOtherDisks = before?.missingDisks !== after?.missingDisks;
    return {
      changed: after !== before,
      busy: problems.length === 0 && (isUnderWay || hasOtherDisks),
      problems,
    };
  });
}

/** A leg is rebuilt only while its LV is active, also one that no volume asks for, such as deleted data that is kept. */
async function activateRaid(pool: LvmPool, group: VolumeGroup, listing: GroupListing): Promise<void> {
  for (const volume of listing.owned.values()) {
    const { lv, meta } = volume;
    const isLeftToAgent = lv.health === 'p' || (!lv.active && arraysUnder(listing, lv).length > 0);
    const isServable =
      isLeftToAgent && !lv.missingData && !lv.whyWaiting && !isSnapshot(meta) && !mustStayInactive(volume);
    if (meta.poolName === pool.name && meta.state === 'ready' && isServable) await activate(group, volume);
  }
}

function isWiping(listing: GroupListing): boolean {
  return diskToWipe(listing) !== undefined || spentStores(listing).length > 0;
}

function isOutrun({ standing }: RaidArray): boolean {
  return standing?.verdict.kind === 'Outrun';
}

function isRetiring(group: VolumeGroup, listing: GroupListing): boolean {
  const step = nextRetirementStep(group, listing);
  return step !== undefined && !('obstacle' in step);
}

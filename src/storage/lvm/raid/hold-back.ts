// The host activates a group as soon as its disks are all there, and the kernel then overwrites the legs that it takes to be
// older. That is wrong for a leg with writes of its own, or with a journal yet to be replayed. So before either can come
// about, the volumes get LVM's activation skip, which leaves them to the agent until they are whole.
import { arraysUnder } from '../arrays.ts';
import { selecting } from '../naming.ts';
import type { GroupListing } from '../ownership.ts';
import type { LogicalVolume } from '../report.ts';
import { isSnapshot } from '../tags.ts';
import type { VolumeGroup } from '../volume-group.ts';
import { divergedLegs } from './judge-legs.ts';
import { HELD_BACK_TAG } from './tags.ts';

export async function holdBack(group: VolumeGroup, listing: GroupListing): Promise<void> {
  const lacksLeg = (lv: LogicalVolume) =>
    arraysUnder(listing, lv).some(({ partial, standing }) => partial || standing?.verdict.kind === 'Accepted');
  const lvs = activatedAtBoot(listing).filter((lv) => lacksLeg(lv) && !lv.tags.includes(HELD_BACK_TAG));
  await change(group, lvs, ['--setactivationskip', 'y', '--addtag', HELD_BACK_TAG]);
}

/** Releases the LVs that are whole again. A move's fence uses the skip too: it is left to that, and set again afterwards. */
export async function followHeldBack(group: VolumeGroup, listing: GroupListing): Promise<void> {
  const fenced = new Set(listing.owned.values().flatMap(({ lv, record }) => (record.fence ? [lv] : [])));
  const held = activatedAtBoot(listing).filter((lv) => lv.tags.includes(HELD_BACK_TAG) && !fenced.has(lv));
  const isWhole = (lv: LogicalVolume) =>
    listing.missingDisks === 0 &&
    arraysUnder(listing, lv).every(
      ({ standing: { legs } = { legs: [] } }) => divergedLegs(legs).length === 0 && legs.every((leg) => leg.superblock),
    );
  await change(group, held.filter(isWhole), ['--setactivationskip', 'n', '--deltag', HELD_BACK_TAG]);
  const exposed = held.filter((lv) => !isWhole(lv) && lv.attributes[9] !== 'k');
  await change(group, exposed, ['--setactivationskip', 'y']);
}

/** Returns our volumes and their thin pools. Snapshots, and what is being destroyed, have a skip of their own. */
function activatedAtBoot({ owned, volumes }: GroupListing): LogicalVolume[] {
  const ours = [...owned.values()];
  const thinPools = new Set(ours.map(({ lv }) => lv.thinPool));
  return [
    ...volumes.filter((lv) => lv.isThinPool && (thinPools.has(lv.name) || lv.tags.includes(HELD_BACK_TAG))),
    ...ours.flatMap(({ lv, record }) => (isSnapshot(record) || record.state === 'destroying' ? [] : [lv])),
  ];
}

async function change(group: VolumeGroup, lvs: LogicalVolume[], args: string[]): Promise<void> {
  if (lvs.length > 0) await group.changeAndRead(['lvchange', ...args, ...selecting(group, lvs)]);
}

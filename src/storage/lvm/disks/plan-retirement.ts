// Decides the next step in taking the retired disks out of a group. It goes by the listing alone, so after a crash it
// simply goes on from what is there.
import { isSyncing, type RaidArray, type Segment, topOf, unitOf } from '../group/arrays.ts';
import { someOf } from '../group/naming.ts';
import { type GroupListing, hasGivenUpMissingDisks } from '../group/ownership.ts';
import type { LogicalVolume, PhysicalVolume } from '../group/report.ts';
import { CLAIM_TAG, copyOfBase, type LvMeta, VACATED_TAG, valuesOf } from '../group/tags.ts';
import { showBytes, sum } from '../space/layout.ts';
import { type FreeDisk, spread, stripedFreeBytes, without } from '../space/placement.ts';
import { findSpace, isWipingSpace } from '../wipe/space.ts';

export type RetirementStep =
  /** An LVM command. `vacates` has the UUIDs of the disks of the RAID legs that it replaces as a whole. */
  | { command: string[]; vacates?: string[] }
  /** A disk that is plugged in and empty. It is wiped, and then leaves the group. */
  | { remove: PhysicalVolume }
  /** A lost thin pool that has no volume. */
  | { discard: LogicalVolume }
  /** Data is being moved, synchronised or wiped. */
  | { isMoving: true }
  | { obstacle: string };

/** A thin pool cannot grow while it is being moved, and its writers wait only for a minute. So it moves in pieces. */
const THIN_PIECE_BYTES = 2 * 2 ** 30;

const bytesOf = (segments: Segment[]) => sum(segments.map(({ bytes }) => bytes));
const isSpare = (name: string) => name.endsWith('_pmspare');

/** `disks` may take extents, `thinPools` are not foreign, and the thin LVs in `givenUp` only wait for the rest of their pool. */
export function planRetirement(
  listing: GroupListing,
  disks: FreeDisk[],
  { thinPools, givenUp }: { thinPools: string[]; givenUp: ReadonlySet<string> },
): RetirementStep | undefined {
  const retiring = listing.physicalVolumes.filter((disk) => disk.retiring);
  if (retiring.length === 0) return undefined;
  if (listing.missingDisks > 0 && !hasGivenUpMissingDisks(listing))
    return { obstacle: 'It waits until every missing disk is back, or is retired too.' };
  if (listing.pvmove) return listing.missingDisks > 0 ? { command: ['pvmove', '--abort'] } : { isMoving: true };
  const leaving = listing.missingDisks > 0 ? retiring.filter(({ missing }) => missing) : retiring;
  const segments = listing.segments.filter(({ disk, part }) =>
    leaving.some(
      ({ uuid, missing }) => uuid === disk && (missing || part !== findSpace(listing, VACATED_TAG + uuid)?.name),
    ),
  );
  // A base or any other wiping space on such a disk is about to be removed, and is not worth moving.
  const spaces = listing.volumes.filter((lv) => isWipingSpace(lv) || copyOfBase(lv));
  if (segments.some(({ part }) => spaces.some(({ name }) => name === part))) return { isMoving: true };
  const ours = new Set([...thinPools, ...listing.owned.values().map(({ lv }) => lv.name)]);
  const tops = [...new Set(segments.map(({ part }) => topOf(part)))];
  const foreign = tops.filter((name) => !ours.has(name) && !isSpare(name));
  if (foreign.length > 0)
    return {
      obstacle: `It holds LVs that the operator never touches: ${someOf(foreign)}. Move, repair or remove them yourself.`,
    };
  if (listing.missingDisks > 0) return planForMissing(listing, disks, segments, givenUp);

  if (disks.length === 0) return { obstacle: 'The group would have no disk left. Add one first.' };
  const empty = leaving.find(({ uuid }) => !segments.some(({ disk }) => disk === uuid));
  // A wipe takes hours and fails on a bad disk, so data on other retired disks gets to safety first.
  const move = planMoves(listing, disks, segments);
  return !empty || 'command' in move ? move : { remove: empty };
}

function planForMissing(
  listing: GroupListing,
  disks: FreeDisk[],
  segments: Segment[],
  givenUp: ReadonlySet<string>,
): RetirementStep {
  if (segments.length === 0) return { command: ['vgreduce', '--removemissing', listing.name] };
  const spare = segments.find(({ part }) => isSpare(part));
  if (spare) return { command: ['lvremove', '--yes', `${listing.name}/${spare.part}`] };
  const lost = listing.volumes.filter(({ missingData }) => missingData);
  const repairable = segments.filter(({ part }) => !lost.some(({ name }) => name === topOf(part)));
  const repair = repairable.length > 0 ? planMoves(listing, disks, repairable) : undefined;
  if (repair && 'command' in repair) return repair;

  const owners = new Map(listing.owned.values().map(({ lv, meta }) => [lv, meta]));
  const isGivenUp = (lv: LogicalVolume) =>
    (lv.thinPool ? givenUp.has(lv.uuid) : owners.get(lv)?.state === 'destroying') || copyOfBase(lv) !== undefined;
  const discard = lost.find(
    ({ name, isThinPool }) => isThinPool && listing.volumes.every((lv) => lv.thinPool !== name || copyOfBase(lv)),
  );
  if (discard) return { discard };
  const kept = lost.filter((lv) => !lv.isThinPool && !isGivenUp(lv)).map((lv) => describeOwnerOf(lv, owners.get(lv)));
  if (kept.length === 0) return repair ?? { isMoving: true };
  const advice = 'Nothing is removed until you have deleted them, and purged any record that they leave.';
  return { obstacle: `It had data of ${someOf(kept)}. ${advice}` };
}

function describeOwnerOf(lv: LogicalVolume, meta: LvMeta | undefined): string {
  if (!meta) return `the foreign LV ${lv.name}`;
  const [claim] = valuesOf(lv.tags, CLAIM_TAG);
  const { name, namespace, kind } = meta.owner;
  if (kind === 'LocalReplica') return `${kind} ${name}`;
  return namespace ? `snapshot ${namespace}/${name}` : claim ? `claim ${claim}` : `volume ${name}`;
}

/** Finds room for everything before anything moves, and returns the first move that can start. */
function planMoves(listing: GroupListing, free: FreeDisk[], segments: Segment[]): RetirementStep {
  const units = [...Map.groupBy(segments, ({ part }) => unitOf(part))];
  // Large ones have the fewest places to go.
  units.sort(([, first], [, second]) => bytesOf(second) - bytesOf(first));
  const steps: RetirementStep[] = [];
  let disks = free;
  for (const [name, leaving] of units) {
    const { shares, candidates, next, targets } = findRoom(listing, disks, name, leaving);
    if (!next || sum([...shares.values()]) < bytesOf(leaving)) {
      const figures = `It holds ${showBytes(bytesOf(segments))}, and the other disks have ${showBytes(stripedFreeBytes(free, 1))} free.`;
      const here = `${name} needs ${showBytes(bytesOf(leaving))}, and the disks that it may use would have ${showBytes(stripedFreeBytes(candidates, 1))}.`;
      return {
        obstacle: `The rest of the group cannot hold its data. ${figures} ${here} Add a disk, or delete volumes.`,
      };
    }
    const chosen = disks.filter(({ uuid }) => targets.includes(uuid));
    steps.push(moveOf(listing, name, next, chosen));
    disks = without(disks, shares);
  }
  return steps.find((step) => 'command' in step) ?? steps[0] ?? { isMoving: true };
}

/** A leg or a stripe may not go where another of the same LV is. Otherwise an LV goes where the rest of it is. */
function findRoom(listing: GroupListing, disks: FreeDisk[], name: string, leaving: Segment[]) {
  const all = listing.segments.filter(({ part }) => unitOf(part) === name);
  const array = listing.arrays.find((other) => other.name === name);
  const isStriped = listing.stripedParts.includes(name);
  const legs = array?.legs ?? (isStriped ? [...Map.groupBy(all, ({ disk }) => disk).values()] : [all]);
  const shares = new Map<string, number>();
  let candidates = disks;
  let firstTargets: string[] | undefined;
  const hasFailed = (leg: Segment[]) => Number(array?.failedLegs.includes(leg) ?? false);
  const affected = legs
    .filter((leg) => leg.some((segment) => leaving.includes(segment)))
    .sort((first, second) => hasFailed(second) - hasFailed(first));
  for (const leg of affected) {
    const isElsewhere = ({ uuid }: FreeDisk) =>
      shares.has(uuid) || all.some((other) => other.disk === uuid && !leg.includes(other));
    // A leg that is rebuilt is made anew as a whole.
    const bytes = bytesOf(listing.missingDisks > 0 ? leg : leg.filter((segment) => leaving.includes(segment)));
    candidates = disks.filter((disk) => !isElsewhere(disk));
    const own = candidates.filter(({ uuid, freeBytes }) => freeBytes >= bytes && leg.some(({ disk }) => disk === uuid));
    for (const [uuid, share] of spread(own.length > 0 ? own : candidates, 1, bytes)) shares.set(uuid, share);
    firstTargets ??= [...shares.keys()];
  }
  // A repair makes all lost legs at once, and anything else moves the first alone.
  const targets = listing.missingDisks > 0 ? [...shares.keys()] : (firstTargets ?? []);
  return { shares, candidates, targets, next: leaving.find((segment) => affected[0]?.includes(segment)) };
}

function moveOf(listing: GroupListing, name: string, segment: Segment, targets: FreeDisk[]): RetirementStep {
  const array = listing.arrays.find((other) => other.name === name);
  const [lv, paths] = [`${listing.name}/${name}`, targets.map(({ path }) => path)];
  const source = listing.physicalVolumes.find(({ uuid }) => uuid === segment.disk)?.path ?? '';
  if (array) {
    if (!array.active) return { obstacle: whyInactive(listing, array) };
    const vacates = disksOfReplacedLegs(listing, array, segment);
    if (listing.missingDisks > 0) return { command: ['lvconvert', '--yes', '--repair', lv, ...paths], vacates };
    if (isSyncing(array)) return { isMoving: true };
    const isFailedLeg = array.failedLegs.some((leg) => leg.includes(segment));
    if (array.failed && !isFailedLeg)
      return { obstacle: `Another leg of ${name} has failed. Retire that one's disk too.` };
    // LVM cannot pvmove an LV with integrity, and a failed leg has nothing worth copying.
    if (array.layout.integrity || isFailedLeg)
      return { command: ['lvconvert', '--yes', '--replace', source, lv, ...paths], vacates };
  }
  if (listing.missingDisks > 0) return { obstacle: `${name} is no RAID LV. Repair it with lvconvert --repair.` };
  const isLargeThinPart = topOf(name) !== name && segment.bytes > THIN_PIECE_BYTES;
  const piece = isLargeThinPart ? `:${segment.firstExtent}+${Math.ceil(THIN_PIECE_BYTES / listing.extentBytes)}` : '';
  return { command: ['pvmove', '--background', '--interval', '1', '--name', lv, source + piece, ...paths] };
}

function whyInactive({ owned }: GroupListing, { name }: RaidArray): string {
  const meta = owned.values().find(({ lv }) => lv.name === name)?.meta;
  if (meta?.state === 'destroying')
    return `It has a leg of ${name}, which is being wiped. It waits until that deletion has ended.`;
  return meta?.moved
    ? `It has a leg of ${name}, which a move has left behind. It waits until that LeakedVolume is purged or recovered.`
    : `${name} must be active for its RAID leg to be moved.`;
}

/** LVM replaces a leg as a whole, also its parts on other disks, and a repair replaces every leg that is not sound. */
function disksOfReplacedLegs({ physicalVolumes }: GroupListing, array: RaidArray, segment: Segment): string[] {
  const isMissing = ({ disk }: Segment) => physicalVolumes.some(({ uuid, missing }) => uuid === disk && missing);
  const replaced = array.legs.filter(
    (leg) => leg.includes(segment) || leg.some(isMissing) || array.failedLegs.includes(leg),
  );
  return [...new Set(replaced.flat().map(({ disk }) => disk))];
}

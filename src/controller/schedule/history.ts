// What a schedule has taken so far, and how it names what it takes.
import { derivedName } from '../../api/identity.ts';
import { KEEP_RULES, type LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { scheduleNameOf, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { isDeleting } from '../../api/owner.ts';
import { timeOfRequest } from '../../api/snapshot-request.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { expiredAmong, type Instant } from '../../binding/expiry.ts';
import { zoneOf } from './times.ts';

export interface TakenInstant extends Instant {
  snapshots: LocalSnapshot[];
  /** A user has taken one of its snapshots out of the schedule's hands, which keeps them all. */
  isKeptForGood: boolean;
}

const MAX_NAME = 253;

/** Returns the name of the snapshot that the latest run takes of a claim. A group is named after its first claim. */
export function nameInRun({ metadata, status }: LocalSnapshotSchedule, claimName: string): string {
  const stamp = status?.run?.time.replace(/\D/g, '') ?? '';
  const name = `${metadata.name}-${stamp}-${claimName}`;
  return name.length <= MAX_NAME ? name : `${metadata.name}-${stamp}-${derivedName(claimName, claimName)}`;
}

/** Returns all that decides how soon a snapshot expires. Taking them more often does that as much as keeping fewer. */
export function describeTerms({ spec }: LocalSnapshotSchedule): string {
  const counts = KEEP_RULES.flatMap((rule) => (spec.keep?.[rule] ? `${rule}=${spec.keep[rule]}` : []));
  return `${counts.join(',')} of ${spec.schedule.trim()} in ${zoneOf(spec)}`;
}

/** Returns the schedule's instants of which every snapshot is Ready. `snapshots` must be all those of its namespace. */
export function goodInstants({ metadata }: LocalSnapshotSchedule, snapshots: LocalSnapshot[]): TakenInstant[] {
  const isOwn = (snapshot: LocalSnapshot) => scheduleNameOf(snapshot) === metadata.name;
  const present = snapshots.filter((snapshot) => !isDeleting(snapshot));
  const groups = Map.groupBy(present, (snapshot) => snapshot.spec.group?.name ?? snapshot);
  return [...groups.values()]
    .filter((group) => group.some(isOwn) && group.every(({ status }) => status?.phase === 'Ready' && status.schedule))
    .map((group) => ({
      snapshots: group,
      run: Math.max(...group.map(({ status }) => status?.schedule?.run ?? 0)),
      time: Math.min(...group.map((snapshot) => Date.parse(timeOfRequest(snapshot)))),
      claimUIDs: group.flatMap(({ status }) => status?.request?.claimUID ?? []),
      isKeptForGood: group.some((snapshot) => !isOwn(snapshot) || snapshot.spec.deletionPolicy !== 'Delete'),
    }));
}

/** Returns those of the schedule's instants that have expired, or would once `coming` is Ready. */
export function expiredInstants(schedule: LocalSnapshotSchedule, good: TakenInstant[], coming?: TakenInstant) {
  const counted = [...good.filter(({ isKeptForGood }) => !isKeptForGood), ...(coming ? [coming] : [])];
  return schedule.spec.keep ? expiredAmong(counted, schedule.spec.keep, zoneOf(schedule.spec)) : [];
}

/** Whether one more snapshot of these claims would let an older one of theirs expire. Such a run may pass a limit. */
export function willExpireOne(
  { client, view }: Context,
  schedule: LocalSnapshotSchedule,
  claimUIDs: string[],
): boolean {
  const good = goodInstants(schedule, view.snapshotsOfTenant(schedule.metadata.namespace ?? ''));
  const coming = { run: Infinity, time: client.now(), claimUIDs, snapshots: [], isKeptForGood: false };
  const before = new Set(expiredInstants(schedule, good));
  return expiredInstants(schedule, good, coming).some((instant) => !before.has(instant));
}

/** Returns the schedule whose label the snapshot bears. */
export function scheduleOf({ view }: Context, snapshot: LocalSnapshot): LocalSnapshotSchedule | undefined {
  const name = scheduleNameOf(snapshot);
  return name ? view.schedules.get(keyOf({ ...snapshot.metadata, name })) : undefined;
}

/** Returns a function that names the claims of the latest instant that a claim was in. */
export function lastCutAmong(history: TakenInstant[]): (served: { claim: Claim }) => string[] {
  const newestFirst = history.toSorted((first, second) => second.run - first.run);
  return ({ claim }) =>
    newestFirst
      .find(({ claimUIDs }) => claimUIDs.includes(claim.metadata.uid))
      ?.snapshots.map(({ spec }) => spec.claimName) ?? [];
}

// Sees to a schedule's snapshots. If a run is due, it notes in the status which claims that run is for. take.ts creates
// their snapshots, and the snapshot reconciler and the agents go on from there.
import { findCondition, timestampOf } from '../../api/conditions.ts';
import { poolRefusal } from '../../api/local-pool.ts';
import { localSnapshotSchedules, type LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { isDeleting } from '../../api/owner.ts';
import { failedFilesystem } from '../../binding/write-fault.ts';
import { keyOf } from '../../kube/types.ts';
import { selectClaims, type Selection, type Served } from './claims.ts';
import type { ScheduleContext, Service } from './context.ts';
import { describeService } from './describe.ts';
import { goodInstants, nameInRun, type TakenInstant } from './history.ts';
import { isBeingTaken, takeWaiting } from './take.ts';
import { dueTime, liesAhead, RETRY_MS, type Timetable } from './times.ts';

export async function serveSnapshots(
  context: ScheduleContext,
  cached: LocalSnapshotSchedule,
  timetable: Timetable,
): Promise<Service> {
  const { client, view, uncoveredSince } = context;
  const { namespace = '' } = cached.metadata;
  const selection = selectClaims(context, namespace, cached.spec.selector, ({ spec: { volumeMode } }, pool) =>
    poolRefusal(pool, { volumeMode, source: {} }),
  );
  const history = goodInstants(cached, view.snapshotsOfTenant(namespace));
  const past = history.filter(({ time }) => !liesAhead(time, client.now()));
  const { lastSuccess, coveredUntil, owedSince } = coverage(cached, selection, past);
  uncoveredSince.set(keyOf(cached.metadata), dueTime(timetable, coveredUntil, client.now()));
  const due = claimsDue(context, cached, timetable, owedSince);
  const started = due ? await startRun(context, cached, due) : cached;
  const { schedule, obstacles } = await takeWaiting(context, started, selection.served, history);
  const isLate = (name: string) => timetable(owedSince.get(name) ?? 0) + RETRY_MS <= client.now();
  const failures = selection.served.flatMap((each) => {
    const cause = obstacles.has(each.name) ? undefined : troubleOf(context, schedule, each, isLate(each.name));
    return cause === undefined ? [] : [[each.name, cause] as const];
  });
  return {
    ...{ schedule, lastSuccess, nextTime: nextTimeOf(context, schedule, timetable) },
    ready: describeService(selection, new Map([...obstacles, ...failures]), 'snapshots'),
    isWaiting: (schedule.status?.run?.waiting.length ?? 0) > obstacles.size,
  };
}

function nextTimeOf({ client }: ScheduleContext, { metadata, status }: LocalSnapshotSchedule, timetable: Timetable) {
  return dueTime(timetable, Date.parse(status?.run?.time ?? metadata.creationTimestamp), client.now());
}

/**
 * Returns the claims for a new run, if one is due. That is all of them at a scheduled time. Between two such times it is
 * those whose snapshot has failed or gone, so that a nightly schedule does not leave them without one for a day.
 */
function claimsDue(
  context: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  timetable: Timetable,
  owedSince: Map<string, number>,
): string[] | undefined {
  const [now, { run }] = [context.client.now(), schedule.status ?? {}];
  if (nextTimeOf(context, schedule, timetable) <= now) return [...owedSince.keys()];
  if (!run || now - Date.parse(run.time) < RETRY_MS) return undefined;
  const lacking = [...owedSince].filter(([, since]) => timetable(since) <= now).map(([name]) => name);
  return lacking.every((name) => run.waiting.includes(name)) ? undefined : lacking;
}

/** The write fails unless the cached schedule is current, so no time gets two runs. */
function startRun({ client, view }: ScheduleContext, schedule: LocalSnapshotSchedule, waiting: string[]) {
  // An earlier schedule of this name may have left snapshots, and this one's must count as later.
  const earlier = view
    .snapshotsOfTenant(schedule.metadata.namespace ?? '')
    .map(({ status }) => status?.schedule?.run ?? 0);
  const number = earlier.reduce((most, run) => Math.max(most, run), schedule.status?.run?.number ?? 0) + 1;
  const run = { number, time: timestampOf(client.now()), waiting };
  return client.patchStatus(localSnapshotSchedules, schedule, { run });
}

/** Says up to when every claim has a good snapshot. One that has none yet is owed it from when it or the schedule came. */
function coverage({ metadata }: LocalSnapshotSchedule, { served }: Selection, history: TakenInstant[]) {
  const oldestFirst = history.toSorted((first, second) => first.run - second.run);
  const latest = new Map(oldestFirst.flatMap(({ claimUIDs, time }) => claimUIDs.map((uid) => [uid, time] as const)));
  const since = Date.parse(metadata.creationTimestamp);
  const times = served.map(({ claim }) => latest.get(claim.metadata.uid));
  const owed = served.map(
    ({ claim }, index) => times[index] ?? Math.max(since, Date.parse(claim.metadata.creationTimestamp)),
  );
  const isComplete = served.length > 0 && !times.includes(undefined);
  // A schedule that serves no claim protects nothing, however good its old snapshots are.
  const coveredUntil = served.length > 0 ? Math.min(...owed) : Math.max(since, ...latest.values());
  const owedSince = new Map(served.map(({ name }, index) => [name, owed[index] ?? since]));
  return { owedSince, coveredUntil, lastSuccess: isComplete ? coveredUntil : undefined };
}

/** Says what is wrong with the claim's snapshot of the latest run, if anything. */
function troubleOf(
  { view }: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  { name, volume }: Served,
  isLate: boolean,
) {
  const snapshot = view.snapshots.get(keyOf({ ...schedule.metadata, name: nameInRun(schedule, name) }));
  if (!snapshot || snapshot.spec.volumeID || isDeleting(snapshot)) return undefined;
  // A filesystem that has failed cannot be frozen, and LVM's account of that does not say why.
  const cause = (failedFilesystem(volume) ?? findCondition(snapshot, 'Ready'))?.message ?? '';
  if (!isBeingTaken(snapshot)) return cause;
  return isLate ? `Its snapshot is overdue, and still being taken. ${cause}` : undefined;
}

// Takes a LocalSnapshotSchedule through one pass:
// 1. If a run is due, it notes in the status which claims that run is for.
// 2. take.ts creates their snapshots, and the snapshot reconciler and the agents go on from there.
// 3. expire.ts deletes what `keep` no longer covers.
import {
  fails,
  filesystemFault,
  findCondition,
  holds,
  timestampOf,
  withFindings,
  type Finding,
} from '../../api/conditions.ts';
import {
  localSnapshotSchedules,
  MAX_SCHEDULED_CLAIMS,
  type LocalSnapshotSchedule,
} from '../../api/local-snapshot-schedule.ts';
import { isDeleting } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf } from '../../kube/types.ts';
import { selectClaims, type Selection } from './claims.ts';
import type { ScheduleContext } from './context.ts';
import { expire } from './expire.ts';
import { goodInstants, nameInRun, type TakenInstant } from './history.ts';
import { isBeingTaken, takeWaiting } from './take.ts';
import { dueTime, liesAhead, readTimetable, type Timetable } from './times.ts';

/** A timer does not notice when the clock is set, so the time is looked at this often. */
const LONGEST_WAIT_MS = 60_000;
/** No event tells when another schedule's turn on a node has run out. */
const WAITING_POLL_MS = 5000;
/** This is longer than a snapshot may take, so a claim that still has none by then has had it fail. */
const RETRY_MS = 15 * 60_000;
const MOST_NAMED = 10;

export async function reconcileSchedule(context: ScheduleContext, key: string): Promise<Requeue> {
  const { client, view, uncoveredSince } = context;
  const cached = view.schedules.get(key);
  if (!cached || isDeleting(cached) || cached.spec.suspend) uncoveredSince.delete(key);
  if (!cached || isDeleting(cached)) return undefined;
  const timetable = readTimetable(cached.spec, client.now());
  if (typeof timetable === 'string') return stand(context, cached, fails('InvalidSchedule', timetable));
  if (cached.spec.suspend)
    return stand(context, cached, fails('ScheduleSuspended', 'It takes no snapshot, and lets none expire.'));
  const selection = selectClaims(context, cached);
  if (selection.served.length > MAX_SCHEDULED_CLAIMS) {
    const message = `It selects ${selection.served.length} claims, and a schedule takes at most ${MAX_SCHEDULED_CLAIMS}. Divide them among several.`;
    return stand(context, cached, fails('InvalidSchedule', message));
  }

  const history = goodInstants(cached, view.snapshotsOfTenant(cached.metadata.namespace ?? ''));
  const past = history.filter(({ time }) => !liesAhead(time, client.now()));
  const { lastSuccess, coveredUntil, owedSince } = coverage(cached, selection, past);
  uncoveredSince.set(key, dueTime(timetable, coveredUntil, client.now()));
  const due = claimsDue(context, cached, timetable, owedSince);
  const started = due ? await startRun(context, cached, due) : cached;
  const { schedule, obstacles } = await takeWaiting(context, started, selection.served, history);
  const nextTime = nextTimeOf(context, schedule, timetable);
  const late = [...owedSince].filter(([, since]) => timetable(since) + RETRY_MS <= client.now()).map(([name]) => name);
  const ready = describe(context, schedule, selection, { obstacles, late });
  const reported = await report(context, schedule, ready, {
    nextTime: timestampOf(nextTime),
    lastSuccessTime: lastSuccess ? timestampOf(lastSuccess) : undefined,
  });
  await expire(context, reported);
  const isWaiting = (reported.status?.run?.waiting.length ?? 0) > obstacles.size;
  return Math.max(0, Math.min(nextTime - client.now(), isWaiting ? WAITING_POLL_MS : LONGEST_WAIT_MS));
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

function describe(
  { view }: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  { served, refused, unbound }: Selection,
  { obstacles, late }: { obstacles: Map<string, string>; late: string[] },
): Finding {
  const failures = served.flatMap(({ name, volume }) => {
    const snapshot = view.snapshots.get(keyOf({ ...schedule.metadata, name: nameInRun(schedule, name) }));
    if (!snapshot || snapshot.spec.volumeID || isDeleting(snapshot) || obstacles.has(name)) return [];
    // A filesystem that has failed cannot be frozen, and LVM's account of that does not say why.
    const failure = [filesystemFault(volume)].find((fault) => hasReason(fault, 'FilesystemFailed'));
    const cause = (failure ?? findCondition(snapshot, 'Ready'))?.message ?? '';
    if (!isBeingTaken(snapshot)) return [[name, cause] as const];
    return late.includes(name) ? [[name, `Its snapshot is overdue, and still being taken. ${cause}`] as const] : [];
  });
  const problems = [...obstacles, ...failures, ...refused];
  if (problems.length > 0) {
    const named = problems.slice(0, MOST_NAMED).map(([name, cause]) => `Claim ${name}: ${cause}`);
    const more = problems.length > MOST_NAMED ? [`And ${problems.length - MOST_NAMED} more.`] : [];
    const others = served.length - obstacles.size - failures.length;
    return fails('ClaimsNotServed', [...named, ...more, `It serves ${others} other claim(s).`].join(' '));
  }
  if (served.length + unbound.length === 0)
    return fails('NoClaims', "Its selector matches no claim of this namespace. Compare it with the claims' labels.");
  const later = unbound.length > 0 ? ` ${unbound.length} more are not bound yet.` : '';
  return holds('Scheduled', `It serves ${served.length} claim(s).${later}`);
}

/** Reports why the schedule does nothing. One that is invalid is overdue from then on. */
async function stand(context: ScheduleContext, schedule: LocalSnapshotSchedule, ready: Finding): Promise<undefined> {
  const since = findCondition(await report(context, schedule, ready, { nextTime: null }), 'Ready')?.lastTransitionTime;
  if (!schedule.spec.suspend) context.uncoveredSince.set(keyOf(schedule.metadata), Date.parse(since ?? ''));
  return undefined;
}

async function report(
  { client, events }: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  Ready: Finding,
  times: { nextTime: string | null; lastSuccessTime?: string },
): Promise<LocalSnapshotSchedule> {
  const conditions = withFindings(schedule, { Ready }, client.now());
  const reported = await updateStatus(client, localSnapshotSchedules, schedule, { ...times, conditions });
  if (Ready.status === 'False' && !schedule.spec.suspend) events.warn(schedule, Ready.reason, Ready.message);
  return reported;
}

// Creates a schedule's LocalBackups, one for the claims of each pod, and deletes the objects of old ones. What is due
// follows from those objects alone.
import { findCondition, timestampOf } from '../../api/conditions.ts';
import { derivedName } from '../../api/identity.ts';
import { hasEnded, isBackupOf, localBackups, scheduleOfBackup, type LocalBackup } from '../../api/local-backup.ts';
import type { LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { Label } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { ignoreConflict, refusalOf } from '../../kube/errors.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import { whyNoBackup } from '../backup/plan.ts';
import { groupClaims, selectClaims, type Served } from './claims.ts';
import type { ScheduleContext, Service } from './context.ts';
import { describeService } from './describe.ts';
import { dueTime, liesAhead, RETRY_MS, type Timetable } from './times.ts';
import { keepUp } from './upkeep.ts';

type Settings = NonNullable<LocalSnapshotSchedule['spec']['backup']>;

/** So many LocalBackups of each claim stay, of those that have succeeded and of those that have failed since. */
const HISTORY = { good: 3, failed: 1 };
/** A claim's first backup may be large, and nothing tells how long it will take. */
const FIRST_BACKUP_MS = 23 * 3_600_000;

const createdAt = ({ metadata }: LocalBackup | Claim | LocalSnapshotSchedule) => Date.parse(metadata.creationTimestamp);

/** How one claim stands with the schedule. Each list has the newest first. */
function historyOf({ client, view }: ScheduleContext, schedule: LocalSnapshotSchedule, claim: Claim) {
  // One that is dated ahead was made before the clock was set back.
  const rank = (backup: LocalBackup) => (liesAhead(createdAt(backup), client.now()) ? 0 : createdAt(backup));
  const all = view
    .backupsOfClaim(keyOf(claim.metadata))
    .filter((backup) => scheduleOfBackup(backup) === schedule.metadata.name && !isDeleting(backup))
    .filter((backup) => isBackupOf(backup, claim.metadata))
    .sort((first, second) => rank(second) - rank(first));
  const good = all.filter(({ status }) => status?.phase === 'Succeeded');
  const failed = all.slice(0, good[0] && all.indexOf(good[0])).filter(hasEnded);
  const owedSince = good[0] ? createdAt(good[0]) : Math.max(createdAt(schedule), createdAt(claim));
  return { good, failed, unfinished: all.find((backup) => !hasEnded(backup)), owedSince };
}

type History = ReturnType<typeof historyOf>;

/** A backup that has failed is tried again after a while, or at the next scheduled time if that comes first. */
function nextTry({ failed: [failure], owedSince }: History, timetable: Timetable, now: number): number {
  if (!failure) return dueTime(timetable, owedSince, now);
  return Math.min(
    dueTime(timetable, createdAt(failure), now),
    Date.parse(failure.status?.completionTime ?? '') + RETRY_MS,
  );
}

/** While no try has failed, a backup that is at work may take twice as long as the last before its claim is overdue. */
export function overdueTime(
  { unfinished, failed, good: [last], owedSince }: History,
  timetable: Timetable,
  now: number,
) {
  const startOf = (backup: LocalBackup | undefined) => Date.parse(backup?.status?.dataTime ?? '');
  if (failed.length > 0 || !startOf(unfinished)) return dueTime(timetable, owedSince, now);
  const allowedMs = last ? 2 * (Date.parse(last.status?.completionTime ?? '') - startOf(last)) : FIRST_BACKUP_MS;
  return startOf(unfinished) + allowedMs;
}

export async function serveBackups(
  context: ScheduleContext,
  cached: LocalSnapshotSchedule,
  settings: Settings,
  timetable: Timetable,
): Promise<Service> {
  const { client, view } = context;
  const { namespace = '' } = cached.metadata;
  const selection = selectClaims(context, namespace, cached.spec.selector, (volume, pool) =>
    whyNoBackup(volume, pool, settings.allowLive),
  );
  const { served, refused } = selection;
  const { schedule, isWaiting } = await keepUp(context, cached, settings, served);
  const historyFor = ({ claim }: Pick<Served, 'claim'>) => historyOf(context, schedule, claim);
  const isDue = (history: History) => !history.unfinished && nextTry(history, timetable, client.now()) <= client.now();
  const refusals = served.map(historyFor).some(isDue)
    ? await createDue(context, schedule, settings, served, isDue)
    : [];
  await deleteOld(context, schedule);

  const histories = served.map((each) => ({ name: each.name, ...historyFor(each) }));
  const unserved = [...refused.keys()].flatMap((name) => view.claims.get(keyOf({ namespace, name })) ?? []);
  const overdueSince = (history: History) => overdueTime(history, timetable, client.now());
  context.unbackedSince.set(
    keyOf(schedule.metadata),
    new Map([
      ...histories.map((history) => [history.name, overdueSince(history)] as const),
      ...unserved.map((claim) => [claim.metadata.name, overdueSince(historyFor({ claim }))] as const),
    ]),
  );
  const problems = [
    ...refusals,
    ...histories.flatMap((history) => troubleOf(history).map((cause) => [history.name, cause] as const)),
  ];
  const ready = describeService(selection, new Map(problems), 'backups');
  const times = histories.map(({ good }) => Date.parse(good[0]?.status?.dataTime ?? ''));
  const nextTimes = histories
    .filter(({ unfinished }) => !unfinished)
    .map((history) => nextTry(history, timetable, client.now()));
  return {
    ...{ schedule, isWaiting, ready },
    lastSuccess: times.length > 0 && times.every(Number.isFinite) ? Math.min(...times) : undefined,
    nextTime: Math.min(timetable(client.now()), ...nextTimes.filter((time) => time > client.now())),
  };
}

function troubleOf({ failed: [failure], unfinished }: History): string[] {
  const waiting = unfinished && findCondition(unfinished, 'Complete');
  if (failure)
    return [
      `LocalBackup ${failure.metadata.name} has failed, and is tried again. ${findCondition(failure, 'Complete')?.message ?? ''}`,
    ];
  return waiting?.reason === 'ClaimBusy' ? [waiting.message] : [];
}

/** Returns the claims whose LocalBackup was refused, with the cause. */
async function createDue(
  context: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  settings: Settings,
  served: Served[],
  isDue: (history: History) => boolean,
) {
  const { client, live } = context;
  const { namespace = '', name: scheduleName } = schedule.metadata;
  const historyFor = ({ claim }: Served) => historyOf(context, schedule, claim);
  const lastCutWith = (each: Served) => historyFor(each).good[0]?.status?.claims?.map(({ name }) => name) ?? [];
  const refusals: (readonly [string, string])[] = [];
  for (const group of groupClaims(served, await live.podsIn(namespace), lastCutWith)) {
    const histories = group.map(historyFor);
    if (!histories.some(isDue) || histories.some(({ unfinished }) => unfinished)) continue;
    const claimNames = group.map(({ name }) => name);
    const stamp = timestampOf(client.now()).replace(/\D/g, '');
    const name = `${scheduleName}-${stamp}-${derivedName(claimNames[0] ?? '', ...claimNames).slice(0, -8)}`;
    const { secretName, allowLive, runAsUser } = settings;
    const creation = client.create(localBackups, {
      metadata: { namespace, name, labels: { [Label.schedule]: scheduleName } },
      spec: { claimNames, secretName, allowLive, runAsUser },
    });
    const refusal = await creation.catch(ignoreConflict).then(() => undefined, refusalOf);
    if (refusal)
      refusals.push(...claimNames.map((claim) => [claim, `Its LocalBackup could not be created: ${refusal}`] as const));
  }
  return refusals;
}

/** This deletes only objects. The backups that they have made stay in the repository until they expire. */
async function deleteOld(context: ScheduleContext, schedule: LocalSnapshotSchedule): Promise<void> {
  const { client, view } = context;
  const { namespace = '', name } = schedule.metadata;
  const histories = view.claimsIn(namespace).map((claim) => historyOf(context, schedule, claim));
  const kept = new Set(
    histories.flatMap(({ good, failed }) => [...good.slice(0, HISTORY.good), ...failed.slice(0, HISTORY.failed)]),
  );
  const old = view
    .backupsIn(namespace)
    .filter((backup) => scheduleOfBackup(backup) === name && hasEnded(backup) && !kept.has(backup));
  for (const backup of old) await client.delete(localBackups, backup);
}

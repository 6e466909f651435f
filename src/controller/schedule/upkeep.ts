// After a schedule's backups have ended, a Job forgets the expired ones. Once a day it also prunes and checks the repository.
import { findCondition, holds, timestampOf, withFindings } from '../../api/conditions.ts';
import { hasEnded, scheduleOfBackup, type LocalBackup } from '../../api/local-backup.ts';
import { localSnapshotSchedules, type LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { hasReason } from '../../api/reasons.ts';
import type { JobPlan } from '../job/draft.ts';
import { deleteJobs, followJob, jobName } from '../job/follow.ts';
import type { Served } from './claims.ts';
import type { ScheduleContext } from './context.ts';
import { zoneOf } from './times.ts';

type Settings = NonNullable<LocalSnapshotSchedule['spec']['backup']>;

/** A little under a day, so that a nightly schedule prunes every night. */
const PRUNE_EVERY_MS = 20 * 3_600_000;

/** One that waits for its claim may do so for long, and must not put the upkeep off. */
const isComing = (backup: LocalBackup) =>
  !hasEnded(backup) && !hasReason(findCondition(backup, 'Complete'), 'ClaimBusy');

const isDamaged = (schedule: LocalSnapshotSchedule) =>
  hasReason(findCondition(schedule, 'Pruned'), 'RepositoryDamaged');

const isRecent = (time: string | undefined, now: number) => Math.abs(now - Date.parse(time ?? '')) < PRUNE_EVERY_MS;

/** Returns the schedule, and whether its Job must be looked at again soon. */
export async function keepUp(
  context: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  settings: Settings,
  served: Served[],
) {
  const { client, view, events } = context;
  const { metadata, status } = schedule;
  const { time: lastTime = '', pruneTime } = status?.upkeep ?? {};
  const ref = { owner: schedule, action: 'Upkeep', id: lastTime } as const;
  const idle = { schedule, isWaiting: false };
  if (!view.job.jobsOf(metadata).some((job) => job.metadata.name === jobName(ref))) {
    await deleteJobs(context, metadata);
    if (!(await isDue(context, schedule, lastTime))) return idle;
  }
  const job = await followJob(context, { ...ref, plan: () => planOf(context, schedule, settings, served) });
  if (job.state === 'Starting' || job.state === 'Running') return { schedule, isWaiting: job.state === 'Starting' };

  const time = timestampOf(client.now());
  if (job.state === 'Failed') events.warn(schedule, job.finding.reason, job.finding.message);
  // Only a check of all the data takes back a finding of damage.
  const failure = job.state === 'Done' || isDamaged(schedule) ? undefined : job.finding;
  const Pruned = job.state === 'Done' ? holds('Pruned', 'Its expired backups are forgotten.') : failure;
  const upkeep = { time, pruneTime: job.state === 'Done' && job.answer.pruned ? time : pruneTime };
  const conditions = withFindings(schedule, { Pruned }, client.now(), {});
  return { ...idle, schedule: await client.patchStatus(localSnapshotSchedules, schedule, { upkeep, conditions }) };
}

async function isDue({ client, view }: ScheduleContext, schedule: LocalSnapshotSchedule, lastTime: string) {
  const { metadata } = schedule;
  // To read a whole repository after each hourly backup would cost too much.
  if (isDamaged(schedule) && isRecent(lastTime, client.now())) return false;
  const own = view.backupsIn(metadata.namespace ?? '').filter((backup) => scheduleOfBackup(backup) === metadata.name);
  const isNew = ({ status }: LocalBackup) => status?.phase === 'Succeeded' && (status.completionTime ?? '') > lastTime;
  if (own.some(isComing) || !own.some(isNew)) return false;
  // The cache may not show yet that `keep` was raised.
  const live = await client.get(localSnapshotSchedules, metadata);
  return live?.metadata.uid === metadata.uid && live.metadata.generation === metadata.generation;
}

function planOf(
  { client }: ScheduleContext,
  cached: LocalSnapshotSchedule,
  { secretName, keep }: Settings,
  served: Served[],
): JobPlan {
  const now = client.now();
  const { metadata, spec, status } = cached;
  const usual = isRecent(status?.upkeep?.pruneTime, now) ? 'Forget' : 'Prune';
  const depth = isDamaged(cached) ? 'Recheck' : usual;
  const claimUIDs = served.map(({ claim }) => claim.metadata.uid);
  const { namespace = '', name: schedule } = metadata;
  return {
    secretName,
    task: { action: 'Upkeep', namespace, schedule, claimUIDs, keep, timeZone: zoneOf(spec), now, depth },
  };
}

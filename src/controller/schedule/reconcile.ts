// Takes a LocalSnapshotSchedule through one pass. snapshots.ts and backups.ts each see to what is due of theirs, and
// the status then tells of both.
import { fails, findCondition, timestampOf, withFindings, type Finding } from '../../api/conditions.ts';
import {
  localSnapshotSchedules,
  MAX_SCHEDULED_CLAIMS,
  type LocalSnapshotSchedule,
} from '../../api/local-snapshot-schedule.ts';
import { isDeleting } from '../../api/owner.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf } from '../../kube/types.ts';
import { deleteJobs } from '../job/follow.ts';
import { serveBackups } from './backups.ts';
import { selectClaims } from './claims.ts';
import type { ScheduleContext, Service } from './context.ts';
import { expire } from './expire.ts';
import { serveSnapshots } from './snapshots.ts';
import { readTimetable, type Timetable } from './times.ts';

/** A timer does not notice when the clock is set, so the time is looked at this often. */
const LONGEST_WAIT_MS = 60_000;
/** No event tells when another schedule's turn on a node has run out, or why a Job does not start. */
const WAITING_POLL_MS = 5000;

export async function reconcileSchedule(context: ScheduleContext, key: string): Promise<Requeue> {
  const { client, view, uncoveredSince, unbackedSince } = context;
  const cached = view.schedules.get(key);
  const asked = cached && !isDeleting(cached) && !cached.spec.suspend ? cached.spec : undefined;
  if (!asked?.keep) uncoveredSince.delete(key);
  if (!asked?.backup) unbackedSince.delete(key);
  if (!cached || isDeleting(cached)) return undefined;
  if (!asked?.backup) await deleteJobs(context, cached.metadata);
  const timetable = readTimetable(cached.spec, client.now());
  if (typeof timetable === 'string') return stand(context, cached, fails('InvalidSchedule', timetable));
  if (cached.spec.suspend)
    return stand(context, cached, fails('ScheduleSuspended', 'It takes no snapshot or backup, and lets none expire.'));
  const { length } = selectClaims(
    context,
    cached.metadata.namespace ?? '',
    cached.spec.selector,
    () => undefined,
  ).served;
  if (length <= MAX_SCHEDULED_CLAIMS) return serve(context, cached, timetable);
  const message = `It selects ${length} claims, and a schedule takes at most ${MAX_SCHEDULED_CLAIMS}. Divide them among several.`;
  return stand(context, cached, fails('InvalidSchedule', message));
}

async function serve(context: ScheduleContext, cached: LocalSnapshotSchedule, timetable: Timetable): Promise<Requeue> {
  const { keep, backup } = cached.spec;
  const snapshots = keep && (await serveSnapshots(context, cached, timetable));
  const backups = backup && (await serveBackups(context, snapshots?.schedule ?? cached, backup, timetable));
  const services = [snapshots, backups].filter((service) => service !== undefined);
  const nextTime = Math.min(...services.map((service) => service.nextTime));
  const lastSuccess = Math.min(...services.map((service) => service.lastSuccess ?? NaN));
  const reported = await report(context, (backups ?? snapshots)?.schedule ?? cached, joined(services), {
    nextTime: timestampOf(nextTime),
    lastSuccessTime: lastSuccess ? timestampOf(lastSuccess) : undefined,
  });
  if (keep) await expire(context, reported);
  // A selector that matches nothing protects nothing, and no claim's own alert would tell of that.
  else if (backups?.ready.reason === 'NoClaims')
    context.uncoveredSince.set(keyOf(cached.metadata), timetable(readySince(reported)));
  const waitMs = services.some(({ isWaiting }) => isWaiting) ? WAITING_POLL_MS : LONGEST_WAIT_MS;
  return Math.max(0, Math.min(nextTime - context.client.now(), waitMs));
}

function joined(services: Service[]): Finding {
  // A failure of the backups weighs more than one of the snapshots.
  const findings = services.map(({ ready }) => ready);
  const { status, reason } = findings.reduce((first, next) => (next.status === 'False' ? next : first));
  return { status, reason, message: [...new Set(findings.map(({ message }) => message))].join(' ') };
}

const readySince = (schedule: LocalSnapshotSchedule) =>
  Date.parse(findCondition(schedule, 'Ready')?.lastTransitionTime ?? '');

/** Reports why the schedule does nothing. One that is invalid is overdue from then on. */
async function stand(context: ScheduleContext, schedule: LocalSnapshotSchedule, ready: Finding): Promise<undefined> {
  const reported = await report(context, schedule, ready, { nextTime: null });
  if (!schedule.spec.suspend) context.uncoveredSince.set(keyOf(schedule.metadata), readySince(reported));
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

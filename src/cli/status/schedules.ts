import { findCondition } from '../../api/conditions.ts';
import { age } from '../../api/duration.ts';
import { hasEnded, scheduleOfBackup, type LocalBackup } from '../../api/local-backup.ts';
import { localSnapshotSchedules, type LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import type { Client } from '../../kube/client.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import { keyOf } from '../../kube/types.ts';
import type { Problem } from './problem.ts';

type Finding = Pick<Problem, 'reason' | 'message'>;

/** A backup is overdue if it has not begun, or not ended, after this long. A first backup may be large. */
const OVERDUE_MS = { toBegin: 3_600_000, toEnd: 24 * 3_600_000 };

export async function listSchedules(client: Client, namespace?: string): Promise<LocalSnapshotSchedule[]> {
  return (await client.list(localSnapshotSchedules, { namespace }).catch(ignoreMissingKind)) ?? [];
}

export function scheduleProblems(
  { schedules, backups = [] }: { schedules: LocalSnapshotSchedule[]; backups?: LocalBackup[] },
  now: number,
): Problem[] {
  const unfinished = Map.groupBy(
    backups.filter((backup) => !hasEnded(backup)),
    (backup) => keyOf({ ...backup.metadata, name: scheduleOfBackup(backup) ?? '' }),
  );
  return schedules.flatMap((schedule) => {
    const { metadata, spec } = schedule;
    if (spec.suspend) return [];
    const ready = findCondition(schedule, 'Ready');
    const findings = [
      ready?.status === 'False' ? ready : undefined,
      spec.backup && overdueBackup(schedule, unfinished.get(keyOf(metadata)) ?? [], now),
      spec.backup && failedUpkeep(schedule),
    ];
    const { name, namespace = '' } = metadata;
    const [subject, command] = [`lsched/${name} in ${namespace}`, ['describe', 'lsched', name, '-n', namespace]];
    return findings.flatMap((found) =>
      found ? { subject, reason: found.reason, message: found.message, command } : [],
    );
  });
}

/** A schedule stays Ready while its backup merely takes too long, and while no controller looks at it. */
function overdueBackup({ status }: LocalSnapshotSchedule, unfinished: LocalBackup[], now: number): Finding | undefined {
  const reason = 'BackupOverdue';
  const late = unfinished.find(
    (backup) =>
      now - Date.parse(backup.metadata.creationTimestamp) > OVERDUE_MS[backup.status?.claims ? 'toEnd' : 'toBegin'],
  );
  if (late) {
    const { name, creationTimestamp } = late.metadata;
    const state = findCondition(late, 'Complete')?.message ?? 'No controller has acted on it.';
    return { reason, message: `LocalBackup ${name} has not ended after ${age(creationTimestamp, now)}. ${state}` };
  }
  const due = status?.nextTime;
  if (!due || now - Date.parse(due) <= OVERDUE_MS.toBegin) return undefined;
  return { reason, message: `A run was due ${age(due, now)} ago, and no controller has begun it.` };
}

/** Most failures of the upkeep only cost room in the store, but a damaged repository may not give the data back. */
function failedUpkeep(schedule: LocalSnapshotSchedule): Finding | undefined {
  const pruned = findCondition(schedule, 'Pruned');
  if (pruned?.status !== 'False') return undefined;
  return {
    reason: pruned.reason === 'RepositoryDamaged' ? pruned.reason : 'UpkeepFailing',
    message: `The last pruning or check of its repository has failed with ${pruned.reason}. ${pruned.message}`,
  };
}

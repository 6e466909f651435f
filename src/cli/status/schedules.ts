import { findCondition } from '../../api/conditions.ts';
import { localSnapshotSchedules, type LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import type { Client } from '../../kube/client.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import type { Problem } from './problem.ts';

export async function listSchedules(client: Client, namespace?: string): Promise<LocalSnapshotSchedule[]> {
  return (await client.list(localSnapshotSchedules, { namespace }).catch(ignoreMissingKind)) ?? [];
}

export function scheduleProblems(schedules: LocalSnapshotSchedule[]): Problem[] {
  return schedules.flatMap((schedule) => {
    const ready = findCondition(schedule, 'Ready');
    if (ready?.status !== 'False' || schedule.spec.suspend) return [];
    const { name, namespace = '' } = schedule.metadata;
    const command = ['describe', 'lsched', name, '-n', namespace];
    return { subject: `lsched/${name} in ${namespace}`, reason: ready.reason, message: ready.message, command };
  });
}

// Decides which of a repository's snapshots a schedule removes.
import type { UpkeepTask } from '../api/job-task.ts';
import { expiredAmong } from '../binding/expiry.ts';
import { backupsAmong, rankOf, type Snapshot } from './catalog.ts';

/**
 * Returns the IDs of the schedule's expired backups, and of what its failed runs have left. It touches only runs that had
 * a claim which the schedule serves now. Those of another cluster, or of a claim that is gone, stay whatever `keep` says.
 */
export function snapshotsToForget(snapshots: Snapshot[], task: UpkeepTask): string[] {
  const own = snapshots.filter(({ hostname, tags }) => hostname === task.namespace && tags.schedule === task.schedule);
  const served = new Set(task.claimUIDs);
  const runs = [...Map.groupBy(own, ({ tags }) => tags.run).values()];
  const instants = backupsAmong(own).map((backup) => ({
    ...{ id: backup.id, time: backup.time, run: rankOf(backup, task.now) },
    claimUIDs: backup.parts.flatMap(({ claimUID }) => claimUID ?? []),
  }));
  const expired = expiredAmong(instants, task.keep, task.timeZone);
  const kept = new Set(instants.filter((instant) => !expired.includes(instant)).map(({ id }) => id));
  return runs
    .filter((run) => run.some(({ tags }) => served.has(tags['claim-uid'] ?? '')) && !run.some(({ id }) => kept.has(id)))
    .filter((run) => !hasCopies(run))
    .flatMap((run) => run.map(({ id }) => id));
}

/**
 * Without --forget, `restic repair snapshots` and `restic rewrite` leave a part beside its copy, with the same tags. Such a
 * run does not count, but it has not failed either, and may hold the only data of a claim.
 */
const hasCopies = (run: Snapshot[]) => new Set(run.map(({ paths }) => paths?.join())).size < run.length;

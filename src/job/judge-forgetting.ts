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
    .flatMap((run) => run.toSorted(manifestsFirst).map(({ id }) => id));
}

/** If only some of a run are removed, the rest must still name their claim, or no later upkeep would touch them. */
const manifestsFirst = (first: Snapshot, second: Snapshot) => Number(!first.tags.parts) - Number(!second.tags.parts);

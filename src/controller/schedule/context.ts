import type { Finding } from '../../api/conditions.ts';
import type { LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { Context } from '../context.ts';

export interface ScheduleContext extends Context {
  /** Returns the scheduled snapshots of all namespaces that have never been Ready. */
  unfinishedSnapshots(): LocalSnapshot[];
  /** By a schedule's key: the first scheduled time for which one of its claims has no good snapshot. It may lie ahead. */
  uncoveredSince: Map<string, number>;
  /** The same for backups, by the schedule's key and then by the name of each claim. */
  unbackedSince: Map<string, Map<string, number>>;
}

/** How a schedule's snapshots, or its backups, stand after a pass. */
export interface Service {
  /** The schedule as last written. */
  schedule: LocalSnapshotSchedule;
  ready: Finding;
  /** Every claim has a good one of this time or later. */
  lastSuccess: number | undefined;
  nextTime: number;
  /** It waits for something of which no watch tells. */
  isWaiting: boolean;
}

import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LookUp } from '../../kube/cache.ts';
import type { Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';

export interface ScheduleContext extends Context {
  claimsIn: LookUp<Claim>;
  /** Returns the scheduled snapshots of all namespaces that have never been Ready. */
  unfinishedSnapshots(): LocalSnapshot[];
  /** By a schedule's key: the first scheduled time for which one of its claims has no good snapshot. It may lie ahead. */
  uncoveredSince: Map<string, number>;
}

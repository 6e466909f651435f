// What `status` prints, as data. With -o json, this is its output.
import { phase } from '../../api/fields.ts';
import { isDeletedRecord } from '../../api/leaked-volume.ts';
import { isDeleting, type StorageOwner } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { totalBytes } from '../leaks/records.ts';
import type { Session } from '../shared/session.ts';
import { findProblems, summarizeMoves } from './attention.ts';
import { pendingClaims } from './claims.ts';
import type { Overview } from './overview.ts';
import { summarizeProtection } from './protection.ts';
import { summarizeRestores } from './restores.ts';
import { usedPercent } from './usage.ts';

export type StatusSummary = ReturnType<typeof summarize>;

export function summarize(session: Session, overview: Overview) {
  const { operator, localNodes, volumes, snapshots } = overview;
  const deleted = overview.leaks.filter(isDeletedRecord);
  const leaks = overview.leaks.filter((leak) => !isDeletedRecord(leak));
  const deletedIn = Map.groupBy(deleted, ({ spec }) => `${spec.nodeName}/${spec.poolName}`);
  const placed = Map.groupBy(volumes, ({ spec }) => `${spec.nodeName}/${spec.poolName}`);
  const pools = localNodes.flatMap(({ metadata: { name: node }, status }) =>
    (status?.pools ?? []).map((report) => ({
      node,
      pool: report.name,
      health: operator.liveAgents.has(node) ? report.health : 'AgentSilent',
      sizeBytes: report.size === undefined ? undefined : toBytes(report.size),
      freeBytes: report.free === undefined ? undefined : toBytes(report.free),
      usedPercent: usedPercent(report),
      thin: report.thin,
      volumes: placed.get(`${node}/${report.name}`)?.length ?? 0,
      deletedBytes: totalBytes(deletedIn.get(`${node}/${report.name}`) ?? []),
    })),
  );
  return {
    pools,
    volumes: byPhase(volumes),
    temporaryVolumes: overview.temporaryVolumes?.length ?? 0,
    protection: summarizeProtection(overview, operator.now),
    moves: summarizeMoves(overview),
    restores: summarizeRestores(overview.restores),
    snapshots: byPhase(snapshots),
    pendingClaims: pendingClaims(overview).length,
    deleted: {
      count: deleted.length,
      bytes: totalBytes(deleted),
      nextPurge: deleted.flatMap(({ spec }) => spec.purgeAfter ?? []).sort((a, b) => Date.parse(a) - Date.parse(b))[0],
    },
    leaks: { count: leaks.length, bytes: totalBytes(leaks) },
    attention: findProblems(overview).map((problem) => ({ ...problem, command: session.kubectl(problem.command) })),
  };
}

export function byPhase(owners: StorageOwner[]): Record<string, number> {
  const groups = Map.groupBy(owners, (owner) => (isDeleting(owner) ? 'Deleting' : (owner.status?.phase ?? 'Pending')));
  return Object.fromEntries(phase.options.map((name) => [name, groups.get(name)?.length ?? 0]));
}

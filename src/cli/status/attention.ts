// Finds the problems that `status` lists, each with the command that tells more.
import { findCondition } from '../../api/conditions.ts';
import { isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import { isOver } from '../../api/local-move.ts';
import type { PoolReport } from '../../api/local-node.ts';
import { isPartlyWiped } from '../../binding/records.ts';
import { keyOf } from '../../kube/types.ts';
import { needsAttention, totalSize } from '../leaks/records.ts';
import { describeProgress } from '../move/display.ts';
import { named } from '../shared/cluster.ts';
import { hasJustFailed } from '../shared/failures.ts';
import { moveOf, obstacleOf } from '../shared/moves.ts';
import { count, sentence } from '../shared/text.ts';
import { backupProblems } from './backups.ts';
import { claimProblems } from './claims.ts';
import type { Overview } from './overview.ts';
import { ownerProblems } from './owners.ts';
import { rank, STALLED_AFTER_MS, type Problem, type RankedProblem } from './problem.ts';
import { restoreProblems } from './restores.ts';
import { scheduleProblems } from './schedules.ts';
import { growthProblems, thinPoolAdvice } from './space.ts';
import { isNearlyFull, mismatchesOf, thinShortage } from './usage.ts';

const DOCTOR = ['localvolume', 'doctor'];

export function findProblems(overview: Overview): RankedProblem[] {
  const problems = [
    ...operatorProblems(overview),
    ...overview.localNodes.flatMap(({ metadata, status }) => nodeProblems(overview, metadata.name, status?.pools)),
    ...ownerProblems(overview),
    ...(overview.keyProblems ?? []),
    ...claimProblems(overview),
    ...growthProblems(overview.claims),
    ...scheduleProblems(overview, overview.operator.now),
    ...backupProblems(overview.backups, overview.operator.now),
    ...moveProblems(overview),
    ...restoreProblems(overview.restores, overview.operator.now),
    ...leakProblems(overview),
    ...overview.leaks.filter(isDeletedRecord).flatMap(deletedProblem),
  ];
  return rank(problems, overview);
}

function operatorProblems({ operator, pools }: Overview): Problem[] {
  const found: Problem[] = [];
  if (operator.controller === 'Silent') {
    const message = 'No controller is at work, so the phases here may be out of date.';
    found.push({ subject: 'controller', reason: 'ControllerSilent', message, command: DOCTOR });
  }
  for (const pool of pools) {
    const { status, reason = '', message = '' } = findCondition(pool, 'Ready') ?? {};
    // A pool that waits for its first node, or that some nodes still serve, is Ready all the same.
    if (status !== 'False' && reason !== 'NoNodes' && reason !== 'Degraded') continue;
    const poolName = pool.metadata.name;
    found.push({ subject: `lpool/${poolName}`, poolName, reason, message, command: DOCTOR });
  }
  return found;
}

function nodeProblems(overview: Overview, name: string, reports: PoolReport[] = []): Problem[] {
  const { operator, nodes, pools, leaks } = overview;
  const onNode = { subject: `node/${name}`, nodeName: name, command: DOCTOR };
  if (!operator.liveAgents.has(name)) {
    // A removed node is a problem only if it has volumes, and those are listed by themselves.
    return named(nodes, name) ? [{ ...onNode, reason: 'AgentSilent', message: 'Its agent sends no heartbeat.' }] : [];
  }
  return reports.flatMap((report) => {
    const { name: pool, health, message, failedChecks: [failed] = [] } = report;
    const problem = (reason: string, text: string) => ({ ...onNode, poolName: pool, reason, message: text });
    const shortage = thinShortage(report);
    const fault =
      health === 'Healthy' ? undefined : problem(`Pool${health}`, `Pool ${pool}: ${sentence(message ?? health)}`);
    if (shortage) {
      const { advice, command } = thinPoolAdvice(overview, name, report);
      const found = fault ?? problem('ThinPoolFilling', `Pool ${pool}: ${shortage}`);
      return { ...found, message: `${found.message} ${advice}`, command };
    }
    if (fault) return fault;
    const mismatches = mismatchesOf(report);
    if (mismatches) return problem('RaidMismatches', `Pool ${pool}: ${mismatches}`);
    if (failed) return problem('HostCheckFailed', `Pool ${pool}: ${sentence(failed.message)}`);
    // A discovery pool hands out whole disks, so it is normal for it to have no free space.
    const wholeDisks = named(pools, pool)?.spec.discovery;
    const full = !wholeDisks && isNearlyFull(report);
    if (!full) return [];
    const held = leaks.filter(
      (leak) => isDeletedRecord(leak) && leak.spec.nodeName === name && leak.spec.poolName === pool,
    );
    const cause = `Pool ${pool} has little room for new volumes.`;
    if (held.length === 0) return problem('PoolFull', cause);
    return {
      ...problem('PoolFull', `${cause} Deleted data holds ${totalSize(held)} of it.`),
      command: ['localvolume', 'undelete'],
    };
  });
}

function leakProblems({ leaks, operator }: Overview): Problem[] {
  const unknown = leaks.filter((leak) => needsAttention(leak, operator));
  if (unknown.length === 0) return [];
  const message = `${count(unknown.length, 'leaked volume')}, ${totalSize(unknown)}, that nobody has acknowledged.`;
  return [{ subject: 'leaks', reason: 'Leaked', message, command: ['localvolume', 'leaks'] }];
}

/** Deleted data is no leak. But data whose purge was stopped half way is of no use, and nothing else would free it. */
function deletedProblem(record: LeakedVolume): Problem[] {
  if (!isPartlyWiped(record) || record.spec.deletionPolicy === 'Delete') return [];
  const { name } = record.metadata;
  const message = `Its purge was stopped after it had begun, and what is left holds ${totalSize([record])}.`;
  return [
    { subject: `lleak/${name}`, reason: 'PartlyDestroyed', message, command: ['localvolume', 'leaks', 'purge', name] },
  ];
}

function moveProblems({ moves, volumes, operator: { now } }: Overview): Problem[] {
  return moves.flatMap((move) => {
    const { metadata, spec } = move;
    const isLatest = volumes.some(
      (volume) => spec.volumeNames.includes(volume.metadata.name) && moveOf(moves, volume) === move,
    );
    const trouble =
      isLatest && hasJustFailed(move, now) ? findCondition(move, 'Complete') : obstacleOf(move, now, STALLED_AFTER_MS);
    if (!trouble) return [];
    const command = ['localvolume', 'explain', spec.volumeNames[0] ?? ''];
    const claimRef = named(volumes, spec.volumeNames[0])?.spec.claimRef;
    const claim = claimRef && keyOf(claimRef);
    return { subject: `lmove/${metadata.name}`, claim, reason: trouble.reason, message: trouble.message, command };
  });
}

export function summarizeMoves({ moves }: Overview) {
  return moves
    .filter((move) => !isOver(move))
    .map((move) => {
      const { phase = 'Pending', fromNodeName, nodeName } = move.status ?? {};
      return { name: move.metadata.name, phase, fromNodeName, nodeName, progress: describeProgress(move) };
    });
}

// Finds the problems that `status` lists, each with the command that tells more.
import { findCondition } from '../../api/conditions.ts';
import type { PoolReport } from '../../api/local-node.ts';
import { PROVISIONER } from '../../api/names.ts';
import { isDeleting, isReleased, isVolume, type StorageOwner } from '../../api/owner.ts';
import { hasReason, isUnderWay } from '../../api/reasons.ts';
import { claimKeysOf } from '../../kube/objects.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import { needsAttention, totalSize } from '../leaks/records.ts';
import { named } from '../shared/cluster.ts';
import { count } from '../shared/text.ts';
import type { Overview } from './overview.ts';
import { isNearlyFull, thinShortage } from './usage.ts';

interface Problem {
  subject: string;
  reason: string;
  message: string;
  /** The arguments of a kubectl command. */
  command: string[];
}

/** A passing state, such as a volume being made, is a problem only once it has lasted this long. */
const STALLED_AFTER_MS = 60_000;
const DOCTOR = ['localvolume', 'doctor'];

export function findProblems(overview: Overview): Problem[] {
  return [
    ...operatorProblems(overview),
    ...overview.localNodes.flatMap(({ metadata, status }) => nodeProblems(overview, metadata.name, status?.pools)),
    ...[...overview.volumes, ...overview.snapshots].flatMap((owner) => ownerProblem(overview, owner) ?? []),
    ...claimProblems(overview),
    ...leakProblems(overview),
  ];
}

function operatorProblems({ operator, pools }: Overview): Problem[] {
  const found: Problem[] = [];
  if (operator.controller === 'Silent') {
    const message = 'No controller is at work, so the phases here may be out of date.';
    found.push({ subject: 'controller', reason: 'ControllerSilent', message, command: DOCTOR });
  }
  for (const pool of pools) {
    const { status, reason = '', message = '' } = findCondition(pool, 'Ready') ?? {};
    if (status === 'False') found.push({ subject: `lpool/${pool.metadata.name}`, reason, message, command: DOCTOR });
  }
  return found;
}

function nodeProblems({ operator, nodes, pools }: Overview, name: string, reports: PoolReport[] = []): Problem[] {
  const problem = (reason: string, message: string) => ({ subject: `node/${name}`, reason, message, command: DOCTOR });
  if (!operator.liveAgents.has(name)) {
    // A removed node is a problem only if it has volumes, and those are listed by themselves.
    return named(nodes, name) ? [problem('AgentSilent', 'Its agent sends no heartbeat.')] : [];
  }
  return reports.flatMap((report) => {
    const { name: pool, health, message, failedChecks: [failed] = [] } = report;
    if (health !== 'Healthy') return problem(`Pool${health}`, `Pool ${pool}: ${message ?? health}`);
    const shortage = thinShortage(report);
    if (shortage) return problem('ThinPoolFilling', `Pool ${pool}: ${shortage}`);
    if (failed) return problem('HostCheckFailed', `Pool ${pool}: ${failed.message}`);
    // A discovery pool hands out whole disks, so it is normal for it to have no free space.
    const wholeDisks = named(pools, pool)?.spec.discovery;
    const full = !wholeDisks && isNearlyFull(report);
    return full ? problem('PoolFull', `Pool ${pool} has little room for new volumes.`) : [];
  });
}

function ownerProblem({ operator }: Overview, owner: StorageOwner): Problem | undefined {
  const { name, namespace = '', creationTimestamp, deletionTimestamp } = owner.metadata;
  const ready = findCondition(owner, 'Ready');
  const fine = ready?.status === 'True' && ready.reason !== 'GrowthFailed';
  if ((fine && !isDeleting(owner)) || isReleased(owner) || hasReason(ready, 'Destroying')) return undefined;
  const young = operator.now - Date.parse(deletionTimestamp ?? creationTimestamp) < STALLED_AFTER_MS;
  const unanswered = !ready || fine;
  if (young && (unanswered || isUnderWay(ready))) return undefined;
  const { reason, message } = unanswered ? { reason: 'NotTakenUp', message: 'No controller has acted on it.' } : ready;
  return isVolume(owner)
    ? { subject: `lvol/${name}`, reason, message, command: ['localvolume', 'explain', name] }
    : { subject: `lsnap/${name}`, reason, message, command: ['describe', 'localsnapshot', name, '-n', namespace] };
}

function claimProblems({ claims, volumes, classes, pendingPods, operator }: Overview): Problem[] {
  const wanted = new Set(pendingPods.flatMap(claimKeysOf));
  const byName = new Map(volumes.map((volume) => [volume.metadata.name, volume]));
  const reservedFor = new Map(volumes.map((volume) => [keyOf(volume.spec.claimRef ?? { name: '' }), volume]));
  const diagnoseClaim = ({ metadata, spec, status }: Claim): [string, string] | undefined => {
    const volume = spec.volumeName ? byName.get(spec.volumeName) : reservedFor.get(keyOf(metadata));
    if (volume && status?.phase === 'Lost') return ['ClaimLost', 'It has lost its binding to its volume.'];
    const formerUID = volume?.spec.claimRef?.uid ?? metadata.uid;
    if (formerUID !== metadata.uid) return ['ClaimReplaced', 'Its volume is still reserved for an earlier claim.'];
    const storageClass = named(classes, spec.storageClassName);
    const asked = storageClass?.volumeBindingMode !== 'WaitForFirstConsumer' || wanted.has(keyOf(metadata));
    const overdue = operator.now - Date.parse(metadata.creationTimestamp) >= STALLED_AFTER_MS;
    const stuck = !volume && storageClass?.provisioner === PROVISIONER && asked && overdue;
    return stuck ? ['ClaimPending', 'No volume has been made for it.'] : undefined;
  };
  return claims.flatMap((claim) => {
    const { name, namespace = '' } = claim.metadata;
    if (claim.status?.phase === 'Bound' || isDeleting(claim)) return [];
    const [reason, message = ''] = diagnoseClaim(claim) ?? [];
    const command = ['localvolume', 'explain', `pvc/${name}`, '-n', namespace];
    return reason ? { subject: `pvc/${name}`, reason, message, command } : [];
  });
}

function leakProblems({ leaks, operator }: Overview): Problem[] {
  const unknown = leaks.filter((leak) => needsAttention(leak, operator));
  if (unknown.length === 0) return [];
  const message = `${count(unknown.length, 'leaked volume')}, ${totalSize(unknown)}, that nobody has acknowledged.`;
  return [{ subject: 'leaks', reason: 'Leaked', message, command: ['localvolume', 'leaks'] }];
}

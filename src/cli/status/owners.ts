// The problems of volumes, snapshots and replicas.
import { degradation, filesystemFault, findCondition } from '../../api/conditions.ts';
import { isDeleting, isReleased, isReplica, isSnapshot, servingNode, type StorageOwner } from '../../api/owner.ts';
import { hasReason, isUnderWay } from '../../api/reasons.ts';
import { keyOf } from '../../kube/types.ts';
import { isBeingCleared } from '../shared/backups.ts';
import type { Overview } from './overview.ts';
import { STALLED_AFTER_MS, type Problem } from './problem.ts';

export function ownerProblems(overview: Overview): Problem[] {
  const { volumes, temporaryVolumes = [], snapshots, replicas, claims, operator } = overview;
  const living = new Set(claims.map(({ metadata }) => metadata.uid));
  const leftOver = temporaryVolumes.filter((volume) => !isBeingCleared(volume, operator.now));
  // Until a replica or a temporary volume is deleted, its move, backup or restore tells what is wrong with it.
  return [...volumes, ...snapshots, ...[...replicas, ...leftOver].filter(isDeleting)].flatMap((owner) => {
    const trouble = troubleOf(owner, operator.now);
    const place = { nodeName: servingNode(owner), poolName: owner.spec.poolName, phase: owner.status?.phase };
    return trouble ? { ...identify(owner, living), ...place, reason: trouble.reason, message: trouble.message } : [];
  });
}

function identify(owner: StorageOwner, livingClaims: Set<string>): Omit<Problem, 'reason' | 'message'> {
  const { name, namespace = '' } = owner.metadata;
  const explain = (...target: string[]) => ['localvolume', 'explain', ...target];
  if (isReplica(owner)) {
    const { claim } = owner.spec.volume;
    return { subject: `lreplica/${name}`, claim: claim && keyOf(claim), command: ['describe', 'localreplica', name] };
  }
  if (isSnapshot(owner)) {
    return {
      subject: `lsnap/${name}`,
      snapshot: keyOf(owner.metadata),
      command: explain(`snapshot/${name}`, '-n', namespace),
    };
  }
  const claimRef = owner.spec.temporaryFor ? undefined : owner.spec.claimRef;
  // A new claim of the same name may have another volume, so `explain` gets the claim only if that is the same object.
  const byClaim = claimRef?.uid !== undefined && livingClaims.has(claimRef.uid);
  return {
    subject: `lvol/${name}`,
    claim: claimRef && keyOf(claimRef),
    command: byClaim ? explain(`pvc/${claimRef.name}`, '-n', claimRef.namespace) : explain(name),
  };
}

export function troubleOf(owner: StorageOwner, now: number): Pick<Problem, 'reason' | 'message'> | undefined {
  const { creationTimestamp, deletionTimestamp } = owner.metadata;
  const ready = findCondition(owner, 'Ready');
  // A copy takes as long as its data needs, and a move that is held up is listed by itself.
  if (isReleased(owner) || hasReason(ready, 'Destroying', 'Wiping', 'Copying', 'Moving', 'Restoring')) return undefined;
  if (ready?.status === 'True' && !isDeleting(owner)) {
    // Ready may give another reason, such as Released, ahead of a growth that has failed.
    const flaw = [ready, findCondition(owner, 'StorageReady')].find((condition) =>
      hasReason(condition, 'GrowthFailed', 'RenameWaiting', 'Renaming'),
    );
    return [filesystemFault(owner), degradation(owner), flaw].find(Boolean);
  }
  const young = now - Date.parse(deletionTimestamp ?? creationTimestamp) < STALLED_AFTER_MS;
  const unanswered = !ready || ready.status === 'True';
  if (young && (unanswered || isUnderWay(ready))) return undefined;
  return unanswered ? { reason: 'NotTakenUp', message: 'No controller has acted on it.' } : ready;
}

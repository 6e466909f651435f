// The problems of claims that their volumes do not show, most often because there is no volume.
import { findCondition } from '../../api/conditions.ts';
import { isAtWork } from '../../api/local-restore.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { PROVISIONER } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { classNameOf } from '../../binding/request.ts';
import { claimKeysOf } from '../../kube/objects.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import type { Facts } from '../explain/chain.ts';
import { awaitsPod, claimLink, filesystemGrowthFault } from '../explain/claim.ts';
import { podSymptom } from '../explain/pod.ts';
import { nameOfClaim, reservedVolume } from '../shared/claims.ts';
import { named } from '../shared/cluster.ts';
import type { Overview } from './overview.ts';
import { troubleOf } from './owners.ts';
import { STALLED_AFTER_MS, type Problem } from './problem.ts';

type Finding = Pick<Problem, 'reason' | 'message'>;

export function claimProblems(overview: Overview): Problem[] {
  const ours = new Set(overview.volumes.map(({ metadata }) => metadata.name));
  const bound = overview.claims.filter(
    ({ spec, status }) => status?.phase === 'Bound' && ours.has(spec.volumeName ?? ''),
  );
  // A restore that is held up is listed by itself.
  const restoring = new Set(
    overview.restores
      .filter(isAtWork)
      .flatMap(({ metadata, status }) => status?.claims?.map(({ name }) => keyOf({ ...metadata, name })) ?? []),
  );
  const unbound = unboundClaims(overview).filter(({ metadata }) => !restoring.has(keyOf(metadata)));
  const findings = [
    ...unbound.map((claim) => [claim, unboundFinding(overview, claim)] as const),
    ...bound.map((claim) => [claim, filesystemGrowthFault(claim)] as const),
  ];
  return findings.flatMap(([{ metadata }, finding]) => {
    if (!finding) return [];
    const subject = `pvc/${metadata.name}`;
    const command = ['localvolume', 'explain', subject, '-n', metadata.namespace ?? ''];
    return { subject, claim: keyOf(metadata), reason: finding.reason, message: finding.message, command };
  });
}

export function pendingClaims(overview: Overview): Claim[] {
  return unboundClaims(overview).filter(({ status }) => status?.phase !== 'Lost');
}

/** The unbound claims that this operator may be meant to serve. One whose class is missing or empty could be anyone's. */
function unboundClaims(overview: Overview): Claim[] {
  const { claims, classes, pools, volumes } = overview;
  const offered = new Set([
    ...pools.map(({ spec }) => spec.discovery?.storageClassName),
    ...volumes.map(({ spec }) => spec.storageClassName),
  ]);
  return claims.filter((claim) => {
    if (claim.status?.phase === 'Bound' || isDeleting(claim)) return false;
    if (volumeOf(overview, claim)) return true;
    const storageClass = named(classes, classNameOf(claim));
    if (storageClass?.provisioner === PROVISIONER) return true;
    return storageClass ? offered.has(storageClass.metadata.name) : !claim.spec.volumeName;
  });
}

function volumeOf({ volumes }: Overview, claim: Claim): LocalVolume | undefined {
  return claim.spec.volumeName
    ? named(volumes, claim.spec.volumeName)
    : reservedVolume(volumes, nameOfClaim(claim), claim);
}

/** A claim whose obstacle is known is listed at once, and any other once it has waited too long. */
function unboundFinding(overview: Overview, claim: Claim): Finding | undefined {
  const { metadata, status } = claim;
  const volume = volumeOf(overview, claim);
  if (volume && isInTransit(volume)) return undefined;
  if (volume && status?.phase === 'Lost')
    return { reason: 'ClaimLost', message: 'It has lost its binding to its volume.' };
  // The volume's own problem is listed, with this claim's name.
  if (volume && troubleOf(volume, overview.operator.now)) return undefined;
  if ((volume?.spec.claimRef?.uid ?? metadata.uid) !== metadata.uid) {
    return { reason: 'ClaimReplaced', message: 'Its volume is still reserved for an earlier claim.' };
  }
  const message = pendingCause(
    {
      ...overview,
      ...{ claim, claimName: nameOfClaim(claim), volume, volumeName: volume?.metadata.name ?? claim.spec.volumeName },
      storageClass: named(overview.classes, classNameOf(claim)),
      pods: overview.pendingPods.filter((pod) => claimKeysOf(pod).includes(keyOf(metadata))),
    },
    claim,
  );
  return message === undefined ? undefined : { reason: 'ClaimPending', message };
}

function isInTransit(volume: LocalVolume): boolean {
  return volume.status?.move !== undefined || hasReason(findCondition(volume, 'Ready'), 'Copying');
}

function pendingCause(facts: Facts, claim: Claim): string | undefined {
  const { fault } = claimLink(facts, nameOfClaim(claim));
  // Kubernetes may be about to find a volume that exists, unless the claim names a class that does not.
  const certain = fault?.reason !== 'NoVolume' || (classNameOf(claim) !== '' && !facts.storageClass);
  if (fault && certain) return fault.message;
  const overdue = facts.operator.now - Date.parse(claim.metadata.creationTimestamp) >= STALLED_AFTER_MS;
  if (!overdue || (awaitsPod(facts) && !facts.volumeName)) return undefined;
  const symptom = facts.pods.map((pod) => podSymptom(facts, pod)).find(Boolean);
  return (
    (fault ?? symptom)?.message ??
    (facts.volume ? 'It has not bound to its volume.' : 'No volume has been made for it.')
  );
}

// The problems that `status` finds with space.
import { isDeletedRecord } from '../../api/leaked-volume.ts';
import type { PoolReport } from '../../api/local-node.ts';
import { deletionDelayMs } from '../../api/local-pool.ts';
import { describeBytes } from '../../api/quantity.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import { growthFault } from '../explain/claim.ts';
import { named } from '../shared/cluster.ts';
import { count, firstFew } from '../shared/text.ts';
import { claimsByUse } from '../top/use.ts';
import type { Overview } from './overview.ts';
import type { Problem } from './problem.ts';

const MOST_NAMED = 3;

/** Says who fills a thin pool, who suffers, and what really frees space there. */
export function thinPoolAdvice(overview: Overview, nodeName: string, { name: poolName, thin }: PoolReport) {
  const isHere = ({ spec }: { spec: { nodeName?: string; poolName?: string } }) =>
    spec.nodeName === nodeName && spec.poolName === poolName;
  const claims = claimsByUse(overview.volumes.filter(isHere), overview.snapshots);
  const largest = claims
    .filter(({ thinBytes = 0, snapshotBytes }) => thinBytes + snapshotBytes > 0)
    .slice(0, MOST_NAMED)
    .map(({ name, thinBytes = 0, snapshotBytes }) => {
      const snapshots = snapshotBytes > 0 ? `, and its snapshots book ${describeBytes(snapshotBytes)}` : '';
      return `${name} (${describeBytes(thinBytes)}${snapshots})`;
    });
  const deleted = overview.leaks.filter((leak) => isHere(leak) && isDeletedRecord(leak));
  const victims = firstFew(
    claims.map(({ name }) => name),
    2 * MOST_NAMED,
  );
  const sentences = [
    largest.length > 0 && `The largest are ${largest.join('; ')}.`,
    thin?.pressure && victims && `Writes ${thin.pressure === 'Full' ? 'fail' : 'would fail'} for ${victims}.`,
    'Delete files, claims or snapshots, or set thin.autoExtend and add a disk.',
    deletionDelayMs(named(overview.pools, poolName)) > 0 &&
      'The pool has a deletionDelay, so a deleted claim or snapshot frees nothing until it is purged.',
    deleted.length > 0 && `${count(deleted.length, 'record')} of deleted data could be purged now.`,
  ];
  const command = ['localvolume', 'top', '--node', nodeName, '--pool', poolName];
  return { advice: sentences.filter(Boolean).join(' '), command };
}

export function growthProblems(claims: Claim[]): Problem[] {
  return claims.flatMap((claim) => {
    const { reason, message = '' } = growthFault(claim) ?? {};
    const { name, namespace = '' } = claim.metadata;
    const command = ['localvolume', 'explain', `pvc/${name}`, '-n', namespace];
    return reason ? { subject: `pvc/${name}`, claim: keyOf(claim.metadata), reason, message, command } : [];
  });
}

import { currentCondition } from '../../api/conditions.ts';
import { age } from '../../api/duration.ts';
import { isAcknowledged, isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import { ownerOfRecord } from '../../api/owner.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import { keyOf } from '../../kube/types.ts';
import { readOperator, type Operator } from '../shared/operator.ts';
import type { Session } from '../shared/session.ts';
import type { Style } from '../shared/terminal.ts';
import { count, table } from '../shared/text.ts';
import { claimOfRecord, isReachable, needsAttention, totalBytes, totalSize } from './records.ts';
import { filterLeaks, type Filter } from './select.ts';

const HEADINGS = ['NAME', 'NODE', 'POOL', 'SIZE', 'REASON', 'POLICY', 'WAS', 'STATE', 'AGE'];

export async function showLeaks(session: Session, filter: Filter): Promise<void> {
  const [records, operator] = await Promise.all([filterLeaks(session, filter), readOperator(session)]);
  const leaks = records.filter((record) => !isDeletedRecord(record));
  const deleted = records.filter(isDeletedRecord);
  const held = `Deleted data is no leak, and holds ${totalSize(deleted)} in ${count(deleted.length, 'record')}.`;
  const also = deleted.length > 0 ? [`${held} See: ${session.kubectl(['localvolume', 'undelete'])}`] : [];
  const items = leaks.map((leak) => ({
    name: leak.metadata.name,
    ...leak.spec,
    reachable: isReachable(leak, operator),
    acknowledged: isAcknowledged(leak),
    needsAttention: needsAttention(leak, operator),
    created: leak.metadata.creationTimestamp,
  }));
  session.print({ leaks: items, deleted: { count: deleted.length, bytes: totalBytes(deleted) } }, (style) => {
    if (leaks.length === 0)
      return [`No leaked volumes${session.scope ? ` of namespace ${session.scope}` : ''} are on record.`, ...also];
    return [
      ...table([HEADINGS, ...leaks.map((leak) => row(leak, operator, style))]),
      '',
      `${count(leaks.length, 'record')}, ${totalSize(leaks)}. Next: kubectl localvolume leaks recover|purge|acknowledge NAME`,
      ...also,
    ];
  });
}

function row(leak: LeakedVolume, operator: Operator, style: Style): string[] {
  const { nodeName, poolName, size, reason, deletionPolicy } = leak.spec;
  return [
    ...[leak.metadata.name, nodeName, poolName, describeBytes(toBytes(size))],
    needsAttention(leak, operator) ? style.warn(reason) : reason,
    deletionPolicy,
    whatItWas(leak),
    stateOf(leak, operator) + (isAcknowledged(leak) ? ', acknowledged' : ''),
    age(leak.metadata.creationTimestamp, operator.now),
  ];
}

function whatItWas(leak: LeakedVolume): string {
  const [owner, claim] = [ownerOfRecord(leak), claimOfRecord(leak)];
  if (owner?.kind === 'LocalSnapshot') return `snapshot ${keyOf(owner)}`;
  if (owner?.kind === 'LocalReplica') return `replica ${owner.name}`;
  return claim ? `claim ${keyOf(claim)}` : `volume ${owner?.name ?? 'unknown'}`;
}

function stateOf(leak: LeakedVolume, operator: Operator): string {
  if (!isReachable(leak, operator)) return 'away';
  if (leak.spec.deletionPolicy === 'Retain') return 'on disk';
  const approval = currentCondition(leak, 'DeletionApproved');
  if (approval?.status === 'False') return `purge waits: ${approval.reason}`;
  return currentCondition(leak, 'InUse')?.status === 'True' ? 'purge waits: InUse' : 'purging';
}

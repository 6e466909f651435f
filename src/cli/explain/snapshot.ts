// A snapshot has no pod, claim or PersistentVolume, so its chain is itself, its node and its storage.
import { findCondition } from '../../api/conditions.ts';
import { age } from '../../api/duration.ts';
import { localSnapshots, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { isDeleting } from '../../api/owner.ts';
import { hasReason, isUnderWay } from '../../api/reasons.ts';
import { deletedRecordsOf } from '../../binding/records.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import { keyOf } from '../../kube/types.ts';
import { listLeaks } from '../leaks/records.ts';
import { named, readCluster, type Cluster } from '../shared/cluster.ts';
import type { Session } from '../shared/session.ts';
import { fault, type Fault, type Link } from './chain.ts';
import { deletedFault } from './deleted.ts';
import type { Diagnosis } from './diagnose.ts';
import { checkHosts, controllerFault, recover, remedy } from './remedies.ts';

export async function explainSnapshot(session: Session, name: string): Promise<Diagnosis> {
  const { client, namespace } = session;
  const [cluster, snapshot] = await Promise.all([
    readCluster(session),
    client.get(localSnapshots, { namespace, name }),
  ]);
  if (snapshot) return diagnoseSnapshot(cluster, snapshot);

  const key = keyOf({ namespace, name });
  const records = await listLeaks(client);
  const deleted = deletedRecordsOf(records, { kind: 'snapshot', namespace, name });
  const record = deleted[0] ?? records.find(({ spec }) => spec.formerOwner && keyOf(spec.formerOwner) === key);
  if (!record) throw new Error(`there is no snapshot ${name} in namespace ${namespace}`);
  const missing = `Snapshot ${key} does not exist.`;
  const kept = `${missing} Its data is on record as LeakedVolume ${record.metadata.name}.`;
  const found =
    deleted.length > 0
      ? deletedFault('SnapshotNotFound', missing, deleted, cluster.operator.now)
      : fault('SnapshotNotFound', kept, recover(record));
  const link = { kind: 'Snapshot', name: key, detail: 'does not exist', fault: found } as const;
  return { verdict: 'Broken', links: [link], fault: found };
}

export function snapshotLink(snapshot: LocalSnapshot, now: number): Link {
  const { metadata, spec, status } = snapshot;
  const phase = isDeleting(snapshot) ? 'Deleting' : (status?.phase ?? 'Pending');
  const time = status?.creationTime;
  const taken = time && `taken ${time} (${age(time, now)} ago)`;
  const group = spec.group && `in group ${spec.group.name}`;
  const detail = [phase, status?.capacity, `of claim ${spec.claimName}`, group, taken].filter(Boolean).join(', ');
  return { kind: 'Snapshot', name: keyOf(metadata), detail, waiting: phase !== 'Ready' };
}

export function restorableNote({ metadata, spec }: LocalSnapshot): Fault {
  const target = spec.group ? `group/${spec.group.name}` : metadata.name;
  const restore = remedy('To do that', ['localvolume', 'restore', target, '-n', metadata.namespace ?? '']);
  const company = spec.group ? ', together with the rest of its group' : '';
  return fault('Restorable', `It can be put back under claim ${spec.claimName}${company}.`, restore);
}

export function diagnoseSnapshot(cluster: Cluster, snapshot: LocalSnapshot): Diagnosis {
  const { spec } = snapshot;
  const own = snapshotLink(snapshot, cluster.operator.now);
  const links = [own, ...(spec.nodeName ? placeLinks(cluster, snapshot, spec.nodeName) : [])];

  const found = snapshotFault(cluster, snapshot);
  if (found) {
    const ofNode = ['NodeRemoved', 'NodeNotFound', 'NodeNotReady', 'AgentSilent'].includes(found.reason);
    const ofStorage = found.reason === findCondition(snapshot, 'StorageReady')?.reason;
    const broken = links.find(({ kind }) => (ofNode && kind === 'Node') || (ofStorage && kind === 'Storage')) ?? own;
    broken.fault = found;
    return { verdict: 'Broken', links, fault: found };
  }
  return own.waiting ? { verdict: 'Waiting', links } : { verdict: 'Healthy', links, note: restorableNote(snapshot) };
}

function placeLinks({ nodes, operator }: Cluster, snapshot: LocalSnapshot, nodeName: string): Link[] {
  const node = named(nodes, nodeName);
  const alive = operator.liveAgents.has(nodeName);
  const presence = node && isNodeSilent(node) ? 'NotReady' : 'Ready';
  const storage = alive ? findCondition(snapshot, 'StorageReady') : undefined;
  return [
    {
      kind: 'Node',
      name: nodeName,
      detail: `${node ? presence : 'does not exist'}, agent ${alive ? 'alive' : 'silent'}`,
    },
    {
      kind: 'Storage',
      name: `pool ${snapshot.spec.poolName ?? ''}`,
      detail: storage?.reason ?? 'not reported',
      waiting: storage?.status !== 'True',
    },
  ];
}

function snapshotFault(cluster: Cluster, snapshot: LocalSnapshot): Fault | undefined {
  const ready = findCondition(snapshot, 'Ready');
  const settled = ready?.status === 'True' && !isDeleting(snapshot);
  if (!settled && cluster.operator.controller === 'Silent')
    return controllerFault(cluster, 'nothing happens to the snapshot');
  if (!ready || ready.status === 'True' || isUnderWay(ready) || hasReason(ready, 'Destroying')) return undefined;
  const { claimName, nodeName } = snapshot.spec;
  const claim = ['localvolume', 'explain', `pvc/${claimName}`, '-n', snapshot.metadata.namespace ?? ''];
  return fault(ready.reason, ready.message, nodeName ? checkHosts : remedy('To look at its claim', claim));
}

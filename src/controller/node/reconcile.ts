import { currentCondition } from '../../api/conditions.ts';
import { agentLeaseName, derivedName } from '../../api/identity.ts';
import { localNodes, poolReport, type PoolReport } from '../../api/local-node.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { Annotation, FINALIZER } from '../../api/names.ts';
import { isDeleting, isVolume } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, leases } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { discard } from '../deletion/reclaim.ts';
import { nodeRefusal } from '../pool/reconcile.ts';
import { confirmNodeGone } from '../volume/status.ts';

type Disks = NonNullable<PoolReport['disks']>;

/** Makes volumes of the disks that a node offers, and clears away what the agent of a removed node has left. */
export async function reconcileNode(context: Context, nodeName: string): Promise<Requeue> {
  if (!context.view.nodes.get(nodeName)) return forgetNode(context, nodeName);
  for (const pool of context.view.pools.list()) {
    if (pool.spec.discovery && !isDeleting(pool) && !nodeRefusal(context, pool, nodeName)) {
      await syncDisks(context, pool, nodeName);
    }
  }
  return undefined;
}

async function syncDisks(context: Context, pool: LocalPool, nodeName: string): Promise<void> {
  const { client, view } = context;
  const poolName = pool.metadata.name;
  const { disks = [], identity = '' } = poolReport(view.localNodes.get(nodeName), poolName) ?? {};
  const offered = disks.filter((disk) => disk.state === 'Offered');

  for (const { name: disk, size = '1', volumeMode = 'Filesystem' } of offered) {
    // With the identity, a reinstalled node's disks need not wait for its Lost volumes to be deleted.
    const name = derivedName(`disk-${nodeName}`, nodeName, poolName, identity, disk);
    if (view.volumes.get(name)) continue;
    const storageClassName = pool.spec.discovery?.storageClassName ?? '';
    await client.create(localVolumes, {
      metadata: { name, finalizers: [FINALIZER], annotations: { [Annotation.reclaimPolicySeen]: 'Delete' } },
      spec: {
        nodeName,
        poolName,
        disk,
        size,
        volumeMode,
        storageClassName,
        accessModes: ['ReadWriteOnce'],
        deletionPolicy: 'Delete',
      },
    });
  }

  await discardLapsed(context, poolName, nodeName, offered);
}

/** An offer can lapse between the agent's report and its taking the disk. */
async function discardLapsed(context: Context, poolName: string, nodeName: string, offered: Disks): Promise<void> {
  for (const volume of context.view.ownersOnNode(nodeName).filter(isVolume)) {
    const { disk, volumeID, size, volumeMode } = volume.spec;
    if (volume.spec.poolName !== poolName || !disk || volumeID || isDeleting(volume)) continue;
    const answer = currentCondition(volume, 'StorageReady');
    const refused = hasReason(answer, 'NoRoom', 'Unsupported', 'NotFound');
    const stands = offered.some(
      (offer) => offer.name === disk && offer.size === size && offer.volumeMode === volumeMode,
    );
    if (refused && !stands) await discard(context, volume);
  }
}

async function forgetNode(context: Context, nodeName: string): Promise<Requeue> {
  const { client, view, heartbeats, settings } = context;
  const localNode = view.localNodes.get(nodeName);
  const lease = view.agentLeases.get(keyOf({ namespace: settings.namespace, name: agentLeaseName(nodeName) }));
  if ((!localNode && !lease) || heartbeats.isAlive(nodeName)) return;
  const lastSign = heartbeats.lastSeen(nodeName) ?? Date.parse(localNode?.metadata.creationTimestamp ?? '');
  const remainingMs = lastSign + settings.nodeGraceMs - client.now();
  if (remainingMs > 0) return remainingMs;
  if (!(await confirmNodeGone(context, nodeName))) return;
  if (localNode) await client.delete(localNodes, localNode);
  if (lease) await client.delete(leases, lease);
  return undefined;
}

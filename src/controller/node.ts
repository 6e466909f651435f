import { currentCondition } from '../api/conditions.ts';
import { agentLeaseName, derivedName } from '../api/identity.ts';
import { localNodes, poolReport } from '../api/local-node.ts';
import type { LocalPool } from '../api/local-pool.ts';
import { localVolumes } from '../api/local-volume.ts';
import { Annotation, FINALIZER } from '../api/names.ts';
import { isDeleting, isVolume } from '../api/owner.ts';
import { hasReason, StorageReason } from '../api/reasons.ts';
import type { Requeue } from '../kube/queue.ts';
import { keyOf, leases } from '../kube/types.ts';
import type { Context } from './context.ts';
import { confirmNodeGone } from './owner-status.ts';
import { nodeRefusal } from './pool.ts';
import { discard } from './reclaim.ts';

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
  const disks = poolReport(view.localNodes.get(nodeName), poolName)?.disks ?? [];
  const offered = disks.filter((disk) => disk.state === 'Offered');

  for (const { name: disk, size = '1', volumeMode = 'Filesystem' } of offered) {
    const name = derivedName(`disk-${nodeName}`, nodeName, poolName, disk);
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

  // An offer can lapse between the agent's report and its taking the disk.
  for (const volume of view.ownersOnNode(nodeName).filter(isVolume)) {
    const { disk, volumeID } = volume.spec;
    if (volume.spec.poolName !== poolName || !disk || volumeID || isDeleting(volume)) continue;
    const refused = hasReason(currentCondition(volume, 'StorageReady'), StorageReason.noRoom);
    if (refused && !offered.some(({ name }) => name === disk)) await discard(context, volume);
  }
}

async function forgetNode(context: Context, nodeName: string): Promise<Requeue> {
  const { client, view, heartbeats, settings } = context;
  const localNode = view.localNodes.get(nodeName);
  const lease = view.agentLeases.get(keyOf({ namespace: settings.namespace, name: agentLeaseName(nodeName) }));
  if ((!localNode && !lease) || heartbeats.isAlive(nodeName)) return;
  const lastSign = heartbeats.lastSeen(nodeName) ?? Date.parse(localNode?.metadata.creationTimestamp ?? '');
  const remainingMs = lastSign + settings.nodeGraceMs - Date.now();
  if (remainingMs > 0) return remainingMs;
  if (!(await confirmNodeGone(context, nodeName))) return;
  if (localNode) await client.delete(localNodes, localNode);
  if (lease) await client.delete(leases, lease);
  return undefined;
}

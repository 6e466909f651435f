// A LocalReplica lives for as long as its volume's `status.move` names it, or its restore runs. It ends in one of two
// ways: its storage is handed over to the volume, or it is deleted like any other owner, in deletion/reconcile.ts.
import { isRunning } from '../../api/local-move.ts';
import { localReplicas, type LocalReplica } from '../../api/local-replica.ts';
import { localRestores } from '../../api/local-restore.ts';
import { awaitsReplica, isLegacyMove, localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { FINALIZER } from '../../api/names.ts';
import { hasFinalizer, isDeleting, isReplica, ownerDefinition, storageID, type StorageOwner } from '../../api/owner.ts';
import { toBytes, toQuantity } from '../../api/quantity.ts';
import { addFinalizer, sameJSON } from '../../kube/changes.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { releaseFinalizer } from '../deletion/release.ts';
import { asSuccessor } from '../record/older-copy.ts';
import { firstReportDelay, reportHealth } from '../volume/status.ts';

export function sizeOfReplica({ spec, status }: LocalVolume): number {
  return Math.max(toBytes(status?.capacity ?? 0), toBytes(spec.size));
}

/** The volume must name the replica already, or the replica would be deleted at once. */
export function createReplica(
  { client }: Context,
  volume: LocalVolume,
  { name, ...place }: { name: string; nodeName: string; poolName: string },
): Promise<LocalReplica> {
  const { spec, status } = volume;
  return client.create(localReplicas, {
    metadata: { name, finalizers: [FINALIZER] },
    spec: {
      volume: asSuccessor(volume),
      ...place,
      size: toQuantity(sizeOfReplica(volume)),
      volumeMode: spec.volumeMode,
      fsType: spec.volumeMode === 'Filesystem' ? status?.fsType : undefined,
      encryption: status?.encrypted ? spec.encryption : undefined,
      deletionPolicy: 'Delete',
    },
  });
}

/** Keeps the replica's claim the same as its volume's. Should the replica be kept, it is offered only to that tenant. */
export async function followClaim({ client }: Context, replica: LocalReplica, volume: LocalVolume) {
  const { claim = null } = asSuccessor(volume);
  if (sameJSON(claim, replica.spec.volume.claim)) return replica;
  return client.patch(localReplicas, replica, { spec: { volume: { claim } } });
}

/** Reports on a replica that its volume still waits for, and deletes one that it does not need. */
export async function reconcileReplica(context: Context, key: string): Promise<Requeue> {
  const { client, view } = context;
  const replica = view.owner(key);
  if (!replica || !isReplica(replica) || isDeleting(replica)) return undefined;
  const volume = view.volumes.get(replica.spec.volume.name);
  const restore = replica.spec.source?.restore;
  const isRestoring =
    restore && isRunning(view.restores.get(keyOf(restore)), restore.uid) && !hasTakenOver(volume, replica);
  if (isRestoring === true || awaitsReplica(volume, replica.metadata.name)) {
    const firstReportInMs = firstReportDelay(context, replica);
    await reportHealth(context, await addFinalizer(client, localReplicas, replica, FINALIZER));
    return firstReportInMs;
  }
  if (!(await keepOrHandOver(context, replica))) await client.delete(localReplicas, replica);
  return undefined;
}

/**
 * Returns whether live reads show that the replica's storage is, or may yet become, its volume's. A volume that a restore
 * has made takes the storage over with no switch, so its replica is released here.
 */
export async function keepOrHandOver(context: Context, replica: LocalReplica): Promise<boolean> {
  const { client } = context;
  const { metadata, spec } = replica;
  // The restore is read first. Once that has ended, no volume comes to name the storage any more.
  const restore = spec.source?.restore;
  const live = restore && (await client.get(localRestores, restore).catch(ignoreMissingKind));
  const volume = await client.get(localVolumes, spec.volume).catch(ignoreMissingKind);
  if (needsCopy(volume, metadata.name)) return true;
  if (!restore || !hasTakenOver(volume, replica)) return restore !== undefined && isRunning(live, restore.uid);
  await releaseReplica(context, replica);
  return true;
}

function hasTakenOver(volume: LocalVolume | undefined, replica: LocalReplica): boolean {
  return (
    volume !== undefined &&
    storageID(replica) !== undefined &&
    volume.spec.volumeID === storageID(replica) &&
    hasFinalizer(volume)
  );
}

export function needsCopy(volume: LocalVolume | undefined, name: string): boolean {
  const move = volume?.status?.move;
  return move?.copyName === name && move.stage !== 'Returning';
}

/** Releases the former owner of a switched volume's storage. It needs no record, because the volume names that now. */
export async function handOver(context: Context, volume: LocalVolume): Promise<void> {
  const { client } = context;
  const name = volume.status?.move?.copyName;
  if (!name) return;
  const former = await (isLegacyMove(volume)
    ? client.get(localVolumes, { name })
    : client.get(localReplicas, { name }).catch(ignoreMissingKind));
  if (former && storageID(former) === volume.spec.volumeID) await releaseReplica(context, former);
}

async function releaseReplica(context: Context, former: StorageOwner): Promise<void> {
  const { client } = context;
  const deleting = isDeleting(former) ? former : await client.delete<StorageOwner>(ownerDefinition(former), former);
  if (deleting && hasFinalizer(deleting)) await releaseFinalizer(context, deleting);
}

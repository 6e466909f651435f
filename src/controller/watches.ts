// The kinds of change that several features watch for. Each feature's setup says which of its own keys they wake.
import { isOver } from '../api/local-move.ts';
import { isShared } from '../api/local-pool.ts';
import { isAtWork, type LocalRestore } from '../api/local-restore.ts';
import type { LocalVolume } from '../api/local-volume.ts';
import { isEvacuated, PROVISIONER } from '../api/names.ts';
import { isDeleting, ownerKey, storageID, type StorageOwner } from '../api/owner.ts';
import { readVolumeAnnotation } from '../binding/annotation.ts';
import { claimRefOf } from '../binding/claims.ts';
import { provisionedName } from '../binding/request.ts';
import { sameJSON } from '../kube/changes.ts';
import { claimKeysOf } from '../kube/objects.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { keyOf, type KubeObject, type Node, type ObjectName } from '../kube/types.ts';
import type { Context } from './context.ts';

/** An owner goes by its `ownerKey`, which for any other kind of object is its plain key. */
export function addAll(queue: WorkQueue, objects: KubeObject[]): void {
  for (const object of objects) queue.add(ownerKey(object));
}

/** A Node has come, gone or changed in a way that matters here, or its agent has fallen silent or come back. */
export function onNodeChange({ view, heartbeats }: Context, handler: (nodeName: string) => void): void {
  const essence = (node?: Node) => [node?.metadata.labels, isEvacuated(node), node?.spec, node?.status];
  heartbeats.onChange(handler);
  view.nodes.onChange((node, { previous, deleted }) => {
    if (deleted || !sameJSON(essence(node), essence(previous))) handler(node.metadata.name);
  });
}

/** A pool has come or gone, its spec has changed, or another node has come to serve it. */
export function onPoolChange({ view }: Context, handler: (poolName: string) => void): void {
  view.pools.onChange((pool, { previous, deleted }) => {
    const { name, uid, generation } = pool.metadata;
    const reassigned = isShared(pool) && pool.status?.servedBy !== previous?.status?.servedBy;
    if (deleted || reassigned || uid !== previous?.metadata.uid || generation !== previous.metadata.generation)
      handler(name);
  });
}

/** What these nodes can offer to new volumes may have changed. */
export function onRoomChange(context: Context, handler: (nodeNames: string[]) => void): void {
  const { view } = context;
  const everywhere = () => handler(view.localNodes.list().map(({ metadata }) => metadata.name));
  onNodeChange(context, (nodeName) => handler([nodeName]));
  view.localNodes.onChange(({ metadata }) => handler([metadata.name]));
  view.classes.onChange(({ provisioner }) => provisioner === PROVISIONER && everywhere());
  onPoolChange(context, everywhere);
}

/** An owner or a PV that names this storage has come, has gone or is going. */
export function onStorageChange(context: Context, handler: (volumeID: string) => void): void {
  const changed = (volumeID: string | undefined) => volumeID && handler(volumeID);
  context.view.onOwnerChange((owner, { previous, deleted }) => {
    if (deleted || isDeleting(owner) || storageID(owner) !== (previous && storageID(previous)))
      changed(storageID(owner));
  });
  context.view.persistentVolumes.onChange((pv) => changed(readVolumeAnnotation(pv)?.spec.volumeID));
}

/** The PV or the claim of the volume of this name has changed, or its move or restore has ended. The volume may not exist. */
export function onPublicationChange(context: Context, handler: (volumeName: string) => void): void {
  const { view } = context;
  view.persistentVolumes.onChange(({ metadata }) => handler(metadata.name));
  view.claims.onChange(({ metadata, spec }) => {
    if (spec.volumeName) handler(spec.volumeName);
    // Binding writes the PV first, so that may be all that ties a volume to the claim.
    else for (const pv of view.persistentVolumesForClaim(keyOf(metadata))) handler(pv.metadata.name);
  });
  view.moves.onChange((move, { deleted }) => {
    if (deleted || isOver(move)) for (const name of move.spec.volumeNames) handler(name);
  });
  onRestoreEnd(context, ({ status }) => status?.claims?.forEach(({ volumeName }) => handler(volumeName)));
}

/** A restore that was at work has ended or gone. */
export function onRestoreEnd({ view }: Context, handler: (restore: LocalRestore) => void): void {
  view.restores.onChange((restore, { previous, deleted }) => {
    const isSame = previous?.metadata.uid === restore.metadata.uid;
    if (previous && isAtWork(previous) && (deleted || !isSame || !isAtWork(restore))) handler(previous);
  });
}

/** The claim with this key has changed, or a volume or PV that names it has. */
export function onClaimChange({ view }: Context, handler: (claimKey: string) => void): void {
  const changed = (ref: ObjectName | undefined) => ref && handler(keyOf(ref));
  view.claims.onChange(({ metadata }) => changed(metadata));
  view.persistentVolumes.onChange((pv) => changed(claimRefOf(pv)));
  view.volumes.onChange(({ spec }, { previous }) => [spec.claimRef, previous?.spec.claimRef].forEach(changed));
}

/**
 * Adds to `queue` each owner that `belongs` there, whenever it or anything that it depends on changes. A
 * pool may have very many, so a feature can take those in another way, through `wakePool`.
 */
export function watchOwners(
  context: Context,
  queue: WorkQueue,
  belongs: (owner: StorageOwner) => boolean,
  wakePool = (owners: StorageOwner[]) => addAll(queue, owners),
): void {
  const { view } = context;
  const wake = (owners: StorageOwner[]) => addAll(queue, owners.filter(belongs));
  view.onOwnerChange((owner) => wake([owner]));
  onPublicationChange(context, (name) => wake([view.volumes.get(name) ?? []].flat()));
  onClaimChange(context, (key) => wake(view.snapshotsOfClaim(key)));
  onNodeChange(context, (name) => wake(view.ownersOnNode(name)));
  onPoolChange(context, (name) => wakePool(view.ownersInPool(name).filter(belongs)));
  view.volumes.onChange(({ metadata }) => wake(view.replicasOfVolume(metadata.name)));
  onRestoreEnd(context, ({ status }) => status?.claims?.forEach((it) => wake(view.replicasOfVolume(it.volumeName))));
  view.claims.onChange(({ metadata }) => wake(view.volumesForClaim(keyOf(metadata))));
  view.classes.onChange(({ metadata }) => wake(view.disksOfClass(metadata.name)));
  view.localNodes.onChange(({ metadata, status }, { previous }) => {
    const pressures = (pools = status?.pools) =>
      pools?.flatMap(({ name, thin }) => (thin?.pressure ? [name, thin.pressure] : [])) ?? [];
    const hasPressureChanged = !sameJSON(pressures(), pressures(previous?.status?.pools ?? []));
    if (status?.csi !== previous?.status?.csi || hasPressureChanged) wake(view.ownersOnNode(metadata.name));
  });
  // A pod that cannot start is told what is wrong with its volume.
  view.pendingPods.onChange((pod) => {
    const volumes = claimKeysOf(pod).flatMap(view.volumesForClaim);
    wake(volumes.filter(({ status }) => status?.phase !== 'Ready'));
  });
}

/** Returns the volumes that are being provisioned for claims that still wait. */
export function volumesOfUnboundClaims({ view }: Context): LocalVolume[] {
  return view.claimsNaming('').flatMap((claim) => view.volumes.get(provisionedName(claim)) ?? []);
}

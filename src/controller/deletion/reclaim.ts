// What becomes of a volume when its claim goes.
import { parseVolumeID } from '../../api/identity.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { storageID } from '../../api/owner.ts';
import { liveBoundClaim } from '../../binding/claims.ts';
import { claims, keyOf, persistentVolumes, type Claim, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { mayReclaim } from './judge-reclaim.ts';

/** A change of the PV's reclaim policy carries over to a provisioned volume. An edit of the volume itself stands. */
export async function followReclaimPolicy({ client }: Context, volume: LocalVolume, pv: PersistentVolume) {
  const seen = volume.metadata.annotations?.[Annotation.reclaimPolicySeen];
  const policy = pv.spec.persistentVolumeReclaimPolicy === 'Delete' ? 'Delete' : 'Retain';
  if (seen === undefined || seen === policy) return volume;
  // The way from Retain to Delete must not rest on a stale copy of the PV.
  const confirmed = policy === 'Retain' ? pv : await client.get(persistentVolumes, pv.metadata);
  if (confirmed?.metadata.resourceVersion !== pv.metadata.resourceVersion) return volume;
  return client.patch(localVolumes, volume, {
    metadata: { annotations: { [Annotation.reclaimPolicySeen]: policy } },
    spec: { deletionPolicy: policy },
  });
}

/** The claim that this very object was provisioned for. A restored copy did not make its storage, so it has none. */
export function provisionedClaimUID(volume: LocalVolume): string | undefined {
  const volumeID = storageID(volume);
  if (volumeID && parseVolumeID(volumeID).key !== volume.metadata.uid) return undefined;
  return volume.metadata.annotations?.[Annotation.provisionedFor];
}

export function seenClaimUID({ metadata, status }: LocalVolume): string | undefined {
  return status?.boundClaim?.seenBy === metadata.uid ? status.boundClaim.uid : undefined;
}

/** Deletes the volume if its PV has been released under the policy Delete. Returns whether it did. */
export async function reclaim(context: Context, volume: LocalVolume, pv: PersistentVolume): Promise<boolean> {
  const { client, view } = context;
  const judge = (seen: PersistentVolume | undefined, claim: Claim | undefined, pool: LocalPool | undefined) =>
    mayReclaim({
      reclaimPolicy: seen?.spec.persistentVolumeReclaimPolicy,
      persistentVolumePhase: seen?.status?.phase,
      releasedClaimUID: seen?.spec.claimRef?.uid,
      knownClaimUIDs: [provisionedClaimUID(volume), seenClaimUID(volume)].filter((uid) => uid !== undefined),
      claimed: claim !== undefined || view.claimsNaming(pv.metadata.name).length > 0,
      poolOpen: pool?.spec.holdDeletion === false,
    });
  if (!judge(pv, context.view.boundClaim(pv), view.pools.get(volume.spec.poolName))) return false;

  const livePV = await client.get(persistentVolumes, pv.metadata);
  const pool = await context.live.pool(volume.spec.poolName);
  if (!judge(livePV, await liveBoundClaim(context.client, livePV), pool)) return false;
  await client.delete(localVolumes, volume);
  context.events.normal(volume, 'Reclaiming', 'Its claim was deleted and the reclaim policy is Delete.');
  return true;
}

/** Discards a provisioned volume whose claim went before the storage was ready. Returns whether it did. */
export async function discardIfUnclaimed(context: Context, volume: LocalVolume): Promise<boolean> {
  const uid = provisionedClaimUID(volume);
  const { claimRef, volumeID } = volume.spec;
  if (!uid || !claimRef || volumeID) return false;
  if (context.view.claims.get(keyOf(claimRef))?.metadata.uid === uid) return false;
  if ((await context.client.get(claims, claimRef))?.metadata.uid === uid) return false;
  await discard(context, volume);
  return true;
}

/** Deletes a volume that was never published, and so holds nobody's data, leaving nothing behind. */
export async function discard({ client }: Context, volume: LocalVolume): Promise<void> {
  if (volume.spec.volumeID) throw new Error(`${volume.metadata.name} has been published, and cannot be discarded`);
  // With nothing taken up, Retain has nothing to record and need not wait for an agent.
  const deletionPolicy = storageID(volume) ? 'Delete' : 'Retain';
  await client.delete(localVolumes, await client.patch(localVolumes, volume, { spec: { deletionPolicy } }));
}

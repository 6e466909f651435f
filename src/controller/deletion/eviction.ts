// In an ephemeral pool, frees a StatefulSet from a disk that died with its node.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { isPresent, poolReport } from '../../api/local-node.ts';
import { localPools } from '../../api/local-pool.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting, isVolume } from '../../api/owner.ts';
import { liveBoundClaim } from '../../binding/claims.ts';
import { claimKeysOf } from '../../kube/objects.ts';
import type { Requeue } from '../../kube/queue.ts';
import { claims, keyOf, pods, type Claim, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { confirmNodeGone, nodeMissingSince, reportedSince } from '../volume/status.ts';
import { judgeEviction, tripsBrake } from './judge-eviction.ts';

const RECHECK_MS = 5000;

/** Since when the volume's Node has been gone and silent, or its group has been another. */
function goneSince(context: Context, volume: LocalVolume): number | undefined {
  const { nodeName } = volume.spec;
  const storageReady = findCondition(volume, 'StorageReady');
  if (context.heartbeats.isAlive(nodeName)) {
    return storageReady?.reason === 'PoolReplaced' ? reportedSince(context, volume) : undefined;
  }
  const missingSince = nodeMissingSince(context, volume);
  return missingSince && Math.max(missingSince, context.heartbeats.lastSeen(nodeName) ?? 0);
}

export function isBrakeTripped(context: Context, poolName: string): boolean {
  const { view, settings } = context;
  const volumes = view.ownersInPool(poolName).filter(isVolume);
  const reporting = view.localNodes.list().filter((node) => isPresent(poolReport(node, poolName)));
  const poolNodes = new Set([
    ...reporting.map((node) => node.metadata.name),
    ...volumes.map(({ spec }) => spec.nodeName),
  ]);
  // A missing Node counts at once, even while its last heartbeat is fresh. Unclaimed leftovers never do.
  const gone = volumes.filter(
    (volume) =>
      (!view.nodes.get(volume.spec.nodeName) || goneSince(context, volume) !== undefined) &&
      context.view.boundClaim(view.persistentVolumes.get(volume.metadata.name)),
  );
  return tripsBrake(new Set(gone.map(({ spec }) => spec.nodeName)).size, poolNodes.size, settings.maxMissingNodes);
}

function verdictOn(context: Context, volume: LocalVolume, pool = context.view.pools.get(volume.spec.poolName)) {
  const since = pool?.spec.ephemeral ? goneSince(context, volume) : undefined;
  return judgeEviction({
    now: Date.now(),
    graceMs: context.settings.nodeGraceMs,
    ephemeral: pool?.spec.ephemeral ?? false,
    holdDeletion: pool?.spec.holdDeletion ?? true,
    goneSince: since,
    brakeTripped: since !== undefined && isBrakeTripped(context, volume.spec.poolName),
  });
}

export function brakeNotice(context: Context, volume: LocalVolume): Finding | undefined {
  if (verdictOn(context, volume).action !== 'Brake') return undefined;
  const cause = `Too many nodes of ephemeral pool ${volume.spec.poolName} are gone at once, so no claim is deleted.`;
  return fails(
    'BrakeTripped',
    `${cause} If their disks are really gone, delete the claims or raise --max-missing-nodes.`,
  );
}

export async function evictIfGone(context: Context, volume: LocalVolume, pv: PersistentVolume): Promise<Requeue> {
  const { client } = context;
  if (volume.metadata.annotations?.[Annotation.evictedClaim] && (await finishEviction(context, volume, pv))) return;
  const verdict = verdictOn(context, volume);
  if (verdict.action === 'Wait') return verdict.until - Date.now();
  if (verdict.action === 'Brake') return RECHECK_MS;
  const claim = verdict.action === 'Evict' ? await liveBoundClaim(context.client, pv) : undefined;
  if (!claim) return;

  const { nodeName, poolName } = volume.spec;
  const pool = await client.get(localPools, { name: poolName });
  const confirmed = context.heartbeats.isAlive(nodeName) || (await confirmNodeGone(context, nodeName));
  if (!pool || !confirmed || verdictOn(context, volume, pool).action !== 'Evict') return RECHECK_MS;
  // No user asked for this, so data that does come back is kept.
  const mark =
    volume.metadata.annotations?.[Annotation.evictedClaim] ?? `${claim.metadata.uid} ${volume.spec.deletionPolicy}`;
  await client.patch(localVolumes, volume, {
    metadata: { annotations: { [Annotation.evictedClaim]: mark } },
    spec: { deletionPolicy: 'Retain' },
  });
  const message = `Deleting claim ${keyOf(claim.metadata)}: its disk in ephemeral pool ${poolName} went with node ${nodeName}.`;
  for (const object of [volume, claim]) context.events.warn(object, 'ClaimEvicted', message);
  await deleteClaim(context, claim);
  return undefined;
}

/** Carries on an eviction that has begun. Returns false if it never got as far as deleting the claim. */
async function finishEviction(context: Context, volume: LocalVolume, pv: PersistentVolume): Promise<boolean> {
  const claim = await liveBoundClaim(context.client, pv);
  if (claim && !isDeleting(claim)) {
    if (verdictOn(context, volume).action !== 'Keep') return false;
    await callOff(context, volume);
  } else if (claim) {
    await deleteClaim(context, claim);
  } else if (volume.spec.deletionPolicy === 'Retain') {
    await context.client.delete(localVolumes, volume);
  }
  return true;
}

/** Gives the volume its former policy back, unless its PV has been switched to Retain meanwhile. */
async function callOff({ client }: Context, volume: LocalVolume): Promise<void> {
  const { annotations = {} } = volume.metadata;
  const [, formerPolicy] = annotations[Annotation.evictedClaim]?.split(' ') ?? [];
  const restore = formerPolicy === 'Delete' && annotations[Annotation.reclaimPolicySeen] !== 'Retain';
  await client.patch(localVolumes, volume, {
    metadata: { annotations: { [Annotation.evictedClaim]: null } },
    spec: restore ? { deletionPolicy: 'Delete' } : undefined,
  });
}

/** Its pods go too: they can never start, and while one is scheduled Kubernetes keeps the claim. */
async function deleteClaim({ client }: Context, claim: Claim): Promise<void> {
  const { items } = await client.list(pods, { namespace: claim.metadata.namespace });
  if (!isDeleting(claim)) await client.delete(claims, claim);
  const users = items.filter((pod) => !isDeleting(pod) && claimKeysOf(pod).includes(keyOf(claim.metadata)));
  await Promise.all(users.map((pod) => client.delete(pods, pod)));
}

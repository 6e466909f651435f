// Deletes a volume, a snapshot or a replica, one step in each pass:
// 1. It waits until no claim uses the volume.
// 2. If the data is kept, or no agent can destroy it, `release` writes a record and removes our finalizer.
// 3. Otherwise it removes the PV and sets DeletionApproved, on which the agent destroys the storage.
// 4. When the agent reports NoStorage, `release` removes our finalizer.
import { currentCondition, endOfSecond, fails, type Finding } from '../../api/conditions.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import {
  hasFinalizer,
  isDeleting,
  isReplica,
  isVolume,
  ownerDefinition,
  ownerKey,
  servingNode,
  storageID,
  type StorageOwner,
} from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { followsPolicy, mayPublish, publishes } from '../../binding/annotation.ts';
import { claimOfLivePV } from '../../binding/claims.ts';
import { classReasonToKeep } from '../../binding/policy.ts';
import { classFacts, followedClass } from '../../binding/policy-facts.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import type { Requeue } from '../../kube/queue.ts';
import { persistentVolumes, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { nodeMissingSince } from '../node/absence.ts';
import { finishConversion } from '../publish/replace.ts';
import { unpublish } from '../publish/unpublish.ts';
import { HEARTBEAT_POLL_MS } from '../record/older-copy.ts';
import { endLegacyCopy } from '../replica/legacy.ts';
import { keepOrHandOver } from '../replica/reconcile.ts';
import { reconcileSwitching } from '../switch/volume.ts';
import { activityOf } from '../volume/activity.ts';
import { followPolicy, isBehindOnPolicy, liveClassPolicy, livePolicySources } from '../volume/policy.ts';
import { assignAgent, removalReportDelay, report, reportingFailure } from '../volume/status.ts';
import { claimOn, judgeApproval, waitsOnlyForPV } from './approval.ts';
import { asksToDestroy } from './fate-facts.ts';
import { persistentVolumeInTheWay } from './judge-destruction.ts';
import { judgeRelease, type ReleaseFacts } from './judge-release.ts';
import { fateOfDeleted, release, releaseWithCrd, type DeletionContext } from './release.ts';

const UNSEEN_PV_RECHECK_MS = 1000;
const WAY_OUT = 'To let it go now and keep the data, set deletionPolicy to Retain.';

/** Takes a deleted owner one step towards the release of its finalizer. */
export async function reconcileDeletion(context: DeletionContext, key: string): Promise<Requeue> {
  const owner = context.view.owner(key);
  if (!owner || !isDeleting(owner) || !hasFinalizer(owner)) return;
  // If a replica is still needed, its move or restore is about to fail or to hand it over. Either wakes the next pass.
  if (isReplica(owner) && (await keepOrHandOver(context, owner))) return;
  if (!isVolume(owner)) return deleteOwner(context, owner);
  switch (activityOf(context, owner)) {
    case 'Enlisted':
    case 'Switching':
      return reconcileSwitching(context, owner);
    case 'Converting':
      return finishConversion(context, owner).then(() => 0);
    case 'LegacyCopy':
      return endLegacyCopy(context, owner);
    case 'Idle':
      return deleteOwner(context, owner);
  }
}

async function deleteOwner(context: DeletionContext, owner: StorageOwner): Promise<Requeue> {
  const pv = context.view.persistentVolumes.get(ownerKey(owner));
  const behind = mayStillBeSaved(owner) && isBehindOnPolicy(context, owner);
  const delayMs = behind ? undefined : removalReportDelay(context, owner, pv);
  if (delayMs) return delayMs;
  return reportingFailure(
    () => followAgent(context, owner) ?? advance(context, owner),
    (cause) => wait(context, owner, fails('ReleaseFailed', `A step failed, and will be tried again: ${cause}.`)),
  );
}

/** Whether the data is bound for destruction, so that a Retain on the PV or the StorageClass would make a difference. */
function mayStillBeSaved(owner: StorageOwner): owner is LocalVolume {
  return isVolume(owner) && asksToDestroy(owner);
}

/**
 * Takes the next step from the caches alone, which is enough while an approval stands and the agent is at work or done.
 * Returns undefined if the step needs live reads.
 */
function followAgent(context: DeletionContext, owner: StorageOwner): Promise<Requeue> | undefined {
  const { view, live } = context;
  const { name } = owner.metadata;
  const isPlain =
    isVolume(owner) && !followedClass(owner) && !owner.status?.servedBy && !isBehindOnPolicy(context, owner);
  const isApproved = currentCondition(owner, 'DeletionApproved')?.status === 'True' && live.wasCrdInPlace(owner);
  if (!isPlain || !isApproved || view.persistentVolumes.get(name) || view.claimsNaming(name).length > 0)
    return undefined;
  const facts = releaseFacts(context, owner);
  const verdict = judgeRelease(facts);
  if (verdict.action === 'Destroy') return seekApproval(context, owner, {});
  return verdict.action === 'Release' && facts.agentFoundNothing
    ? release(context, owner, { ...verdict, fate: facts.fate })
    : undefined;
}

/** Takes the next step on live reads of the CRD, the PV and the class. */
async function advance(context: DeletionContext, cached: StorageOwner): Promise<Requeue> {
  const [crdDeleted, sources] = await Promise.all([
    context.live.isCrdDeleted(cached),
    isVolume(cached) ? livePolicySources(context, cached) : undefined,
  ]);
  if (crdDeleted) return releaseWithCrd(context, cached);

  const { volume: followed, sameNamePV } =
    sources && mayStillBeSaved(cached) ? await followPolicy(context, cached, sources) : { volume: cached, ...sources };
  const owner = await assignAgent<StorageOwner>(context, followed, ownerDefinition(cached));
  const volumeID = storageID(owner);
  // A PV whose annotation cannot be read is removed only once a user has deleted it.
  const isOurs = sameNamePV && isDeleting(sameNamePV) ? mayPublish : publishes;
  const pv = isOurs(sameNamePV, volumeID) ? sameNamePV : undefined;
  const bound = await claimOfLivePV(context.client, mayPublish(sameNamePV, volumeID) ? sameNamePV : undefined);
  const claims = [...context.view.claimsNaming(owner.metadata.name), ...(bound ? [bound] : [])];
  const claim = claimOn(owner, sameNamePV, claims);

  const facts = releaseFacts(context, owner, pv, claim);
  const verdict = judgeRelease(facts);
  if (verdict.action === 'Release')
    return release(context, owner, { ...verdict, fate: facts.fate }, bound ? undefined : pv);
  if (verdict.action === 'Destroy') return seekApproval(context, owner, { pv, sameNamePV });
  await wait(context, owner, withNodeState(context, owner, verdict.finding));
  return verdict.until && verdict.until - context.client.now();
}

function releaseFacts(context: Context, owner: StorageOwner, pv?: PersistentVolume, claim?: string): ReleaseFacts {
  const nodeName = servingNode(owner);
  const agentFoundNothing = !nodeName || hasReason(currentCondition(owner, 'StorageReady'), 'NoStorage');
  const mayOwnStorage = storageID(owner) !== undefined && !agentFoundNothing;
  return {
    now: context.client.now(),
    graceMs: context.settings.nodeGraceMs,
    deletedAt: endOfSecond(owner.metadata.deletionTimestamp ?? ''),
    fate: fateOfDeleted(context, owner, context.view.pools.get(owner.spec.poolName ?? '')),
    madeByOperator: isVolume(owner) ? followsPolicy(owner) : isReplica(owner),
    mayOwnStorage,
    agentFoundNothing,
    // A claim that names a volume with neither storage nor PV has nothing to lose.
    claim: mayOwnStorage || pv ? claim : undefined,
    nodeName,
    nodeMissingSince: nodeMissingSince(context, owner),
    agentAlive: context.heartbeats.isAlive(nodeName),
    lastHeartbeat: context.heartbeats.lastSeen(nodeName),
    storageAwaySince: context.outages.since(owner),
  };
}

function withNodeState({ view }: Context, owner: StorageOwner, finding: Finding): Finding {
  const node = view.nodes.get(servingNode(owner));
  if (finding.reason !== 'AgentSilent' || !node || !isNodeSilent(node)) return finding;
  return fails('NodeNotReady', `Node ${node.metadata.name} is not ready. ${finding.message}`);
}

/**
 * Removes the PV once nothing else stands in the way, and then writes the approval on which the agent destroys the
 * storage.
 */
async function seekApproval(
  context: Context,
  owner: StorageOwner,
  { pv, sameNamePV }: Partial<Record<'pv' | 'sameNamePV', PersistentVolume>>,
  unpublishedSince?: number,
): Promise<Requeue> {
  // A PV that has been deleted cannot be brought back, so removing our finalizer from it needs no live reads.
  if (pv && isDeleting(pv) && waitsOnlyForPV(context, owner)) return removePV(context, owner, pv);
  const approval = await judgeApproval(context, owner, unpublishedSince);
  if (pv && approval.reason === 'PersistentVolumeRemains') return removePV(context, owner, pv);
  // The pool has been given a delay that the cache has yet to show, and that change wakes the next pass.
  if (approval.reason === 'DeletionDelayed') return undefined;
  if (approval.reason === 'WaitingForAgent') return wait(context, owner, approval).then(() => HEARTBEAT_POLL_MS);
  if (approval.status !== 'True') return wait(context, owner, approval);
  // The PV has gone since this pass read it, so the next pass must first find out with which policy it went.
  if (mayPublish(sameNamePV, storageID(owner)) || (await hasClassTurnedToKeep(context, owner))) return 0;
  await report(context, owner, 'Deleting', { Ready: agentProgress(owner), DeletionApproved: approval });
  return undefined;
}

/** The approval's listings can take seconds, during which a discovered disk's class may have been made anew. */
async function hasClassTurnedToKeep(context: Context, owner: StorageOwner): Promise<boolean> {
  const now = await liveClassPolicy(context, isVolume(owner) ? followedClass(owner) : undefined);
  return classReasonToKeep(classFacts(owner, now)) !== undefined;
}

/**
 * Removes the PV, and goes on to the approval if this pass has seen its final policy. If someone else removes it first,
 * that wakes the next pass, which works out under which policy it went.
 */
async function removePV(context: Context, stale: StorageOwner, pv: PersistentVolume): Promise<Requeue> {
  const since = performance.now();
  const { owner, remaining } = await unpublish(context, stale, pv);
  if (!remaining && owner.metadata.resourceVersion !== stale.metadata.resourceVersion)
    return seekApproval(context, owner, {}, since);
  // If the PV came and went while the watch was down, no event wakes the next pass.
  if (!remaining) return UNSEEN_PV_RECHECK_MS;
  return (
    removalReportDelay(context, owner, remaining) ?? wait(context, owner, persistentVolumeInTheWay(pv.metadata.name))
  );
}

function agentProgress(owner: StorageOwner): Finding {
  const inUse = currentCondition(owner, 'InUse');
  const storageReady = currentCondition(owner, 'StorageReady');
  if (inUse?.status === 'True') return fails('InUse', `${inUse.message} Deletion goes on once it is free. ${WAY_OUT}`);
  if (storageReady && storageReady.status !== 'True') return fails(storageReady.reason, storageReady.message);
  return fails('Destroying', `The agent on node ${servingNode(owner)} is destroying the storage.`);
}

async function wait(context: Context, owner: StorageOwner, cause: Finding): Promise<undefined> {
  const Ready = fails(cause.reason, `${cause.message} ${WAY_OUT}`);
  await report(context, owner, 'Deleting', { Ready, DeletionApproved: cause });
  return undefined;
}

/**
 * Deletes the PV of a volume that `reclaim` has just deleted, on that function's live reads of the PV and the pool.
 * This is a shortcut: the next pass would do the same, after reading them again.
 */
export async function beginReclaiming(context: Context, volume: LocalVolume, pv: PersistentVolume): Promise<void> {
  const isDestroyed = judgeRelease(releaseFacts(context, volume, pv)).action === 'Destroy';
  if (!isDestroyed || isDeleting(pv) || !waitsOnlyForPV(context, volume)) return;
  if (!(await context.live.isCrdDeleted(volume))) await context.client.delete(persistentVolumes, pv);
}

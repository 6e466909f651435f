import { currentCondition, endOfSecond, fails, type Finding } from '../../api/conditions.ts';
import { recordRetains } from '../../api/leaked-volume.ts';
import { isMoveCopy, type LocalVolume } from '../../api/local-volume.ts';
import {
  hasFinalizer,
  isDeleting,
  isVolume,
  ownerDefinition,
  servingNode,
  storageID,
  type StorageOwner,
} from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { followsPolicy, mayPublish, publishes } from '../../binding/annotation.ts';
import { claimOfLivePV } from '../../binding/claims.ts';
import { delayFacts } from '../../binding/delay-facts.ts';
import { decideFate } from '../../binding/fate.ts';
import { followedClass, ownFacts } from '../../binding/policy-facts.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import type { Requeue } from '../../kube/queue.ts';
import { type PersistentVolume, persistentVolumes } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { isCopyNeeded } from '../move/copy.ts';
import { reconcileMoving } from '../move/volume.ts';
import { nodeMissingSince } from '../node/absence.ts';
import { finishConversion } from '../publish/convert.ts';
import { unpublish } from '../publish/unpublish.ts';
import { removalReportDelay } from '../volume/debounce.ts';
import { assignAgent, report, reportingFailure } from '../volume/status.ts';
import { claimOn, judgeApproval, waitsOnlyForPV } from './approval.ts';
import { followPolicy, isBehindOnPolicy } from './follow-policy.ts';
import { persistentVolumeInTheWay } from './judge-destruction.ts';
import { judgeRelease, type ReleaseFacts } from './judge-release.ts';
import { cachedVerdict, HEARTBEAT_POLL_MS } from './older-copy.ts';
import { liveClassFacts, livePolicySources } from './policy-sources.ts';
import { release, releaseWithCrd } from './sweeper.ts';

const UNSEEN_PV_RECHECK_MS = 1000;
const WAY_OUT = 'To let it go now and keep the data, set deletionPolicy to Retain.';

/** Takes a deleted volume or snapshot one step towards the release of its finalizer. */
export async function reconcileDeletion(context: Context, key: string): Promise<Requeue> {
  const owner = context.view.owner(key);
  if (!owner || !isDeleting(owner) || !hasFinalizer(owner)) return;
  if (isVolume(owner) && owner.status?.move) return reconcileMoving(context, owner);
  if (isVolume(owner) && (await finishConversion(context, owner))) return 0;
  // Its move is about to fail, or to hand it over. Either wakes the next pass.
  if (isVolume(owner) && isMoveCopy(owner) && (await isCopyNeeded(context, owner))) return undefined;
  const behind = mayStillBeSaved(owner) && isBehindOnPolicy(context, owner);
  const delayMs = behind ? undefined : removalReportDelay(context, owner, context.view.persistentVolumes.get(key));
  if (delayMs) return delayMs;
  return reportingFailure(
    () => followAgent(context, owner) ?? advance(context, owner),
    (cause) => wait(context, owner, fails('ReleaseFailed', `A step failed, and will be tried again: ${cause}.`)),
  );
}

/** Whether the data is bound for destruction, so that a Retain on the PV or the StorageClass would make a difference. */
function mayStillBeSaved(owner: StorageOwner): owner is LocalVolume {
  return isVolume(owner) && decideFate(ownFacts(owner)).action === 'Destroy';
}

/**
 * Deletes the PV of a volume that the caller has just deleted on live reads of that PV and the pool. The next pass would
 * do the same, after reading them again.
 */
export async function beginReclaiming(context: Context, volume: LocalVolume, pv: PersistentVolume): Promise<void> {
  const isDestroyed = judgeRelease(releaseFacts(context, volume, pv)).action === 'Destroy';
  if (!isDestroyed || isDeleting(pv) || !waitsOnlyForPV(context, candidateOf(volume))) return;
  if (!(await context.live.isCrdDeleted(volume))) await context.client.delete(persistentVolumes, pv);
}

/** An approval rests on live reads. While it stands and the agent is at work or done, the caches are enough. */
function followAgent(context: Context, owner: StorageOwner): Promise<Requeue> | undefined {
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

async function advance(context: Context, cached: StorageOwner): Promise<Requeue> {
  const [crdDeleted, sources] = await Promise.all([
    context.live.isCrdDeleted(cached),
    isVolume(cached) ? livePolicySources(context, cached) : undefined,
  ]);
  if (crdDeleted) return releaseWithCrd(context, cached);

  const { volume: followed, namesake } =
    sources && mayStillBeSaved(cached) ? await followPolicy(context, cached, sources) : { volume: cached, ...sources };
  const owner = await assignAgent<StorageOwner>(context, followed, ownerDefinition(cached.metadata));
  const volumeID = storageID(owner);
  // A PV whose annotation cannot be read is removed only once a user has deleted it.
  const isOurs = namesake && isDeleting(namesake) ? mayPublish : publishes;
  const pv = isOurs(namesake, volumeID) ? namesake : undefined;
  const bound = await claimOfLivePV(context.client, mayPublish(namesake, volumeID) ? namesake : undefined);
  const claims = [...context.view.claimsNaming(owner.metadata.name), ...(bound ? [bound] : [])];
  const claim = claimOn({ volumeID: volumeID ?? '', owner: owner.metadata }, namesake, claims);

  const facts = releaseFacts(context, owner, pv, claim);
  const verdict = judgeRelease(facts);
  if (verdict.action === 'Release')
    return release(context, owner, { ...verdict, fate: facts.fate }, bound ? undefined : pv);
  if (verdict.action === 'Destroy') return seekApproval(context, owner, { pv, namesake });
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
    fate: decideFate({
      ...ownFacts(owner),
      ...(cachedVerdict(context, owner)?.status === 'False' && { cause: 'SourceLost' }),
      recordRetains: recordRetains(owner, context.view.leaksOfStorage(storageID(owner) ?? '')),
      delay: delayFacts(owner, context.view.pools.get(owner.spec.poolName ?? '')),
    }),
    madeByOperator: isVolume(owner) && (followsPolicy(owner) || isMoveCopy(owner)),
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

function candidateOf(owner: StorageOwner) {
  return { object: owner, volumeID: storageID(owner) ?? '', facts: ownFacts(owner), owner: owner.metadata };
}

async function seekApproval(
  context: Context,
  owner: StorageOwner,
  { pv, namesake }: Partial<Record<'pv' | 'namesake', PersistentVolume>>,
  unpublishedSince?: number,
): Promise<Requeue> {
  const candidate = candidateOf(owner);
  // A PV that has been deleted cannot be brought back, so letting go of it is not worth the costly live reads.
  if (pv && isDeleting(pv) && waitsOnlyForPV(context, candidate)) return removePV(context, owner, pv);
  const approval = await judgeApproval(context, candidate, unpublishedSince);
  if (pv && approval.reason === 'PersistentVolumeRemains') return removePV(context, owner, pv);
  // The pool has been given a delay that the cache has yet to show, and that change wakes the next pass.
  if (approval.reason === 'DeletionDelayed') return undefined;
  if (approval.reason === 'WaitingForAgent') return wait(context, owner, approval).then(() => HEARTBEAT_POLL_MS);
  if (approval.status !== 'True') return wait(context, owner, approval);
  // The PV has gone since this pass read it, so the next pass must first find out with which policy it went.
  if (mayPublish(namesake, candidate.volumeID) || (await hasClassTurnedToKeep(context, owner))) return 0;
  await report(context, owner, 'Deleting', { Ready: agentProgress(owner), DeletionApproved: approval });
  return undefined;
}

/** The approval's listings can take seconds, during which a discovered disk's class may have been made anew. */
async function hasClassTurnedToKeep(context: Context, owner: StorageOwner): Promise<boolean> {
  const classPolicy = await liveClassFacts(context, owner, isVolume(owner) ? followedClass(owner) : undefined);
  return decideFate({ ...ownFacts(owner), classPolicy }).action === 'Keep';
}

/** If the PV goes by another's hand, that wakes the next pass, which must first find out with which policy. */
async function removePV(context: Context, stale: StorageOwner, pv: PersistentVolume): Promise<Requeue> {
  const since = performance.now();
  const { owner, remaining } = await unpublish(context, stale, pv);
  if (!remaining && owner.metadata.resourceVersion !== stale.metadata.resourceVersion)
    return seekApproval(context, owner, {}, since);
  // A PV that has come and gone while the watch was down wakes nothing.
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

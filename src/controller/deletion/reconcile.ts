import { currentCondition, endOfSecond, fails, findCondition, type Finding } from '../../api/conditions.ts';
import { Annotation, FINALIZER } from '../../api/names.ts';
import type { StorageOwner } from '../../api/owner.ts';
import { hasFinalizer, isDeleting, isVolume, ownerDefinition, servingNode, storageID } from '../../api/owner.ts';
import { hasReason, isStorageAway } from '../../api/reasons.ts';
import { mayPublish, publishes } from '../../binding/annotation.ts';
import { liveBoundClaim } from '../../binding/claims.ts';
import { removeFinalizer } from '../../kube/changes.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, persistentVolumes, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { removePersistentVolume } from '../publish/persistent-volume.ts';
import { removalReportDelay } from '../volume/debounce.ts';
import { assignAgent, nodeMissingSince, report, reportedSince, reportingFailure } from '../volume/status.ts';
import { claimOn, judgeApproval } from './approval.ts';
import { judgeRelease, type ReleaseFacts } from './judge-release.ts';
import { followReclaimPolicy } from './reclaim.ts';
import { release } from './sweeper.ts';

const WAY_OUT = 'To let it go now and keep the data, set deletionPolicy to Retain.';

/** Takes a deleted volume or snapshot one step towards the release of its finalizer. */
export async function reconcileDeletion(context: Context, key: string): Promise<Requeue> {
  const owner = context.view.owner(key);
  if (!owner || !isDeleting(owner) || !hasFinalizer(owner)) return;
  const pv = context.view.persistentVolumes.get(key);
  // Until the PV has gone, switching it to Retain still saves the data.
  const switched =
    pv?.spec.persistentVolumeReclaimPolicy === 'Retain' &&
    owner.metadata.annotations?.[Annotation.reclaimPolicySeen] === 'Delete';
  const delayMs = switched ? undefined : removalReportDelay(owner, pv);
  if (delayMs) return delayMs;
  return reportingFailure(
    () => advance(context, owner),
    (cause) => wait(context, owner, fails('ReleaseFailed', `A step failed, and will be tried again: ${cause}.`)),
  );
}

async function advance(context: Context, cached: StorageOwner): Promise<Requeue> {
  const { client } = context;
  const definition = ownerDefinition(cached.metadata);
  const [crdDeleted, namesake] = await Promise.all([
    context.live.isCrdDeleted(cached),
    isVolume(cached) ? client.get(persistentVolumes, cached.metadata) : undefined,
  ]);
  if (crdDeleted) {
    await removeFinalizer(client, definition, cached, FINALIZER);
    context.log.warn('released with its CRD; the data and the PersistentVolume are untouched', {
      key: keyOf(cached.metadata),
    });
    return;
  }

  // A PV whose record cannot be read is removed only once a user has deleted it.
  const ours = namesake && isDeleting(namesake) ? mayPublish : publishes;
  const pv = ours(namesake, storageID(cached)) ? namesake : undefined;
  const kept = pv?.spec.persistentVolumeReclaimPolicy === 'Retain';
  const followed = kept && isVolume(cached) ? await followReclaimPolicy(context, cached, pv) : cached;
  const owner = await assignAgent(context, followed, definition);
  const bound = await liveBoundClaim(context.client, mayPublish(namesake, storageID(cached)) ? namesake : undefined);
  const claims = [...context.view.claimsNaming(owner.metadata.name), ...(bound ? [bound] : [])];
  const claim = claimOn({ volumeID: storageID(owner) ?? '', owner: owner.metadata }, namesake, claims);

  const verdict = judgeRelease(releaseFacts(context, owner, pv, claim));
  if (verdict.action === 'Release') return release(context, owner, verdict, bound ? undefined : pv);
  if (verdict.action === 'Destroy') return seekApproval(context, owner, pv);
  await wait(context, owner, withNodeState(context, owner, verdict.finding));
  return verdict.until && verdict.until - Date.now();
}

function releaseFacts(context: Context, owner: StorageOwner, pv?: PersistentVolume, claim?: string): ReleaseFacts {
  const nodeName = servingNode(owner);
  const answer = currentCondition(owner, 'StorageReady');
  const agentFoundNothing = !nodeName || hasReason(answer, 'NoStorage');
  const mayOwnStorage = storageID(owner) !== undefined && !agentFoundNothing;
  return {
    now: Date.now(),
    graceMs: context.settings.nodeGraceMs,
    deletedAt: endOfSecond(owner.metadata.deletionTimestamp ?? ''),
    policy: owner.spec.deletionPolicy,
    mayOwnStorage,
    agentFoundNothing,
    // A claim that names a volume with neither storage nor PV has nothing to lose.
    claim: mayOwnStorage || pv ? claim : undefined,
    nodeName,
    nodeMissingSince: nodeMissingSince(context, owner),
    agentAlive: context.heartbeats.isAlive(nodeName),
    lastHeartbeat: context.heartbeats.lastSeen(nodeName),
    storageAwaySince: isStorageAway(findCondition(owner, 'StorageReady')) ? reportedSince(context, owner) : undefined,
  };
}

function withNodeState({ view }: Context, owner: StorageOwner, finding: Finding): Finding {
  const node = view.nodes.get(servingNode(owner));
  if (finding.reason !== 'AgentSilent' || !node || !isNodeSilent(node)) return finding;
  return fails('NodeNotReady', `Node ${node.metadata.name} is not ready. ${finding.message}`);
}

async function seekApproval(context: Context, owner: StorageOwner, pv?: PersistentVolume): Promise<Requeue> {
  const approval = await judgeApproval(context, {
    object: owner,
    volumeID: storageID(owner) ?? '',
    owner: owner.metadata,
  });
  const remaining =
    approval.reason === 'PersistentVolumeRemains' && pv ? await removePersistentVolume(context, pv) : undefined;
  const delayMs = removalReportDelay(owner, remaining);
  if (delayMs) return delayMs;
  if (approval.status !== 'True') return wait(context, owner, approval);
  await report(context, owner, 'Deleting', { Ready: agentProgress(owner), DeletionApproved: approval });
  return undefined;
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

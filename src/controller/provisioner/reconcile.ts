// Provisions a claim: chooses a node and creates the LocalVolume, from which volume/reconcile.ts goes on.
import { currentCondition, findCondition } from '../../api/conditions.ts';
import { poolRefusal } from '../../api/local-pool.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation, FINALIZER, KubernetesAnnotation, PROVISIONER } from '../../api/names.ts';
import { isDeleting, storageID } from '../../api/owner.ts';
import { hasReason, isStorageAway, isUnderWay } from '../../api/reasons.ts';
import { isBound } from '../../binding/claims.ts';
import { firstNotes } from '../../binding/policy-notes.ts';
import { classNameOf, poolNameOf, provisionedName, readRequest, type Request } from '../../binding/request.ts';
import { ApiError } from '../../kube/errors.ts';
import { EVENT_REPEAT_MS } from '../../kube/events.ts';
import type { Requeue } from '../../kube/queue.ts';
import { claims, keyOf, type Claim, type StorageClass } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { withAttributes } from '../csi/attributes.ts';
import { discard } from '../deletion/reclaim.ts';
import { requestedBytes, type Placement, type Provisioning } from './placement.ts';
import { claimRefusal } from './refusals.ts';
import { deletedDiskAdvice, whyNoRoomAnywhere } from './room.ts';
import { copyOn, populatorOf, resolveSource, type Copy } from './source.ts';

const selectedNode = (claim: Claim) => claim.metadata.annotations?.[KubernetesAnnotation.selectedNode];

/** Kubernetes adds this annotation once it has found no existing PV to bind. */
const isHandedToUs = (claim: Claim) =>
  claim.metadata.annotations?.[KubernetesAnnotation.storageProvisioner] === PROVISIONER;

/** Makes a LocalVolume for a claim of one of our StorageClasses, or says on the claim why not. */
export async function reconcileClaim(context: Context, placement: Placement, key: string): Promise<Requeue> {
  const claim = context.view.claims.get(key);
  if (!claim || isDeleting(claim) || claim.spec.volumeName) {
    placement.forget(key);
    return;
  }
  const volume = context.view.volumes.get(provisionedName(claim));
  const refusal = await (volume
    ? superviseVolume(context, placement, claim, volume)
    : provision(context, placement, claim));
  if (!refusal) return;
  placement.unreserve(key);
  context.events.warn(claim, 'ProvisioningFailed', refusal);
  return EVENT_REPEAT_MS;
}

async function provision(context: Context, placement: Placement, claim: Claim): Promise<string | undefined> {
  const { view } = context;
  const storageClass = view.classes.get(classNameOf(claim));
  if (storageClass?.provisioner !== PROVISIONER) return deletedDiskAdvice(context, claim);
  if (awaitsOtherVolume(context, claim)) return undefined;
  const request = withAttributes(context, claim, readRequest(claim, storageClass));
  if (typeof request === 'string') return request;
  const pool = view.pools.get(request.poolName);
  if (!pool || isDeleting(pool)) return `LocalPool ${request.poolName} does not exist or is being deleted. Create it.`;
  if (pool.spec.discovery) return `Pool ${request.poolName} offers whole disks. Claim them by its storageClassName.`;
  const copy = resolveSource(context, claim, request);
  if (typeof copy === 'string') return copy;
  const refusal =
    poolRefusal(pool, { ...request, ...copy }) ?? claimRefusal(context, { claim, storageClass, pool }, request);
  if (refusal) return refusal;

  const provisioning = { claim, storageClass, pool };
  if (waitsForPod(claim, storageClass)) return awaitPod(context, placement, provisioning, copy);
  if (!isHandedToUs(claim)) return undefined;
  if (await hasStaleDelete(context, storageClass)) return undefined;
  // A copy is made beside its source, whichever node was selected; the PV's affinity then brings the pod there.
  return isTiedToSource(copy)
    ? create(context, claim, { ...request, ...copy, mkfsOptions: undefined })
    : place(context, placement, provisioning, request, copy);
}

function waitsForPod(claim: Claim, { volumeBindingMode }: StorageClass): boolean {
  return volumeBindingMode === 'WaitForFirstConsumer' && !selectedNode(claim);
}

/** Whether the claim has a PV already or has been handed one, or another program is going to bring one. */
function awaitsOtherVolume({ view, events }: Context, claim: Claim): boolean {
  if (view.persistentVolumes.get(provisionedName(claim))) return true;
  const handedOver = view
    .persistentVolumesForClaim(keyOf(claim.metadata))
    .some((pv) => !isDeleting(pv) && isBound(pv, claim));
  const populator = handedOver ? undefined : populatorOf(claim);
  if (populator)
    events.normal(
      claim,
      'WaitingForPopulator',
      `No blank volume is made: ${populator} is to bring one. If this stays, check that it runs.`,
    );
  return handedOver || populator !== undefined;
}

/** Whether the cached class says Delete, and has been replaced since. A volume must not copy that policy. */
async function hasStaleDelete({ live }: Context, { metadata, reclaimPolicy }: StorageClass): Promise<boolean> {
  return reclaimPolicy !== 'Retain' && (await live.storageClass(metadata.name))?.metadata.uid !== metadata.uid;
}

/** A pod with spec.nodeName never meets the scheduler, so we select its node in the scheduler's place. */
async function awaitPod(
  context: Context,
  placement: Placement,
  provisioning: Provisioning,
  copy?: Copy,
): Promise<string | undefined> {
  const key = keyOf(provisioning.claim.metadata);
  const pods = context.view.pendingPodsOfClaim(key);
  if (pods.length === 0) placement.unreserve(key);
  const nodeName = pods.find((pod) => pod.spec.nodeName)?.spec.nodeName;
  if (pods.length === 0) return undefined;
  if (!nodeName) {
    // The scheduler sees that no node has room and selects none, so nothing else would tell the claim why.
    const advice = whyNoRoomAnywhere(context, provisioning.pool, requestedBytes(provisioning.claim));
    return advice && `No node has room for it in pool ${provisioning.pool.metadata.name}. ${advice}`;
  }
  const astray = isTiedToSource(copy) && copy.nodeName !== nodeName;
  const refusal = astray
    ? `A copy is made beside its source, on node ${copy.nodeName}.`
    : placement.refusal(provisioning, nodeName);
  if (refusal) return `${refusal} The pod is pinned to node ${nodeName} by spec.nodeName.`;
  await selectNode(context, provisioning.claim, nodeName);
  return undefined;
}

async function place(
  context: Context,
  placement: Placement,
  provisioning: Provisioning,
  request: Request,
  copy?: Copy,
): Promise<string | undefined> {
  const { claim, pool } = provisioning;
  const beside =
    copy?.sourcePool === pool && !placement.refusal(provisioning, copy.nodeName) ? copy.nodeName : undefined;
  const nodeName = selectedNode(claim) ?? beside ?? placement.choose(provisioning);
  if (!nodeName) {
    if (request.publish === 'CSI' && !context.view.localNodes.list().some(({ status }) => status?.csi))
      return 'Its StorageClass has publish: CSI, which no agent serves. Set csi.enabled in the chart.';
    const advice =
      whyNoRoomAnywhere(context, provisioning.pool, requestedBytes(claim)) ?? 'See kubectl get localnodes.';
    return `No allowed node with a live agent has room for ${request.size} in pool ${request.poolName}. ${advice}`;
  }
  const refusal = placement.refusal(provisioning, nodeName);
  if (refusal) return tryAnotherNode(context, claim, refusal);
  const fields = copy ? copyOn(context, copy, pool, nodeName) : { nodeName };
  if (typeof fields === 'string') return fields;
  placement.reserve(provisioning, nodeName);
  return create(context, claim, { ...request, ...fields });
}

/** Whether the volume must be made on the node of its source. */
function isTiedToSource(copy: Copy | undefined): copy is Copy & { sourcePool: undefined } {
  return copy !== undefined && !copy.sourcePool;
}

async function create({ client, log }: Context, claim: Claim, spec: LocalVolume['spec']): Promise<string | undefined> {
  const name = provisionedName(claim);
  const annotations = {
    [Annotation.provisionedFor]: claim.metadata.uid,
    ...firstNotes({ reclaimPolicySeen: spec.deletionPolicy }),
  };
  try {
    await client.create(localVolumes, { metadata: { name, annotations, finalizers: [FINALIZER] }, spec });
  } catch (error) {
    if (error instanceof ApiError && error.code === 422)
      return `The StorageClass makes no valid volume. ${error.status.message ?? ''}`;
    throw error;
  }
  log.info('making a volume', { claim: keyOf(claim.metadata), name, node: spec.nodeName });
  return undefined;
}

/** Passes the volume's trouble on to its claim, and gives up a node that cannot serve it. */
async function superviseVolume(
  context: Context,
  placement: Placement,
  claim: Claim,
  volume: LocalVolume,
): Promise<string | undefined> {
  const key = keyOf(claim.metadata);
  const { nodeName, volumeID, source } = volume.spec;
  const ready = findCondition(volume, 'Ready');
  placement.unreserve(key);
  // A volume reports its routine steps only when they take long.
  if (isUnderWay(ready) && !isDeleting(volume))
    context.events.normal(claim, 'Provisioning', `Making LocalVolume ${volume.metadata.name} on node ${nodeName}.`);
  if (!ready || ready.status === 'True' || isUnderWay(ready)) return undefined;
  if (isDeleting(volume)) return isHeldUp(volume) ? `Its former volume must go first. ${ready.message}` : undefined;
  if (volumeID || (source && !source.copyAcrossNodes)) return ready.message;
  // A node that is gone or silent is not noted as failed: it is passed over anyway, and is usable once it is back.
  if (isRefusedByAgent(volume)) placement.noteRefusal(key, nodeName, ready.message);
  else if (isFailing(volume) && hasAlternative(context, placement, claim, nodeName))
    placement.noteFailure(key, nodeName);
  else if (!isNodeUnreachable(volume)) return ready.message;
  await discard(context, volume);
  return tryAnotherNode(context, claim, ready.message);
}

function isRefusedByAgent(volume: LocalVolume): boolean {
  const storageReady = currentCondition(volume, 'StorageReady');
  return hasReason(storageReady, 'NoRoom', 'NodeNotSelected') || isStorageAway(storageReady);
}

function isHeldUp(volume: LocalVolume): boolean {
  const ready = currentCondition(volume, 'Ready');
  return ready !== undefined && !hasReason(ready, 'Destroying');
}

function isFailing(volume: LocalVolume): boolean {
  const storageReady = currentCondition(volume, 'StorageReady');
  return hasReason(storageReady, 'CommandFailed', 'CommandTimedOut', 'PoolDegraded', 'CopyFailed');
}

function hasAlternative({ view }: Context, placement: Placement, claim: Claim, nodeName: string): boolean {
  const storageClass = view.classes.get(classNameOf(claim));
  const pool = storageClass && view.pools.get(poolNameOf(storageClass));
  if (!storageClass || !pool) return false;
  return placement.mayTryElsewhere({ claim, storageClass, pool }, nodeName);
}

function isNodeUnreachable(volume: LocalVolume): boolean {
  const ready = findCondition(volume, 'Ready');
  return hasReason(ready, 'NodeNotFound') || (hasReason(ready, 'AgentSilent') && !storageID(volume));
}

async function tryAnotherNode(context: Context, claim: Claim, cause: string): Promise<string> {
  if (selectedNode(claim)) await selectNode(context, claim, null);
  return `${cause} Another node will be tried.`;
}

function selectNode({ client }: Context, claim: Claim, nodeName: string | null) {
  return client.patch(claims, claim, { metadata: { annotations: { [KubernetesAnnotation.selectedNode]: nodeName } } });
}

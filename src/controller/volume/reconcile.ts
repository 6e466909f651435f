// Makes a volume and keeps it published, one step in each pass:
// 1. It adds our finalizer. The agent creates storage only once that is there.
// 2. When the agent reports the storage ready, it copies the volume ID into the spec.
// 3. It creates the PersistentVolume.
// 4. From then on it keeps the two in agreement, until the volume is reclaimed or deleted.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { deletionDelayMs } from '../../api/local-pool.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { FINALIZER } from '../../api/names.ts';
import { hasFinalizer, isDeleting, preparedID, storageID } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { isBeingImported, publishes, readVolumeAnnotation } from '../../binding/annotation.ts';
import { formatClaimCopy } from '../../binding/claim-copy.ts';
import { liveBoundClaim, provisionedClaimUID } from '../../binding/claims.ts';
import { seenReclaimPolicy } from '../../binding/policy-facts.ts';
import { writeNotes } from '../../binding/policy-notes.ts';
import { addFinalizer } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { persistentVolumes, type Claim, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { brakeNotice, evictIfGone } from '../deletion/eviction.ts';
import { discardIfUnclaimed, reclaim } from '../deletion/reclaim.ts';
import { claimNotice, syncBinding, type Published } from '../publish/binding.ts';
import {
  beginPublishing,
  createPersistentVolume,
  isPublishable,
  placementObstacle,
} from '../publish/persistent-volume.ts';
import { CONVERSION_POLL_MS, convertIfOutdated, missingPlugin, wakeLostClaim } from '../publish/replace.ts';
import { removeOwnerless, unpublish } from '../publish/unpublish.ts';
import { endLegacyCopy } from '../replica/legacy.ts';
import { autoGrow, growUpToOf } from '../space/auto-grow.ts';
import { reconcileSwitching } from '../switch/volume.ts';
import { activityOf } from './activity.ts';
import { syncSize } from './growth.ts';
import { pollsForRename, renameImportedLV } from './imported.ts';
import { notifyUsers, notifyWaitingClaims } from './notify.ts';
import { followPolicyIfBehind } from './policy.ts';
import { rebuildVolume } from './rebuild.ts';
import { assignAgent, firstReportDelay, reportHealth, reportingFailure } from './status.ts';

const PUBLISHING = fails('Publishing', 'Its PersistentVolume is about to be published.');
const PV_GOING = fails(
  'PersistentVolumeRemains',
  'Its deleted PersistentVolume is replaced once it has gone. Check its finalizers.',
);

/** Reconciles a LocalVolume that is not being deleted, and the PersistentVolume of the same name. */
export async function reconcileVolume(context: Context, name: string): Promise<Requeue> {
  const cached = context.view.volumes.get(name);
  if (!cached) return rebuildVolume(context, name);
  if (isDeleting(cached) || (await discardIfUnclaimed(context, cached))) return;

  switch (activityOf(context, cached)) {
    case 'LegacyCopy':
      return endLegacyCopy(context, cached);
    case 'Switching':
      return reconcileSwitching(context, cached);
    case 'Enlisted':
    case 'Converting':
    case 'Idle':
      return makeAndPublish(context, cached);
  }
}

async function makeAndPublish(context: Context, cached: LocalVolume): Promise<Requeue> {
  const firstReportInMs = firstReportDelay(context, cached);
  const { volume: followed, sameNamePV } = await followPolicyIfBehind(context, cached);
  const identified = await addFinalizerAndID(context, await assignAgent(context, followed, localVolumes));
  const publishing = !sameNamePV && isPublishable(context, identified);
  const volume = publishing ? await beginPublishing(context, identified) : identified;
  const wasJustWritten = volume !== cached;
  const publish = async () => {
    const pv = publishing ? await createPersistentVolume(context, volume, wasJustWritten) : sameNamePV;
    return reconcilePublication(context, volume, pv);
  };
  const published = await reportingFailure(publish, (cause) =>
    reportHealth(context, volume, fails('PublishFailed', `A write failed, and will be tried again: ${cause}`)),
  );
  const isWaiting = hasReason(published && findCondition(published.volume, 'Ready'), 'ConversionWaiting');
  const evictionInMs = published && (await evictIfGone(context, published.volume, published.pv));
  return evictionInMs ?? firstReportInMs ?? (isWaiting || pollsForRename(volume) ? CONVERSION_POLL_MS : undefined);
}

async function reconcilePublication(
  context: Context,
  volume: LocalVolume,
  pv?: PersistentVolume,
): Promise<Published | undefined> {
  if (pv && publishes(pv, volume.spec.volumeID)) return keepInAgreement(context, volume, pv);
  if (pv && hasFinalizer(pv) && (await isDeletedAndUnbound(context, pv))) await removeOwnerless(context, pv);
  await reportHealth(context, volume, unpublishedObstacle(context, volume, pv));
  return undefined;
}

/** Adds the finalizer, before which no agent makes storage, and fills in the volume ID. */
async function addFinalizerAndID(context: Context, volume: LocalVolume): Promise<LocalVolume> {
  const unidentified = !volume.spec.volumeID;
  const volumeID = unidentified ? (preparedID(volume) ?? (await inheritedID(context, volume))) : undefined;
  if (!volumeID) return addFinalizer(context.client, localVolumes, volume, FINALIZER);
  const finalizers = [...new Set(volume.metadata.finalizers).add(FINALIZER)];
  // Note that it has never been published, or its missing PV would be taken for one deleted while nobody watched.
  const waits = preparedID(volume) && seenReclaimPolicy(volume) === 'Delete' && !isPublishable(context, volume);
  const annotations = waits ? writeNotes(volume, { unpublished: true }) : undefined;
  return context.client.patch(localVolumes, volume, { metadata: { finalizers, annotations }, spec: { volumeID } });
}

/** Returns the volume ID in a PV that an earlier volume of this name has left, so a manifest finds its data again. */
async function inheritedID({ client, view }: Context, volume: LocalVolume): Promise<string | undefined> {
  if (storageID(volume)) return undefined;
  const cached = view.persistentVolumes.get(volume.metadata.name);
  const pv = cached ?? (hasFinalizer(volume) ? undefined : await client.get(persistentVolumes, volume.metadata));
  const former = pv && hasFinalizer(pv) ? readVolumeAnnotation(pv)?.spec : undefined;
  const samePlace = former?.nodeName === volume.spec.nodeName && former.poolName === volume.spec.poolName;
  return samePlace ? former.volumeID : undefined;
}

function unpublishedObstacle(
  context: Context,
  volume: LocalVolume,
  sameNamePV?: PersistentVolume,
): Finding | undefined {
  if (isBeingImported(sameNamePV)) {
    const advice = `If this stays, finish it: kubectl localvolume import ${volume.metadata.name}`;
    return preparedID(volume) ? fails('Importing', `The former PV has yet to be replaced. ${advice}`) : undefined;
  }
  if (sameNamePV) {
    const advice = 'Delete that PersistentVolume, or create this volume under another name.';
    return fails(
      'PersistentVolumeConflict',
      `A PersistentVolume of this name stands for other storage, or has lost its annotation. ${advice}`,
    );
  }
  if (!preparedID(volume) || !context.view.nodes.get(volume.spec.nodeName)) return undefined;
  return placementObstacle(context, volume) ?? PUBLISHING;
}

/** Keeps a published volume and its PV in agreement. Returns them, unless one of the two is now being deleted. */
async function keepInAgreement(
  context: Context,
  stale: LocalVolume,
  stalePV: PersistentVolume,
): Promise<Published | undefined> {
  const { notice, ...bound } = await syncBinding(context, { volume: stale, pv: stalePV });
  if (await reclaim(context, bound.volume, bound.pv)) return;
  const conversion = await replaceIfOutdated(context, bound, notice);
  if (conversion === true) return;
  // A PV that a user has deleted is published anew once it has gone, still reserved for its last claim.
  if (await isDeletedAndUnbound(context, bound.pv)) {
    const { owner } = await unpublish(context, bound.volume, bound.pv);
    await reportHealth(context, owner, PV_GOING);
    return;
  }

  const kept = isDeleting(bound.pv)
    ? bound.pv
    : await addFinalizer(context.client, persistentVolumes, bound.pv, FINALIZER);
  await wakeLostClaim(context, kept);
  const { volume, pv } = await syncSize(context, { volume: bound.volume, pv: kept });
  const claim = context.view.boundClaim(pv);
  // A claim that the PV is only reserved for has never held the data, so its deletion must not reclaim it.
  const boundClaim = claim?.spec.volumeName ? bindingTo(context, volume, claim) : undefined;
  // A new volume's claim is about to bind, so the report can wait for that.
  if (!boundClaim && provisionedClaimUID(volume) && firstReportDelay(context, volume)) return { volume, pv };
  const obstacle = brakeNotice(context, volume) ?? publishedObstacle(context, { volume, pv }, notice ?? conversion);
  const reported = await reportHealth(context, volume, obstacle, {
    boundClaim,
    savedMetadata: isDeleting(pv) ? undefined : null,
    claimCopy: claim && claimCopyFor(context, volume, claim),
    growUpTo: growUpToOf(context, volume, claim),
  });
  if (claim) await notifyUsers(context, volume, reported, await autoGrow(context, reported, claim));
  else notifyWaitingClaims(context, pv);
  return { volume: reported, pv };
}

/** The namespace's UID is noted now, because it may be gone by the time that the data goes on record. */
function bindingTo({ view }: Context, { metadata, status }: LocalVolume, claim: Claim) {
  const { uid, namespace } = claim.metadata;
  const noted = status?.boundClaim?.uid === uid ? status.boundClaim.namespaceUID : undefined;
  // A merge patch would keep the UID that was noted for an earlier claim, so an unknown one is written as empty.
  return { uid, seenBy: metadata.uid, namespaceUID: view.namespaceUID(namespace, claim) ?? noted ?? '' };
}

/** Returns true once the PV is on its way out, or else what its replacement waits for. */
async function replaceIfOutdated(context: Context, published: Published, rebinding: Finding | undefined) {
  // A move, a restore or the undoing of an import, has its own plans for the PV.
  if (published.volume.status?.move || published.volume.spec.import?.undo) return rebinding;
  const conversion = await convertIfOutdated(context, published);
  return conversion ?? rebinding ?? renameImportedLV(context, published);
}

function publishedObstacle(context: Context, { volume, pv }: Published, waiting?: Finding): Finding | undefined {
  if (!preparedID(volume) || !context.view.nodes.get(volume.spec.nodeName)) return undefined;
  return placementObstacle(context, volume, pv) ?? noticeOf(context, { volume, pv }, waiting);
}

function noticeOf(context: Context, { volume, pv }: Published, waiting?: Finding): Finding | undefined {
  if (hasReason(findCondition(volume, 'StorageReady'), 'Fenced'))
    return fails('Fenced', 'Its move or restore has been called off, and the agent has yet to lift the fence.');
  const noCSI = pv.spec.csi && missingPlugin(context, volume);
  return noCSI ? fails('CSIDisabled', `No pod can start with it. ${noCSI}`) : (waiting ?? claimNotice({ volume, pv }));
}

function claimCopyFor({ view }: Context, volume: LocalVolume, claim: Claim): string | null {
  return deletionDelayMs(view.pools.get(volume.spec.poolName)) > 0 ? formatClaimCopy(claim) : null;
}

async function isDeletedAndUnbound(context: Context, pv: PersistentVolume): Promise<boolean> {
  return isDeleting(pv) && !context.view.boundClaim(pv) && !(await liveBoundClaim(context.client, pv));
}

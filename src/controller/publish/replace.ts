// Withdraws a PersistentVolume from under its claim, so that a later pass can publish another: for a move, for a
// conversion between `local` and CSI, or because it offers a disk that is gone.
import { findCondition, holds, type Finding } from '../../api/conditions.ts';
import { whyNoCSI } from '../../api/local-node.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation, FINALIZER } from '../../api/names.ts';
import { isDeleting, servingNode } from '../../api/owner.ts';
import { isStorageLost } from '../../api/reasons.ts';
import { blockingFinalizers, deleteUnderClaim } from '../../binding/replace.ts';
import { isPlaced } from '../../kube/objects.ts';
import { claims, keyOf, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { podsUsing } from '../switch/pods.ts';
import { followPolicy, livePolicySources } from '../volume/policy.ts';
import { claimNotice, syncBinding, type Published } from './binding.ts';
import { beginPublishing, createPersistentVolume, formatSaved, isPublishable } from './persistent-volume.ts';
import { publisherOf } from './publishers.ts';
import { unpublish } from './unpublish.ts';

/** Running pods are not cached, so nothing tells when the last one has gone. */
export const CONVERSION_POLL_MS = 3000;

/** Returns true once the PV is on its way out, or else what a conversion waits for, if one is wanted. */
export async function convertIfOutdated(context: Context, published: Published): Promise<true | Finding | undefined> {
  const { view } = context;
  const { volume, pv } = published;
  const hasBegun = isDeleting(pv) && volume.status?.savedMetadata !== undefined;
  if (!hasBegun && !isDeadOffer(context, published)) {
    if (publisherOf(volume).isCurrent(volume, view.pools.get(volume.spec.poolName), pv)) return undefined;
    const obstacle = await whyNotYet(context, volume);
    if (obstacle) return waiting(obstacle);
  }
  const obstacle = await withdraw(context, published);
  return obstacle ? waiting(obstacle) : true;
}

/**
 * Whether the PV offers every claim a discovered disk that is gone, or whose Node is gone. Kubernetes would still bind
 * it, and the claim's pod could never start. The disk is published again when it is back.
 */
function isDeadOffer(context: Context, { volume, pv }: Published): boolean {
  const isUnclaimed = volume.spec.disk !== undefined && !volume.spec.claimRef && !pv.spec.claimRef;
  const isGone = !context.view.nodes.get(volume.spec.nodeName) || isStorageLost(findCondition(volume, 'StorageReady'));
  return isUnclaimed && isGone && !isPublishable(context, volume);
}

const waiting = (cause: string) =>
  holds('ConversionWaiting', `It keeps its present PersistentVolume for now. ${cause}`);

async function whyNotYet(context: Context, volume: LocalVolume): Promise<string | undefined> {
  if (!isPublishable(context, volume)) return 'A new one could not be published at present.';
  const noCSI = volume.spec.publish === 'CSI' ? missingPlugin(context, volume) : undefined;
  if (noCSI) return noCSI;
  const [pod] = (await podsUsing(context, [volume])).filter(isPlaced);
  return pod && `Pod ${keyOf(pod.metadata)} uses it, and must be stopped.`;
}

export function missingPlugin({ view }: Context, volume: LocalVolume): string | undefined {
  return whyNoCSI(servingNode(volume), view.localNodes.get(servingNode(volume)));
}

/** Publishes a volume that was deleted in the middle of its conversion, since its claim may keep it for long. */
export async function finishConversion(context: Context, deleted: LocalVolume): Promise<void> {
  const { client } = context;
  const { volume, sameNamePV } = await followPolicy(context, deleted, await livePolicySources(context, deleted));
  const ready = sameNamePV ? volume : await beginPublishing(context, volume);
  const pv = sameNamePV ?? (await createPersistentVolume(context, ready, ready !== volume));
  if (!pv) return;
  await wakeLostClaim(context, pv);
  await client.patchStatus(localVolumes, ready, { savedMetadata: null });
}

/**
 * Saves what the next PV takes over, and deletes this one. The volume must have followed the policy of this very
 * version of the PV. Returns what keeps the PV, if anything does.
 */
export async function withdraw(context: Context, published: Published): Promise<string | undefined> {
  const { client } = context;
  const [finalizer] = blockingFinalizers(published.pv);
  if (finalizer) return `The finalizer ${finalizer} keeps its PersistentVolume.`;
  const { notice, volume: bound, pv } = await syncBinding(context, published);
  // The next PV is made from the volume's claimRef, which would take the data from the claim that has it.
  const obstacle = notice ?? (pv.status?.phase === 'Bound' ? claimNotice({ volume: bound, pv }) : undefined);
  if (obstacle && !isDeleting(pv)) return obstacle.message;

  const savedMetadata = formatSaved(pv);
  // This is written even if it changes nothing: its preconditions prove that the volume still wants the withdrawal.
  const status = bound.status?.move ? { move: { savedMetadata } } : { savedMetadata };
  const volume = await client.patchStatus(localVolumes, bound, status);
  const deleting = await deleteUnderClaim(client, pv, FINALIZER);
  if (deleting) await unpublish(context, volume, deleting);
  return undefined;
}

/**
 * Annotates a Lost claim so that it binds the new PV at once. Kubernetes would look at it again only after 15 s. It may hear
 * of the annotation before it hears of the PV, so this is repeated once it has given the PV a phase.
 */
export async function wakeLostClaim({ client, view }: Context, pv: PersistentVolume): Promise<void> {
  const claim = view.boundClaim(pv);
  const seen = `${pv.metadata.uid}/${pv.status?.phase ?? 'Pending'}`;
  if (claim?.status?.phase !== 'Lost' || claim.metadata.annotations?.[Annotation.republished] === seen) return;
  await client.patch(claims, claim, { metadata: { annotations: { [Annotation.republished]: seen } } });
}

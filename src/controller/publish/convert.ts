// Withdraws a PersistentVolume that is not in the form that its volume asks for, or that offers a disk which is gone.
// A later pass publishes the new one.
import { findCondition, holds, type Finding } from '../../api/conditions.ts';
import { whyNoCSI } from '../../api/local-node.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, servingNode } from '../../api/owner.ts';
import { isStorageLost } from '../../api/reasons.ts';
import { isPlaced } from '../../kube/objects.ts';
import { keyOf } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { followPolicy } from '../deletion/follow-policy.ts';
import { livePolicySources } from '../deletion/policy-sources.ts';
import { podsUsing } from '../move/pods.ts';
import type { Published } from './binding.ts';
import { beginPublishing, createPersistentVolume, isPublishable, publisherOf } from './persistent-volume.ts';
import { wakeLostClaim, withdraw } from './withdraw.ts';

/** Running pods are not cached, so nothing tells when the last one has gone. */
export const CONVERSION_POLL_MS = 3000;

/** Returns true once the PV is on its way out, or else what a conversion waits for, if one is wanted. */
export async function convertIfOutdated(context: Context, published: Published): Promise<true | Finding | undefined> {
  const { view } = context;
  const { volume, pv } = published;
  if (volume.status?.move || volume.spec.import?.undo) return undefined;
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
 * Whether the PV offers any claim a discovered disk that is gone, or whose Node is. Kubernetes would bind it all the
 * same, and the claim's pod could never start. The disk is published again when it is back.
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
export async function finishConversion(context: Context, deleted: LocalVolume): Promise<boolean> {
  const { client } = context;
  if (deleted.status?.savedMetadata === undefined || !isPublishable(context, deleted)) return false;
  const { volume, namesake } = await followPolicy(context, deleted, await livePolicySources(context, deleted));
  const ready = namesake ? volume : await beginPublishing(context, volume);
  const pv = namesake ?? (await createPersistentVolume(context, ready, ready !== volume));
  if (pv) await wakeLostClaim(context, pv);
  if (pv) await client.patchStatus(localVolumes, ready, { savedMetadata: null });
  return true;
}

// People look at their claims and pods, so what is wrong with a volume is told there too.
import { degradation, findCondition, timestampOf, type Finding } from '../../api/conditions.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { GROWTH_BLOCKED, VOLUME_FAULT } from '../../api/names.ts';
import { isUnderWay } from '../../api/reasons.ts';
import { claimRefOf } from '../../binding/claims.ts';
import { writeFault } from '../../binding/write-fault.ts';
import { claimKeysOf } from '../../kube/objects.ts';
import { claims, keyOf, type Claim, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';

/** The Ready condition, if it says that published storage cannot be used. */
function faultOf(volume: LocalVolume) {
  const ready = findCondition(volume, 'Ready');
  return ready?.status === 'False' && !isUnderWay(ready) ? ready : undefined;
}

/** Warns the bound claim and its pods of a fault, and tells the claim when it is over. `warning` is about its growth. */
export async function notifyUsers(
  context: Context,
  before: LocalVolume,
  volume: LocalVolume,
  { claim, warning }: { claim: Claim; warning?: Finding },
) {
  const { events, view, live } = context;
  const [former, fault] = [faultOf(before), faultOf(volume)];
  const degraded = degradation(volume);
  const noRoom = writeFault(volume, view.localNodes.get(volume.spec.nodeName));
  await showOnClaim(
    context,
    await showGrowth(context, claim, warning),
    VOLUME_FAULT,
    [fault, noRoom, degraded].find(Boolean),
  );
  // The recorder drops only a repeat of an object's latest Event, so two warnings would both be written in every pass.
  if (noRoom && !fault) events.warn(claim, noRoom.reason, noRoom.message);
  else if (degraded) events.warn(claim, 'VolumeDegraded', `Its volume works, but is degraded. ${degraded.message}`);
  if (!fault) {
    const healed = former && findCondition(volume, 'Ready')?.status === 'True';
    if (healed) events.normal(claim, 'VolumeRecovered', `LocalVolume ${volume.metadata.name} is Ready again.`);
    return;
  }
  const key = keyOf(claim.metadata);
  const message = `The volume of claim ${claim.metadata.name} is not usable (${fault.reason}). ${fault.message}`;
  events.warn(claim, 'VolumeUnusable', message);
  // Only Pending pods are cached. Running ones are listed once for each new fault, unless their node is gone.
  const isNew = fault.reason !== former?.reason && volume.status?.phase !== 'Orphaned';
  const pods = isNew ? await live.podsIn(claim.metadata.namespace ?? '') : view.pendingPodsOfClaim(key);
  for (const pod of pods) if (claimKeysOf(pod).includes(key)) events.warn(pod, 'VolumeUnusable', message);
}

async function showGrowth(context: Context, claim: Claim, warning: Finding | undefined): Promise<Claim> {
  const shown = await showOnClaim(context, claim, GROWTH_BLOCKED, warning);
  if (warning && shown !== claim) context.events.warn(claim, warning.reason, warning.message);
  return shown;
}

/** A namespace's own users may read no LocalVolume, and Events expire. So the claim has a condition while this lasts. */
async function showOnClaim({ client }: Context, claim: Claim, type: string, trouble?: Finding): Promise<Claim> {
  const present = claim.status?.conditions ?? [];
  const shown = present.find((condition) => condition.type === type);
  if (shown?.reason === trouble?.reason && shown?.message === trouble?.message) return claim;
  const { reason, message } = trouble ?? {};
  const lastTransitionTime = timestampOf(client.now());
  const own = trouble ? [{ type, status: 'True', reason, message, lastTransitionTime }] : [];
  return client.patchStatus(claims, claim, { conditions: [...present.filter((each) => each !== shown), ...own] });
}

/** Tells each claim that names a PV in the phase Released why it does not bind, and how to have the data. */
export function notifyWaitingClaims({ events, view }: Context, pv: PersistentVolume): void {
  const reserved = claimRefOf(pv);
  if (!reserved || pv.status?.phase !== 'Released') return;
  const { name } = pv.metadata;
  for (const claim of view.claimsNaming(name).filter(({ metadata }) => metadata.uid !== reserved.uid)) {
    const command = `kubectl localvolume rebind ${name} pvc/${claim.metadata.name} -n ${claim.metadata.namespace ?? ''}`;
    const message = `PersistentVolume ${name} holds the data of the former claim ${keyOf(reserved)}, and stays reserved. To give that data to claim ${keyOf(claim.metadata)}: ${command}`;
    for (const object of [claim, pv]) events.warn(object, 'VolumeReserved', message);
  }
}

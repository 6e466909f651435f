// The part of an owner's status that the controller writes.
import { findCondition, withFindings, type Finding, type Findings } from '../../api/conditions.ts';
import type { Phase } from '../../api/fields.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { FINALIZER, PV_PROTECTION_FINALIZER } from '../../api/names.ts';
import { attachedID, isSnapshot, isVolume, ownerDefinition, servingNode, type StorageOwner } from '../../api/owner.ts';
import { isUnderWay } from '../../api/reasons.ts';
import { updateStatus } from '../../kube/changes.ts';
import { isConflict, isGone, messageOf } from '../../kube/errors.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, type PersistentVolume, type Resource } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { judgeHealth, nodePresence } from './judge-health.ts';

// Most routine steps end within moments, and go unreported for this long. Reporting each would cost a write, and make
// the agent's own writes conflict.
const NEW_VOLUME_MS = 10_000;
/** Kubernetes lifts the protection of one PV at a time, so in a backlog it falls behind. */
const PV_REMOVAL_MS = 60_000;

/** Writes the phase and the Ready condition of an object that is not being deleted. */
export async function reportHealth<T extends StorageOwner>(
  context: Context,
  owner: T,
  obstacle?: Finding,
  extra: Pick<NonNullable<LocalVolume['status']>, 'boundClaim'> & {
    claimCopy?: string | null;
    growUpTo?: string | null;
    savedMetadata?: null;
  } = {},
): Promise<T> {
  const nodeName = servingNode(owner);
  const node = context.view.nodes.get(nodeName);
  const presentState = node && isNodeSilent(node) ? 'Silent' : 'Present';
  const { phase, ready } = judgeHealth({
    nodeName,
    node: node ? presentState : 'Absent',
    agentAlive: context.heartbeats.isAlive(nodeName),
    hasStorage: Boolean(attachedID(owner)),
    storageReady: findCondition(owner, 'StorageReady'),
    previousPhase: owner.status?.phase,
    obstacle,
  });
  return isUnderWay(ready) && firstReportDelay(context, owner)
    ? owner
    : report(context, owner, phase, { Ready: ready }, extra);
}

/** Writes the conditions, and an Event when the reason of Ready has changed to something worth telling. */
export async function report<T extends StorageOwner>(
  context: Context,
  owner: T,
  phase: Phase,
  findings: Findings & { Ready: Finding },
  extra: object = {},
): Promise<T> {
  const nodeName = servingNode(owner);
  const NodePresent = nodeName ? nodePresence(nodeName, context.view.nodes.get(nodeName) !== undefined) : undefined;
  const status = {
    phase,
    conditions: withFindings(owner, { ...findings, NodePresent }, context.client.now()),
    ...(isVolume(owner) && { claim: owner.spec.claimRef ? keyOf(owner.spec.claimRef) : null }),
    ...extra,
  };
  const updated = await updateStatus<StorageOwner>(context.client, ownerDefinition(owner), owner, status);
  const { status: readiness, reason, message } = findings.Ready;
  const former = findCondition(owner, 'Ready')?.reason;
  if (reason !== former && !isUnderWay(findings.Ready)) {
    const fine = readiness === 'True' && reason !== 'GrowthFailed';
    // Every volume takes these two steps, so they are only logged.
    if (reason === 'Destroying' || (fine && !former)) context.log.info(message, { key: keyOf(owner.metadata), reason });
    else context.events[fine ? 'normal' : 'warn'](owner, reason, message);
  }
  return updated as T;
}

/** Runs a step, and shows in the Ready condition why it failed, unless it merely met a newer version. */
export async function reportingFailure<T>(
  step: () => Promise<T>,
  show: (cause: string) => Promise<unknown>,
): Promise<T> {
  try {
    return await step();
  } catch (error) {
    if (!isConflict(error) && !isGone(error)) await show(messageOf(error));
    throw error;
  }
}

/** In a shared pool, hands the object to the agent that serves the pool at present. */
export async function assignAgent<T extends StorageOwner | LeakedVolume>(
  { client, view }: Context,
  object: T,
  resource: Resource,
): Promise<T> {
  const servedBy = view.pools.get(object.spec.poolName ?? '')?.status?.servedBy;
  return (await updateStatus<StorageOwner | LeakedVolume>(client, resource, object, { servedBy })) as T;
}

/** For how much longer the routine steps of a new volume or replica go unreported, if at all. */
export function firstReportDelay(context: Context, owner: StorageOwner): Requeue {
  if (isSnapshot(owner) || findCondition(owner, 'Ready')) return undefined;
  return leftOf(context, NEW_VOLUME_MS, owner.metadata.creationTimestamp);
}

/**
 * For how much longer a deletion goes unreported while it waits for Kubernetes to lift the protection of its PV. One that
 * has been approved gets no delay, because a PV that exists must void the approval at once.
 */
export function removalReportDelay(context: Context, owner: StorageOwner, pv: PersistentVolume | undefined): Requeue {
  if (!pv || pv.status?.phase === 'Bound' || findCondition(owner, 'DeletionApproved')?.status === 'True')
    return undefined;
  const foreign = pv.metadata.finalizers?.filter((finalizer) => finalizer !== FINALIZER);
  return foreign?.join() === PV_PROTECTION_FINALIZER
    ? leftOf(context, PV_REMOVAL_MS, pv.metadata.deletionTimestamp)
    : undefined;
}

function leftOf({ client }: Context, periodMs: number, began: string | undefined): Requeue {
  const ageMs = client.now() - Date.parse(began ?? '');
  // A time well in the future means that the API server's clock has been set back.
  return Math.abs(ageMs) < periodMs ? periodMs - ageMs : undefined;
}

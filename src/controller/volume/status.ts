// The part of a volume's or snapshot's status that the controller writes.
import { endOfSecond, findCondition, withFindings, type Finding, type Findings } from '../../api/conditions.ts';
import type { Phase } from '../../api/fields.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { ownerDefinition, servingNode, type StorageOwner } from '../../api/owner.ts';
import { isUnderWay } from '../../api/reasons.ts';
import { updateStatus } from '../../kube/changes.ts';
import { isConflict, isGone, messageOf } from '../../kube/errors.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import type { Resource } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { firstReportDelay } from './debounce.ts';
import { judgeHealth, nodePresence } from './judge-health.ts';

export async function reportHealth<T extends StorageOwner>(
  context: Context,
  owner: T,
  obstacle?: Finding,
  extra: Pick<NonNullable<LocalVolume['status']>, 'boundClaim'> = {},
): Promise<T> {
  const nodeName = servingNode(owner);
  const node = context.view.nodes.get(nodeName);
  const presentState = node && isNodeSilent(node) ? 'Silent' : 'Present';
  const { phase, ready } = judgeHealth({
    nodeName,
    node: node ? presentState : 'Absent',
    agentAlive: context.heartbeats.isAlive(nodeName),
    hasStorage: Boolean(owner.spec.volumeID),
    storageReady: findCondition(owner, 'StorageReady'),
    previousPhase: owner.status?.phase,
    obstacle,
  });
  return isUnderWay(ready) && firstReportDelay(owner) ? owner : report(context, owner, phase, { Ready: ready }, extra);
}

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
    ...extra,
  };
  const updated = await updateStatus<StorageOwner>(context.client, ownerDefinition(owner.metadata), owner, status);
  const { status: readiness, reason, message } = findings.Ready;
  if (reason !== findCondition(owner, 'Ready')?.reason && !isUnderWay(findings.Ready)) {
    const fine = reason === 'Destroying' || (readiness === 'True' && reason !== 'GrowthFailed');
    context.events[fine ? 'normal' : 'warn'](owner, reason, message);
  }
  return updated as T;
}

/** When the Node was first missed. It is kept in the NodePresent condition, so it survives a restart. */
export function nodeMissingSince({ view }: Context, owner: StorageOwner): number | undefined {
  if (view.nodes.get(servingNode(owner))) return undefined;
  const present = findCondition(owner, 'NodePresent');
  return present?.status === 'False' ? endOfSecond(present.lastTransitionTime) : Date.now();
}

/** Since when the running agent has stood by its StorageReady condition. A reboot may have changed the disks. */
export function reportedSince({ heartbeats }: Context, owner: StorageOwner): number {
  const changedAt = findCondition(owner, 'StorageReady')?.lastTransitionTime;
  return Math.max(changedAt ? endOfSecond(changedAt) : Date.now(), heartbeats.startedAt(servingNode(owner)));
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

/** Live reads: the Node does not exist, and its agent has sent no heartbeat that the cache has yet to show. */
export async function confirmNodeGone({ live, heartbeats }: Context, nodeName: string): Promise<boolean> {
  const [node, lease] = await live.nodeAndLease(nodeName);
  return !node && !heartbeats.isNews(nodeName, lease);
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

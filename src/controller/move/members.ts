// A move's volumes, each with its replica.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { derivedName } from '../../api/identity.ts';
import { waitsForPod, type LocalMove, type MovedVolume } from '../../api/local-move.ts';
import { whyNoReplicas } from '../../api/local-node.ts';
import { localReplicas, type LocalReplica } from '../../api/local-replica.ts';
import { wantsFence, type LocalVolume } from '../../api/local-volume.ts';
import { toBytes } from '../../api/quantity.ts';
import { isUnderWay } from '../../api/reasons.ts';
import { sameJSON } from '../../kube/changes.ts';
import type { Context } from '../context.ts';
import { createReplica, followClaim } from '../replica/reconcile.ts';
import { evict, podsUsing } from '../switch/pods.ts';
import { enlist, type Switch } from '../switch/steps.ts';
import type { MoveContext } from './context.ts';

const REFRESH_SECONDS_PER_MOVE = 3;

export interface Member {
  entry: MovedVolume;
  volume: LocalVolume;
  replica?: LocalReplica;
}

export function replicaNameOf(move: LocalMove, { name }: MovedVolume): string {
  return derivedName(`replica-of-${name}`, move.metadata.uid, name);
}

export function switchOf(context: Context, { metadata, status }: LocalMove, volumes: LocalVolume[]): Switch {
  const notice = `LocalMove ${metadata.name} takes its volumes to node ${status?.nodeName ?? ''}.`;
  return {
    volumes,
    findPods: () => podsUsing(context, volumes, status?.fromNodeName),
    stopPod: (pod) => evict(context, pod, notice),
  };
}

/** Enlists the volume, makes its replica, and tells the replica's agent what the move wants of it. */
export async function joinMove(context: MoveContext, move: LocalMove, member: Member): Promise<Member> {
  const { entry } = member;
  const name = replicaNameOf(move, entry);
  const volume = await enlist(context, member.volume, {
    name: move.metadata.name,
    uid: move.metadata.uid,
    copyName: name,
  });
  const replica = member.replica
    ? await followClaim(context, member.replica, volume)
    : await createReplica(context, volume, { name, nodeName: move.status?.nodeName ?? '', poolName: entry.poolName });
  return { entry, volume, replica: await writeCopyOrder(context, move, volume, replica) };
}

/** The target's agent watches only its own node's objects, so what it must know is repeated on the replica. */
async function writeCopyOrder(context: MoveContext, move: LocalMove, volume: LocalVolume, replica: LocalReplica) {
  const rate = move.spec.bytesPerSecond;
  const bytesPerSecond = rate === undefined ? undefined : Math.min(toBytes(rate), Number.MAX_SAFE_INTEGER);
  const fence = wantsFence(volume) ? volume.status?.fence : undefined;
  const refreshSeconds = refreshSecondsOf(context, move);
  if (sameJSON({ bytesPerSecond, refreshSeconds, fence }, replica.status?.copyOrder ?? {})) return replica;
  return context.client.patchStatus(localReplicas, replica, {
    copyOrder: { bytesPerSecond: bytesPerSecond ?? null, refreshSeconds: refreshSeconds ?? null, fence: fence ?? null },
  });
}

/**
 * Returns the least time between two passes of a replica. Each pass costs API requests, so the time grows with the number
 * of moves that wait on the node. That number is rounded up to a power of two, or each new move would cause a write to
 * every other replica.
 */
function refreshSecondsOf({ movesOnNode }: MoveContext, { status }: LocalMove): number | undefined {
  const waiting = movesOnNode(status?.fromNodeName ?? '').filter(waitsForPod).length;
  return waiting > 2 ? REFRESH_SECONDS_PER_MOVE * 2 ** Math.ceil(Math.log2(waiting)) : undefined;
}

export function isCaughtUp({ replica }: Member): boolean {
  const step = replica?.status?.copy?.step;
  return step === 'CaughtUp' || step === 'Verified';
}

/** Says what keeps the agents from copying at present, if anything. */
export function interruption(
  { heartbeats, view }: Context,
  { status }: LocalMove,
  members: Member[],
): Finding | undefined {
  const nodeNames = [status?.fromNodeName ?? '', status?.nodeName ?? ''];
  const silent = nodeNames.find((name) => !heartbeats.isAlive(name));
  if (silent) return fails('AgentSilent', `The agent on node ${silent} is silent. The move goes on when it is back.`);
  const outdated = nodeNames.map((name) => whyNoReplicas(name, view.localNodes.get(name))).find(Boolean);
  if (outdated) return fails('CopyInterrupted', outdated);
  const reports = members.flatMap(({ replica }) => (replica && findCondition(replica, 'StorageReady')) ?? []);
  const trouble = reports.find((report) => !isUnderWay(report));
  return trouble && fails(trouble.reason, trouble.message);
}

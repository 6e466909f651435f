// What `status` and `explain` say of moves and their replicas.
import { findCondition } from '../../api/conditions.ts';
import { isOver, localMoves, type LocalMove } from '../../api/local-move.ts';
import { localReplicas, type LocalReplica } from '../../api/local-replica.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { hasReason } from '../../api/reasons.ts';
import type { Client } from '../../kube/client.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import { named } from './cluster.ts';

/** The plugin may be newer than the operator, whose CRDs then lack these kinds. */
export async function listMoves(client: Client): Promise<LocalMove[]> {
  return (await client.list(localMoves).catch(ignoreMissingKind)) ?? [];
}

export async function listReplicas(client: Client, nodeName?: string): Promise<LocalReplica[]> {
  const fieldSelector = nodeName && `spec.nodeName=${nodeName}`;
  return (await client.list(localReplicas, { fieldSelector }).catch(ignoreMissingKind)) ?? [];
}

/** Says why an unfinished move is stuck: it needs a person, or has made no progress for `stalledMs`. */
export function obstacleOf(
  move: LocalMove,
  now: number,
  stalledMs: number,
): { reason: string; message: string } | undefined {
  const complete = findCondition(move, 'Complete');
  if (isOver(move) || hasReason(complete, 'WaitingUntilUnused')) return undefined;
  const isRoutine = !complete || hasReason(complete, 'Copying', 'StoppingPods', 'Fencing', 'Verifying', 'Moving');
  if (isRoutine && now - Date.parse(move.status?.progressTime ?? move.metadata.creationTimestamp) < stalledMs)
    return undefined;
  return complete ?? { reason: 'NotTakenUp', message: 'No controller has acted on it.' };
}

/** The latest move that names the volume. */
export function moveOf(moves: LocalMove[], volume: LocalVolume): LocalMove | undefined {
  const { name, restore } = volume.status?.move ?? {};
  if (name) return restore ? undefined : named(moves, name);
  const naming = moves.filter(({ spec }) => spec.volumeNames.includes(volume.metadata.name));
  return naming.toSorted((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp)).at(-1);
}

// Every LVM command slows down as its group grows, and so does each scan, so a node takes only so many volumes.
import { findCondition } from '../api/conditions.ts';
import { isDeleting, storageID, type StorageOwner } from '../api/owner.ts';
import type { Context } from './context.ts';

const rank = ({ metadata }: StorageOwner) => metadata.creationTimestamp + metadata.uid;

/** Why the node takes no more, if so. Earlier volumes that wait for nothing else count against a `newcomer`. */
export function volumeLimitProblem({ view, settings }: Context, newcomer?: StorageOwner): string | undefined {
  const advice = "Delete some, or raise the agent's --max-volumes.";
  const problem = `Node ${settings.nodeName} is at its limit of ${settings.maxVolumes} volumes and snapshots. ${advice}`;
  const isInLine = (owner: StorageOwner) =>
    !isDeleting(owner) && (findCondition(owner, 'StorageReady')?.message ?? problem) === problem;
  const isAhead = (owner: StorageOwner) => newcomer !== undefined && isInLine(owner) && rank(owner) < rank(newcomer);
  const counted = view.owners().filter((owner) => storageID(owner) !== undefined || isAhead(owner));
  return new Set(counted.map(({ metadata }) => metadata.uid)).size < settings.maxVolumes ? undefined : problem;
}

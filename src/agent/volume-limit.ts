// Every LVM command slows down as its group grows, and so does each scan, so a node takes only so many volumes.
import { isDeleting, storageID, type StorageOwner } from '../api/owner.ts';
import type { Context } from './context.ts';

const rank = ({ metadata }: StorageOwner) => metadata.creationTimestamp + metadata.uid;

/** Why the node takes no more, if so. In a burst, earlier volumes that still wait count against a `newcomer`. */
export function volumeLimitProblem({ view, settings }: Context, newcomer?: StorageOwner): string | undefined {
  const isAhead = (owner: StorageOwner) => newcomer !== undefined && !isDeleting(owner) && rank(owner) < rank(newcomer);
  const counted = view.owners().filter((owner) => storageID(owner) !== undefined || isAhead(owner));
  if (new Set(counted.map(({ metadata }) => metadata.uid)).size < settings.maxVolumes) return undefined;
  const advice = "Delete some, or raise the agent's --max-volumes.";
  return `Node ${settings.nodeName} is at its limit of ${settings.maxVolumes} volumes and snapshots. ${advice}`;
}

// Every LVM command slows down as its group grows, and so does each scan, so a node takes only so many volumes.
import { findCondition } from '../api/conditions.ts';
import { isDeleting, isVolume, storageID, type StorageOwner } from '../api/owner.ts';
import { toBytes } from '../api/quantity.ts';
import { hasReason } from '../api/reasons.ts';
import type { Context } from './context.ts';

const rank = ({ metadata }: StorageOwner) => metadata.creationTimestamp + metadata.uid;

/**
 * Why the node takes no more volumes, if it does not. Older volumes that wait for nothing but a place count against a
 * `newcomer`, so that a burst of them cannot all take the last place.
 */
export function volumeLimitProblem(context: Context, newcomer?: StorageOwner): string | undefined {
  const { nodeName, maxVolumes } = context.settings;
  const isAhead = (owner: StorageOwner) =>
    newcomer !== undefined && rank(owner) < rank(newcomer) && isInLine(context, owner);
  const counted = context.view.owners().filter((owner) => storageID(owner) !== undefined || isAhead(owner));
  if (new Set(counted.map(({ metadata }) => metadata.uid)).size < maxVolumes) return undefined;
  const advice = "Delete some, or raise the agent's --max-volumes.";
  return `Node ${nodeName} is at its limit of ${maxVolumes} volumes and snapshots. ${advice}`;
}

/** Whether the object has yet to be looked at, or was refused room although its pool has the space. */
function isInLine({ pools }: Context, owner: StorageOwner): boolean {
  if (isDeleting(owner)) return false;
  const storageReady = findCondition(owner, 'StorageReady');
  if (!hasReason(storageReady, 'NoRoom')) return storageReady === undefined;
  if (!isVolume(owner) || owner.spec.disk) return true;
  const reading = pools.get(owner.spec.poolName)?.reading;
  return reading?.present === true && toBytes(owner.spec.size) <= reading.largestVolumeBytes;
}

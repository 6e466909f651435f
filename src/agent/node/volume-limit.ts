// Every LVM command slows down as its group grows, and so does each scan, so a node takes only so many volumes.
import { findCondition } from '../../api/conditions.ts';
import { isDeleting, isSnapshot, isVolume, storageID, type StorageOwner } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { hasReason } from '../../api/reasons.ts';
import type { Context } from '../context.ts';

const NEAR_LIMIT_SHARE = 0.9;

const rank = ({ metadata }: StorageOwner) => metadata.creationTimestamp + metadata.uid;

/**
 * Returns a message if the node is at its limit. Older objects that are waiting for a slot count against the
 * `candidate`, so that a burst of new volumes cannot all take the last one.
 */
export function volumeLimitProblem(context: Context, candidate?: StorageOwner): string | undefined {
  const { nodeName, maxVolumes } = context.settings;
  const isAhead = (owner: StorageOwner) =>
    candidate !== undefined && rank(owner) < rank(candidate) && isWaitingForSlot(context, owner);
  const counted = context.view.owners().filter((owner) => storageID(owner) !== undefined || isAhead(owner));
  if (new Set(counted.map(({ metadata }) => metadata.uid)).size < maxVolumes) return undefined;
  const advice = "Delete some, or raise the agent's --max-volumes.";
  return `Node ${nodeName} is at its limit of ${maxVolumes} volumes and snapshots. ${advice}`;
}

/** Returns a message if the node has few slots left. Those are kept for volumes. */
export function nearVolumeLimit({ view, settings: { nodeName, maxVolumes } }: Context): string | undefined {
  if (view.owners().filter(storageID).length < maxVolumes * NEAR_LIMIT_SHARE) return undefined;
  return `Node ${nodeName} is near its limit of ${maxVolumes} volumes and snapshots, the agent's --max-volumes.`;
}

/** Whether the agent has yet to report on the object, or refused it with NoRoom although its pool has the space. */
function isWaitingForSlot({ pools }: Context, owner: StorageOwner): boolean {
  if (isDeleting(owner)) return false;
  const storageReady = findCondition(owner, 'StorageReady');
  if (!hasReason(storageReady, 'NoRoom')) return storageReady === undefined;
  if (isSnapshot(owner) || (isVolume(owner) && owner.spec.disk)) return true;
  const reading = pools.get(owner.spec.poolName)?.reading;
  return reading?.present === true && toBytes(owner.spec.size) <= reading.largestVolumeBytes;
}

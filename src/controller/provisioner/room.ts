import { findCondition } from '../../api/conditions.ts';
import { poolReport } from '../../api/local-node.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, isVolume } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { StorageReason } from '../../api/reasons.ts';
import type { Context } from '../context.ts';

export interface Room {
  freeBytes: number;
  largestBytes: number;
}

/** What the agent last reported. */
export function reportedRoom({ view }: Context, nodeName: string, poolName: string): Room {
  const report = poolReport(view.localNodes.get(nodeName), poolName);
  return { freeBytes: toBytes(report?.free ?? 0), largestBytes: toBytes(report?.largestVolume ?? 0) };
}

/** That, less the volumes that are still on their way. */
export function remainingRoom(context: Context, nodeName: string, poolName: string): Room {
  const { freeBytes, largestBytes } = reportedRoom(context, nodeName, poolName);
  const volumes = context.view.ownersOnNode(nodeName).filter(isVolume);
  const coming = volumes.filter((volume) => volume.spec.poolName === poolName && isOnItsWay(volume));
  const remaining = Math.max(freeBytes - coming.reduce((sum, volume) => sum + toBytes(volume.spec.size), 0), 0);
  return { freeBytes: remaining, largestBytes: Math.min(largestBytes, remaining) };
}

function isOnItsWay(volume: LocalVolume): boolean {
  const reason = findCondition(volume, 'StorageReady')?.reason ?? StorageReason.creating;
  return !volume.spec.volumeID && !isDeleting(volume) && reason === StorageReason.creating;
}

import { findCondition } from '../../api/conditions.ts';
import { poolReport } from '../../api/local-node.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, isVolume } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import type { Context } from '../context.ts';

export interface Room {
  freeBytes: number;
  largestBytes: number;
}

/** The node whose agent would make the volume. In a shared pool, only that one's report is fresh. */
export function makerOf(pool: LocalPool, nodeName: string): string {
  return pool.status?.servedBy ?? nodeName;
}

/** The room that the agent last reported. */
export function reportedRoom({ view }: Context, pool: LocalPool, nodeName: string): Room {
  const report = poolReport(view.localNodes.get(makerOf(pool, nodeName)), pool.metadata.name);
  return { freeBytes: toBytes(report?.free ?? 0), largestBytes: toBytes(report?.largestVolume ?? 0) };
}

/** The reported room, less the volumes that are still being made, and less `reservedBytes`. */
export function remainingRoom(context: Context, pool: LocalPool, nodeName: string, reservedBytes = 0): Room {
  const { freeBytes, largestBytes } = reportedRoom(context, pool, nodeName);
  const volumes = context.view.ownersOnNode(makerOf(pool, nodeName)).filter(isVolume);
  const coming = volumes.filter((volume) => volume.spec.poolName === pool.metadata.name && isOnItsWay(volume));
  const takenBytes = coming.reduce((sum, volume) => sum + toBytes(volume.spec.size), reservedBytes);
  const remaining = Math.max(freeBytes - takenBytes, 0);
  return { freeBytes: remaining, largestBytes: Math.min(largestBytes, remaining) };
}

export function isOnItsWay(volume: LocalVolume): boolean {
  if (volume.spec.volumeID || isDeleting(volume)) return false;
  return (findCondition(volume, 'StorageReady')?.reason ?? 'Creating') === 'Creating';
}

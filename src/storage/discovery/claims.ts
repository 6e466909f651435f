import type { DiscoveryRecord } from '../files/format.ts';
import { overlap } from './block-device.ts';
import type { Disk } from './probe.ts';

// Two pools can lead to one disk, and neither reads the other's records. The agent inspects them all, so they meet here.
const recordsByPool = new Map<string, DiscoveryRecord[]>();

export function publishClaims(poolPath: string, records: DiscoveryRecord[]): void {
  recordsByPool.set(poolPath, records);
}

/** The volume, of any discovery pool, that has this disk or a part of it. */
export function claimOn(disk: Disk): DiscoveryRecord | undefined {
  const ids = [...disk.ids, ...disk.device.ids];
  return [...recordsByPool.values()].flat().find(({ diskID }) => ids.some((id) => overlap(id, diskID)));
}

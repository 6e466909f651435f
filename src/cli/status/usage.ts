import type { MemberReport, PoolReport } from '../../api/local-node.ts';
import { toBytes } from '../../api/quantity.ts';

/** The percentages of use at which the Prometheus alerts fire. */
export const Limit = { pool: 90, thinData: 85, thinMetadata: 70 };

/**
 * Returns how full a pool is. A thin pool may be overcommitted, so for it this is the share that is written. For any
 * other it is the share that new volumes cannot get.
 */
export function usedPercent({ health, size, free, thin, group }: PoolReport): number | undefined {
  if (thin) return thin.dataPercent;
  // An unhealthy pool reports no free space however empty it is, so its disks are added up instead.
  if (health !== 'Healthy' && toBytes(free ?? 0) === 0) return allocatedPercent(group?.members ?? []);
  if (size === undefined || free === undefined || toBytes(size) === 0) return undefined;
  return Math.max(0, Math.floor((100 * (toBytes(size) - toBytes(free))) / toBytes(size)));
}

function allocatedPercent(members: MemberReport[]): number | undefined {
  const total = (field: 'size' | 'used') => members.reduce((sum, member) => sum + toBytes(member[field]), 0);
  return total('size') > 0 ? Math.floor((100 * total('used')) / total('size')) : undefined;
}

export function isNearlyFull({ size = '0', free = '0' }: PoolReport): boolean {
  return toBytes(free) * 100 < toBytes(size) * (100 - Limit.pool);
}

export function thinShortage({ thin }: PoolReport): string | undefined {
  if (!thin || (!thin.pressure && thin.dataPercent < Limit.thinData && thin.metadataPercent < Limit.thinMetadata))
    return undefined;
  const use = `${thin.dataPercent}% of its data and ${thin.metadataPercent}% of its metadata`;
  return `The thin pool has used ${use}. When it is full, writes fail.`;
}

export function mismatchesOf({ raid }: Pick<PoolReport, 'raid'>): string | undefined {
  if (!raid || raid.scrubMismatches + raid.integrityMismatches === 0) return undefined;
  return `Scrubs have found ${raid.scrubMismatches} sectors in which RAID legs differ, and ${raid.integrityMismatches} reads have failed their checksum. Check the disks.`;
}

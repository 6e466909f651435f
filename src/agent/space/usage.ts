// Decides when the API hears of a volume's usage: only when a figure has crossed a threshold.
import { wantsToGrow, type FilesystemUse, type VolumeUsage } from '../../api/usage.ts';
import type { FilesystemUsage } from '../../storage/host/tasks/directories.ts';
import type { StoredVolume } from '../../storage/inventory.ts';

/** A figure is reported anew once it has moved by a tenth, but at least by 64Mi, or else by 5% of the volume. */
const STEP = { ofFigure: 0.1, leastBytes: 64 * 2 ** 20, ofVolume: 0.05, inodesPercent: 5 };

export interface Measurement {
  volumeBytes: number;
  /** This is left out while the filesystem is not mounted. */
  usage?: FilesystemUsage;
  thinBytes?: number;
}

/**
 * A directory shares its filesystem's inodes with all the others, so it has none of its own to run out of. With no
 * quota it shares the bytes too, and goes by the size of its tree.
 */
export function usageOfDirectory(
  { sizeBytes, sizeEnforced }: Pick<StoredVolume, 'sizeBytes' | 'sizeEnforced'>,
  seen: FilesystemUsage,
  treeBytes: number | undefined,
): FilesystemUsage | undefined {
  const noInodes = { totalInodes: 0, freeInodes: 0 };
  if (sizeEnforced) return { ...seen, ...noInodes };
  if (treeBytes === undefined) return undefined;
  return { totalBytes: sizeBytes, usedBytes: treeBytes, freeBytes: Math.max(sizeBytes - treeBytes, 0), ...noInodes };
}

/** Returns what `status.usage` should become, or undefined if it can stay as it is. */
export function usageToReport(reported: VolumeUsage | undefined, measured: Measurement): VolumeUsage | undefined {
  const { volumeBytes, thinBytes = reported?.thinBytes } = measured;
  const hasMoved = (before = 0, now = 0) =>
    Math.abs(now - before) >= Math.min(volumeBytes * STEP.ofVolume, Math.max(before * STEP.ofFigure, STEP.leastBytes));
  const before = reported?.filesystem;
  const filesystem = filesystemOf(measured, before) ?? before;
  const isNews =
    hasMoved(reported?.thinBytes, thinBytes) ||
    hasMoved(before?.usedBytes, filesystem?.usedBytes) ||
    (filesystem !== undefined && hasCrossedMark(before, filesystem));
  return isNews ? { filesystem, thinBytes } : undefined;
}

function hasCrossedMark(before: FilesystemUse | undefined, now: FilesystemUse): boolean {
  const { inodesPercent = 0, totalBytes = now.totalBytes } = before ?? {};
  return (
    Math.abs((now.inodesPercent ?? 0) - inodesPercent) >= STEP.inodesPercent ||
    wantsToGrow(now) !== wantsToGrow(before) ||
    now.totalBytes !== totalBytes
  );
}

function filesystemOf({ usage, volumeBytes }: Measurement, before?: FilesystemUse): FilesystemUse | undefined {
  if (!usage) return undefined;
  const { usedBytes, freeBytes, totalBytes, totalInodes, freeInodes } = usage;
  const inodesPercent = Math.floor((100 * (totalInodes - freeInodes)) / (totalInodes || 1));
  // Until the filesystem has followed its volume, its being full must not make that grow once more.
  const hasFollowed = before?.totalBytes !== totalBytes;
  return {
    usedBytes,
    freeBytes,
    totalBytes,
    inodesPercent,
    volumeBytes: hasFollowed ? volumeBytes : before.volumeBytes,
  };
}

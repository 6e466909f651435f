// What the API says of the space that storage really takes. The agent's metrics have the exact figures.
import * as z from 'zod';

const bytes = (description: string) => z.int().min(0).describe(description);

const filesystemUsage = z.object({
  usedBytes: bytes('What its files take.'),
  freeBytes: bytes('What a pod can still write.'),
  totalBytes: bytes('Its size.'),
  inodesPercent: z.int().optional().describe('How many of its inodes are taken.'),
  volumeBytes: bytes("The volume's size when the filesystem last changed its own."),
});

export const volumeUsage = z
  .object({
    filesystem: filesystemUsage.optional().describe('Its filesystem, as it was when last mounted.'),
    thinBytes: bytes('What it maps of its thin pool, alone or with its snapshots.').optional(),
  })
  .describe(
    'How full it is. This is written only when a figure crosses a threshold, so it can be off by 5% of the size.',
  );

export const blockUse = z
  .object({
    bookedBytes: bytes('What it keeps that the snapshot before it does not. This counts against keptDataPercent.'),
    exclusiveBytes: bytes('What it holds alone, and its removal would free.'),
  })
  .describe('What it takes of its thin pool, once the agent has counted that.');

export type FilesystemUse = z.output<typeof filesystemUsage>;
export type VolumeUsage = z.output<typeof volumeUsage>;

/** A claim with a ceiling grows once it is this full. */
export const GROW_AT_PERCENT = 80;

/** Counts as df does, so blocks that are kept for root are neither used nor free. */
export function bytesPercent({ usedBytes, freeBytes }: Pick<FilesystemUse, 'usedBytes' | 'freeBytes'>): number {
  return (100 * usedBytes) / (usedBytes + freeBytes || 1);
}

/** Whether the filesystem is full enough to grow, by bytes or by inodes. */
export function wantsToGrow(filesystem: FilesystemUse | undefined): boolean {
  return (
    filesystem !== undefined && Math.max(bytesPercent(filesystem), filesystem.inodesPercent ?? 0) >= GROW_AT_PERCENT
  );
}

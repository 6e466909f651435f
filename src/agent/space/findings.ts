// Turns what was measured of a filesystem into the condition FilesystemFault.
import { fails, holds, unknown, type Finding } from '../../api/conditions.ts';
import { describeBytes } from '../../api/quantity.ts';
import type { FilesystemHealth } from '../../storage/filesystem/health.ts';

/**
 * With less than this, a filesystem counts as full. A program seldom takes the last byte: PostgreSQL removes a WAL
 * segment of 16Mi that it could not finish, and stops.
 */
const LEAST_FREE = { bytes: 32 * 2 ** 20, inodes: 32 };
/** On a small filesystem those amounts would be most of it, so this share applies there. */
const SMALL_SHARE = 0.1;
/** Files take whole blocks, and directories take some too, so a volume that holds just its size may measure more. */
const TOLERATED_EXCESS = { share: 0.01, bytes: 2 ** 20 };

/** The messages give no exact figure, which would change at each scan and cost a write each time. */
export function filesystemFinding(health: FilesystemHealth): Finding {
  if (health.state === 'NotMounted') return unknown('NotMounted', 'Its filesystem is not mounted for writing.');
  if (health.state === 'Failed') {
    const advice = 'Mend the cause, such as a failing disk or a full thin pool. It must then be mounted anew.';
    return holds('FilesystemFailed', `Its filesystem ${health.cause}. ${advice}`);
  }
  const { totalBytes, freeBytes, totalInodes, freeInodes } = health.usage;
  const advice = 'Delete files, or make the volume larger.';
  const leastBytes = Math.min(LEAST_FREE.bytes, totalBytes * SMALL_SHARE);
  if (freeBytes < leastBytes)
    return holds('FilesystemFull', `Its filesystem is full: less than ${describeBytes(leastBytes)} is free. ${advice}`);
  if (freeInodes < Math.min(LEAST_FREE.inodes, totalInodes * SMALL_SHARE))
    return holds('OutOfInodes', `Its filesystem has run out of inodes, so it can take no more files. ${advice}`);
  return fails('Writable', 'Its filesystem has room, and has met no error.');
}

/** Reports a directory that holds more than its size. A quota does not rule that out: a pod can take its files out of it. */
export function outgrown(sizeBytes: number, treeBytes = 0): Finding | undefined {
  if (treeBytes <= sizeBytes * (1 + TOLERATED_EXCESS.share) + TOLERATED_EXCESS.bytes) return undefined;
  const advice = 'Delete files, or make the volume larger.';
  return holds(
    'SizeExceeded',
    `It holds more than its size of ${describeBytes(sizeBytes)}, and so takes space that other volumes count on. ${advice}`,
  );
}

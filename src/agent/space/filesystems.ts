// Measures the volumes of a pool, and reports a filesystem that is full or has failed. Its storage is whole then, so
// nothing else would show it.
import { findCondition, withFindings } from '../../api/conditions.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { hasReason } from '../../api/reasons.ts';
import { updateStatus } from '../../kube/changes.ts';
import { probeFilesystems, type FilesystemHealth } from '../../storage/filesystem/health.ts';
import { whyUnreachable, type StoredVolume } from '../../storage/inventory.ts';
import { usableBytes } from '../../storage/luks/header.ts';
import type { Context } from '../context.ts';
import { volumesOf, type Pool } from '../pool/pool.ts';
import { filesystemFinding, outgrown } from './findings.ts';
import { usageOfDirectory, usageToReport } from './usage.ts';
import { volumeOf, volumesIn } from './volumes.ts';

/** Measures the pool's volumes for which `isDue` holds, keeps the figures in `pool.usage`, and reports on each. */
export async function watchFilesystems(
  context: Context,
  pool: Pool,
  isDue: (volume: LocalVolume) => boolean = () => true,
): Promise<void> {
  const usable = volumesIn(context, pool).filter(({ stored }) => !whyUnreachable(stored));
  const keys = new Set(usable.map(({ stored }) => stored.key));
  for (const key of pool.usage.keys()) if (!keys.has(key)) pool.usage.delete(key);
  const due = usable.filter(({ volume }) => isDue(volume)).map(({ stored }) => stored);
  const examine = due.some(hasFilesystem) ? await probeFilesystems(context.host, pool.name) : undefined;
  const failures: unknown[] = [];
  for (const stored of due) {
    try {
      await report(context, pool, stored, hasFilesystem(stored) ? await examine?.(stored) : undefined);
    } catch (error) {
      pool.usage.delete(stored.key);
      failures.push(error);
    }
  }
  // One broken volume must not hide the others, so the failure comes last.
  if (failures.length > 0) throw failures[0];
}

const hasFilesystem = ({ volumeMode }: StoredVolume) => volumeMode === 'Filesystem';

async function report(context: Context, pool: Pool, stored: StoredVolume, health: FilesystemHealth | undefined) {
  const { client } = context;
  const treeBytes = pool.treeSizes.get(stored.key)?.bytes;
  const mounted = health?.state === 'Mounted' ? health : undefined;
  const usage =
    mounted && (pool.resource.spec.directory ? usageOfDirectory(stored, mounted.usage, treeBytes) : mounted.usage);
  if (usage) pool.usage.set(stored.key, { ...usage, hostMount: mounted.hostMount });
  else pool.usage.delete(stored.key);

  const volume = volumeOf(context, pool, stored);
  if (!volume) return;
  const FilesystemFault = health && faultToReport(volume, health, stored.sizeBytes, treeBytes);
  // The storage may have grown while it was being measured, and its filesystem after it.
  const latest = volumesOf(pool.reading).find(({ key }) => key === stored.key) ?? stored;
  await updateStatus(client, localVolumes, volume, {
    conditions: FilesystemFault && withFindings(volume, { FilesystemFault }, client.now(), {}),
    usage: usageToReport(volume.status?.usage, {
      volumeBytes: usableBytes(latest),
      usage,
      thinBytes: stored.thinBytes,
    }),
  });
}

function faultToReport(volume: LocalVolume, health: FilesystemHealth, sizeBytes: number, treeBytes?: number) {
  const before = findCondition(volume, 'FilesystemFault');
  // After a restart, a directory that had outgrown its size is taken to be so until it has been measured again.
  const excess = treeBytes === undefined && hasReason(before, 'SizeExceeded') ? before : outgrown(sizeBytes, treeBytes);
  const own = filesystemFinding(health);
  // A filesystem that is full fails writes now, so that is the more urgent news.
  const finding = own.status === 'False' && excess ? excess : own;
  // A volume that has never had a fault goes without the condition, so that mounting it costs no write.
  return finding.status === 'True' || before ? finding : undefined;
}

import type { DestroyProgress, WipeMethod } from '../backend.ts';
import { cleanStep } from '../files/clean.ts';
import type { DiscoveryRecord } from '../files/format.ts';
import type { Fs } from '../files/threads.ts';
import { wipeStep } from '../wipe.ts';
import type { Disk } from './probe.ts';
import { LOST_AND_FOUND } from './survey.ts';

export const ERASE_TOOLS = ['wipefs', 'blkdiscard'];
const LONGEST_WIPE_STEP_MS = 10_000;

interface Erased {
  progress: DestroyProgress;
  /** For the record, so that the next step goes on from here. */
  wipe?: DiscoveryRecord['wipe'];
}

/** One step of emptying a filesystem or wiping a device. What it reports as done survives a power cut. */
export async function eraseStep(disk: Disk, record: DiscoveryRecord, method: WipeMethod): Promise<Erased> {
  const { files, place, mount, sizeBytes } = disk;
  const { host } = files;
  if (mount) {
    const { empty, removedBytes } = await cleanStep(files, place.path, mount.id, LOST_AND_FOUND);
    if (!empty) return { progress: { done: false, wipedBytes: removedBytes } };
    await files.run(settle, host.file(place.path), record.top);
    return { progress: { done: true } };
  }
  const wipedBytes = record.wipe?.method === method ? record.wipe.doneBytes : 0;
  const stepMs = Math.min(LONGEST_WIPE_STEP_MS, host.options.commandTimeoutMs / 4);
  const progress = await wipeStep(host, { path: place.path, sizeBytes, method, wipedBytes }, stepMs);
  await files.run(settle, host.file(place.path), undefined);
  return progress.done ? { progress } : { progress, wipe: { method, doneBytes: progress.wipedBytes } };
}

/** Undoes what a pod or its fsGroup did to a top directory, and flushes. */
function settle(fs: Fs, path: string, top: DiscoveryRecord['top']): void {
  const fd = fs.openSync(path, 'r');
  try {
    if (top) {
      fs.fchownSync(fd, top.uid, top.gid);
      fs.fchmodSync(fd, top.mode);
    }
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

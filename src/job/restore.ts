// Fills the new volumes that the Job has mounted, and reads them back.
import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmod, chown, open, type FileHandle } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { DATA_PATH, type Answer, type RestoreTask } from '../api/job-task.ts';
import { progressOf, readingProgress, run } from './commands.ts';
import { JobError } from './error.ts';
import type { Session } from './restic.ts';

type Claim = RestoreTask['claims'][number];

const PROGRESS_EVERY_MS = 2000;

export async function restore(session: Session, { claims }: RestoreTask): Promise<Answer<'Restore'>> {
  for (const [index, claim] of claims.entries()) {
    const label = `Claim ${claim.name} (${index + 1} of ${claims.length})`;
    await (claim.volumeMode === 'Block' ? fillDevice : fillFiles)(session, claim, label);
  }
  return {};
}

async function fillFiles(session: Session, { name, snapshotID, path, top }: Claim, label: string): Promise<void> {
  const target = `${DATA_PATH}/${name}`;
  const isRoot = process.getuid?.() === 0;
  // The node sets the SELinux labels, and only root may write to the folder that mkfs has made.
  const exclusions = ['--exclude-xattr', 'security.selinux', ...(isRoot ? [] : ['--exclude', '/lost+found'])];
  const args = [
    'restore',
    '--json',
    '--verify',
    '--sparse',
    ...exclusions,
    '--target',
    target,
    `${snapshotID}:${path}`,
  ];
  await run(session, args, { read: readingProgress(label, () => undefined) });
  if (top && isRoot) {
    await chown(target, top.uid, top.gid);
    await chmod(target, top.mode);
  }
  // restic leaves its writes in the page cache, where a power cut would lose them after the restore has counted.
  await promisify(execFile)('sync', ['--file-system', target]);
}

async function fillDevice(session: Session, claim: Claim, label: string): Promise<void> {
  const target = `${DATA_PATH}/${claim.name}`;
  const device = await open(target, 'r+');
  const sent = createHash('sha256');
  const report = progressOf(label);
  let offset = 0;
  const timer = setInterval(() => report(offset, claim.sizeBytes), PROGRESS_EVERY_MS);
  const read = async (output: Readable) => {
    for await (const chunk of output as AsyncIterable<Buffer>) {
      sent.update(chunk);
      await writeUnlessZeroed(device, chunk, offset);
      offset += chunk.length;
    }
  };
  try {
    await run(session, ['dump', claim.snapshotID, claim.path], { read });
    await device.sync();
  } finally {
    clearInterval(timer);
    await device.close();
  }
  // `restic repair` takes lost pieces out of a file, so all that follows them would lie at the wrong place.
  if (offset < claim.sizeBytes)
    throw new JobError(
      'RepositoryDamaged',
      `The backup has only ${offset} of claim ${claim.name}'s ${claim.sizeBytes} bytes.`,
    );
  console.log(`${label}: reading it back`);
  const found = createHash('sha256');
  const direct = [`if=${target}`, 'bs=4M', 'iflag=direct,count_bytes', `count=${offset}`, 'status=none'];
  await pipeline(spawn('dd', direct, { stdio: ['ignore', 'pipe', 'inherit'] }).stdout, found);
  if (found.digest('hex') !== sent.digest('hex'))
    throw new JobError('JobFailed', `The volume for claim ${claim.name} does not give back what was written to it.`);
}

const isZeroed = (bytes: Buffer) => bytes[0] === 0 && bytes.subarray(1).equals(bytes.subarray(0, -1));

/** Zeroes that were written would fill a thin pool. They cannot just be skipped, as not every new volume reads as zeroes. */
async function writeUnlessZeroed(device: FileHandle, chunk: Buffer, position: number): Promise<void> {
  if (isZeroed(chunk)) {
    const { buffer, bytesRead } = await device.read(Buffer.allocUnsafe(chunk.length), 0, chunk.length, position);
    if (bytesRead === chunk.length && isZeroed(buffer)) return;
  }
  await device.write(chunk, 0, chunk.length, position);
}

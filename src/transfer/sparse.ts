// rsync reads every hole of a file. So a file that is mostly holes is copied like a device, by the windows that hold data.
import { constants, open, type FileHandle } from 'node:fs/promises';
import { O_PATH } from '../storage/host/tasks/descriptors.ts';
import { ChunkSet, MAX_SET_BYTES } from './chunk-set.ts';
import type { Pass } from './copy.ts';
import { WINDOWS_AT_ONCE, type WindowBuffers } from './device.ts';
import { runInThread } from './file-thread.ts';
import { GIVEN, runProgram, TOP } from './program.ts';
import { syncWindow } from './sync-window.ts';
import * as wire from './wire.ts';

const { O_CREAT, O_DIRECTORY, O_EXCL, O_NOATIME, O_NOFOLLOW, O_RDONLY, O_RDWR, O_WRONLY } = constants;

/** Lists the largest files that have one name, and more holes than data. */
export async function findSparseFiles(top: FileHandle): Promise<wire.SparseFile[]> {
  const { dev } = await top.stat({ bigint: true });
  const argv = ['find', TOP, '-xdev', '-type', 'f', '-links', '1', '-size', '+16M', '-printf', '%D %s %b %T@ %P\\0'];
  const records = (await runProgram(argv, { given: top, expectedCodes: [1] })).stdout.toString('latin1').split('\0');
  const files = records.flatMap((record) => {
    const [, device, size, blocks, time = '', path = ''] =
      /^(\d+) (\d+) (\d+) (\d+\.\d{9})\d* (.+)$/s.exec(record) ?? [];
    if (device !== String(dev) || Number(blocks) * 512 > Number(size) / 2) return [];
    return { path: Buffer.from(path, 'latin1').toString('base64url'), sizeBytes: Number(size), time };
  });
  const fitting = files.filter((file) => wire.sparseFilesSchema.safeParse([file]).success);
  return fitting.sort((first, second) => second.sizeBytes - first.sizeBytes).slice(0, wire.MAX_SPARSE_FILES);
}

/** Returns the rules that keep rsync from these files. It takes a backslash for an escape only beside a wildcard. */
export function exclusionsOf(files: wire.SparseFile[]): Buffer {
  const escaped = (name: string) => (/[*?[]/.test(name) ? name.replace(/[*?[\\]/g, '\\$&') : name);
  const rules = files.map(({ path }) => `- /${escaped(Buffer.from(path, 'base64url').toString('latin1'))}\0`);
  return Buffer.from(rules.join(''), 'latin1');
}

/** Opens a regular file of a tree. No step of the path may be a link or lead upwards, since a peer has chosen it. */
export async function openBeneath(top: FileHandle, path: string, purpose: 'read' | 'write'): Promise<FileHandle> {
  const names = Buffer.from(path, 'base64url').toString('latin1').split('/');
  if (names.some((name) => ['', '.', '..'].includes(name))) throw new Error('That is no path of the tree.');
  const within = ({ fd }: FileHandle, name = '') => Buffer.from(`/proc/self/fd/${fd}/${name}`, 'latin1');
  const [{ dev }, last] = [await top.stat(), names.pop()];
  await using opened = new AsyncDisposableStack();
  let folder = top;
  for (const name of names) folder = opened.use(await open(within(folder, name), O_PATH | O_NOFOLLOW | O_DIRECTORY));
  if (purpose === 'write')
    await open(within(folder, last), O_WRONLY | O_CREAT | O_EXCL, 0o600).then((made) => made.close(), String);
  const place = opened.use(await open(within(folder, last), O_PATH | O_NOFOLLOW));
  const stats = await place.stat();
  if (!stats.isFile() || stats.dev !== dev) throw new Error('That is no regular file of the tree.');
  return await open(`/proc/self/fd/${place.fd}`, O_NOATIME | (purpose === 'read' ? O_RDONLY : O_RDWR));
}

export async function chunksWithData(file: FileHandle, sizeBytes: number): Promise<ChunkSet> {
  const chunks = new ChunkSet(sizeBytes);
  for (const [offset, length] of await runInThread('dataRangesOf', file.fd)) chunks.add(offset, length);
  return chunks;
}

/** Makes the target's file equal to the source's in size, data and time, after which rsync passes over its data. */
export async function copySparseFile(pass: Pass, version: string, file: wire.SparseFile, buffers: WindowBuffers) {
  const { peer } = pass;
  const { path, sizeBytes, time } = file;
  // Something else may have that name on the target, which the last pass leaves to rsync.
  await using target = await openBeneath(pass.target, path, 'write').catch(() => undefined);
  const stats = await target?.stat({ bigint: true });
  if (!target || (stats?.size === BigInt(sizeBytes) && stats.mtimeNs === BigInt(time.replace('.', '')))) return;
  await target.truncate(sizeBytes);
  const source = { version, file: path, size: String(sizeBytes) };
  const chunks = await chunksWithData(target, sizeBytes);
  const bits = await wire.readBody(await peer.send({ action: 'changes', ...source }), MAX_SET_BYTES);
  chunks.addAll(new ChunkSet(sizeBytes, bits));
  const windows = chunks.windows();
  const work = async () => {
    for (const window of windows) {
      const { sentBytes } = await buffers.use((buffer) =>
        syncWindow({ peer, source, target }, window, buffer, 'Compare'),
      );
      await pass.pace(sentBytes);
    }
  };
  // A worker that fails ends the iterator, and the others must be done with the file before it is closed.
  const workers = Array.from({ length: WINDOWS_AT_ONCE }, work);
  await Promise.all(workers).finally(() => Promise.allSettled(workers));
  // Node.js cannot set a time to the nanosecond.
  await runProgram(['touch', '-m', '--date', `@${time}`, GIVEN], { given: target });
}

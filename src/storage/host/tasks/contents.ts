// Reads the contents of a tree's files, and passes over their holes.
import { spawnSync } from 'node:child_process';
import { createCipheriv } from 'node:crypto';
import * as fs from 'node:fs';
import { alignedBuffer } from '../aligned-buffer.ts';
import { O_PATH, withOpen } from './descriptors.ts';

const CHUNK_BYTES = 2 ** 16;
const READ_BYTES = 2 ** 21;
const ZEROES = Buffer.alloc(CHUNK_BYTES);
/** Looking for holes takes a program, which does not pay for fewer than this. */
const LEAST_HOLE_BYTES = 2 ** 24;
/** This holds the places of about a million ranges. */
const MAP_BYTES = 2 ** 24;

/** An offset and a length. */
export type Range = [number, number];

/**
 * Returns the ranges of an open file that may hold data. Node.js cannot ask the kernel for holes, but tar does, and writes
 * what it finds ahead of the data. If that is not there in full, the whole file counts.
 */
export function dataRangesOf(fd: number): Range[] {
  // Some kernels count no blocks for data that is on its way to the disk, and tar would take the file for one hole.
  fs.fsyncSync(fd);
  const format = ['--sparse', '--format=pax', '--sparse-version=0.1'];
  const args = ['--create', ...format, '--atime-preserve=system', '--dereference', '/proc/self/fd/3'];
  const stdio = ['ignore', 'pipe', 'ignore', fd] as const;
  const { output } = spawnSync('tar', args, { stdio: [...stdio], maxBuffer: MAP_BYTES, encoding: 'latin1' });
  // Only the first header counts, as the file's own data follows it. The header's text begins after a block of 512 bytes.
  const [header = ''] = ((output as (string | null)[] | null)?.[1] ?? '').slice(512).split('\0', 1);
  const numbers = /^\d+ GNU\.sparse\.map=([\d,]+)\n/m.exec(header)?.[1]?.split(',').map(Number);
  if (!numbers) return [[0, fs.fstatSync(fd).size]];
  return numbers.flatMap((offset, index): Range[] => (index % 2 ? [] : [[offset, numbers[index + 1] ?? 0]]));
}

/** The caller's thread reads the count of bytes, and sets the flag to end the work. */
export interface Watch {
  bytesRead: Float64Array<SharedArrayBuffer>;
  isStopped: Uint8Array<SharedArrayBuffer>;
}

export interface ListedFile {
  /** Below the top of the tree, with a character for each byte. */
  path: string;
  /** As DEVICE:INODE. */
  identity: string;
}

/** Returns the checksum of each file, or undefined for one that has gone, has been replaced or was not reached. */
export function checksumFiles(top: number, files: ListedFile[], watch: Watch): (string | undefined)[] {
  const { dev: topDevice } = fs.fstatSync(top, { bigint: true });
  const buffer = alignedBuffer(READ_BYTES);
  const checksumAt = (place: number, identity: string) => {
    const stats = fs.fstatSync(place, { bigint: true });
    const { dev, ino, size, blocks } = stats;
    // A running pod may have made the path lead elsewhere, and merely opening a device can set it off.
    if (`${dev}:${ino}` !== identity || !stats.isFile()) return undefined;
    // A direct read waits for a long write that is under way, and leaves the pod's files in the page cache.
    const direct = size > READ_BYTES && dev === topDevice ? fs.constants.O_DIRECT : 0;
    return withOpen(`/proc/self/fd/${place}`, fs.constants.O_RDONLY | fs.constants.O_NOATIME | direct, (fd) => {
      const hasHoles = dev === topDevice && size - blocks * 512n >= LEAST_HOLE_BYTES;
      return checksumOf(fd, Number(size), hasHoles ? dataRangesOf(fd) : [[0, Number(size)]], buffer, watch);
    });
  };
  return files.map(({ path, identity }) => {
    if (watch.isStopped[0]) return undefined;
    try {
      const fullPath = Buffer.from(`/proc/self/fd/${top}/${path}`, 'latin1');
      return withOpen(fullPath, O_PATH | fs.constants.O_NOFOLLOW, (place) => checksumAt(place, identity));
    } catch (error) {
      if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
      throw error;
    }
  });
}

/**
 * The checksum covers the size and each chunk that is not all zeroes, with its offset, so it does not depend on which
 * zeroes are holes. It is GMAC under a fixed key. Like rsync's own, that shows accidents and is no defence against the
 * file's owner, and it keeps up with a fast disk where SHA-256 does not.
 */
function checksumOf(fd: number, size: number, ranges: Range[], buffer: Buffer, watch: Watch): string | undefined {
  const mac = createCipheriv('aes-128-gcm', ZEROES.subarray(0, 16), ZEROES.subarray(0, 12));
  const word = Buffer.alloc(16);
  const addNumber = (value: number) => {
    word.writeDoubleBE(value);
    return mac.setAAD(word);
  };
  const addChunks = (data: Buffer, offset: number) => {
    for (let start = 0; start < data.length; start += CHUNK_BYTES) {
      const chunk = data.subarray(start, start + CHUNK_BYTES);
      if (!chunk.equals(ZEROES.subarray(0, chunk.length))) addNumber(offset + start).setAAD(chunk);
    }
  };
  let at = 0;
  for (const [offset, length] of ranges) {
    const end = Math.min(offset + length, size);
    for (at = Math.max(at, offset - (offset % CHUNK_BYTES)); at < end;) {
      if (watch.isStopped[0]) return undefined;
      const wanted = Math.min(READ_BYTES, Math.ceil((end - at) / CHUNK_BYTES) * CHUNK_BYTES);
      const read = fs.readSync(fd, buffer, 0, wanted, at);
      if (read !== Math.min(wanted, size - at)) return undefined;
      addChunks(buffer.subarray(0, read), at);
      watch.bytesRead[0] = (watch.bytesRead[0] ?? 0) + read;
      at += wanted;
    }
  }
  addNumber(size).final();
  return mac.getAuthTag().toString('base64url');
}

// Reads, hashes and writes the chunks of a device that was opened for direct IO.
import { hash } from 'node:crypto';
import { readFile, type FileHandle } from 'node:fs/promises';
import pLimit from 'p-limit';
import { alignedBuffer } from '../storage/host/aligned-buffer.ts';
import { CHUNK_BYTES, runsOf, sliceOf, WINDOW_BYTES, type Window } from './wire.ts';

export const WINDOWS_AT_ONCE = 4;
const SECTOR_BYTES = 512;

const ZEROES = Buffer.alloc(CHUNK_BYTES);
const ZERO_DIGEST = hash('sha256', ZEROES, 'buffer');

/** Lends out a fixed number of buffers, which bounds the memory of all transfers together. */
export class WindowBuffers {
  readonly #free: Buffer[] = [];
  readonly #limit = pLimit(WINDOWS_AT_ONCE);

  use<T>(work: (buffer: Buffer) => Promise<T>): Promise<T> {
    return this.#limit(async () => {
      const buffer = this.#free.pop() ?? alignedBuffer(WINDOW_BYTES);
      try {
        return await work(buffer);
      } finally {
        this.#free.push(buffer);
      }
    });
  }
}

export function isZero(chunk: Buffer): boolean {
  return chunk.equals(ZEROES.subarray(0, chunk.length));
}

export function digestOf(chunk: Buffer): Buffer {
  return chunk.equals(ZEROES) ? ZERO_DIGEST : hash('sha256', chunk, 'buffer');
}

/** Moves the chunks of `window.mask` between the device and their places in the buffer. Returns how many bytes. */
export async function transferChunks(
  device: FileHandle,
  direction: 'read' | 'write',
  window: Window,
  buffer: Buffer,
): Promise<number> {
  let total = 0;
  for (const [first, last] of runsOf(window.mask)) {
    const part = sliceOf(buffer, window, first, last);
    const position = window.index * WINDOW_BYTES + first * CHUNK_BYTES;
    const done =
      direction === 'read'
        ? (await device.read(part, 0, part.length, position)).bytesRead
        : (await device.write(part, 0, part.length, position)).bytesWritten;
    if (done !== part.length) throw new Error(`The device ends before byte ${position + part.length}`);
    total += done;
  }
  return total;
}

/** Tells from the kernel's count whether anything but the copy has written to its target. */
export class WriteCount {
  #start?: number;
  #ownBytes = 0;
  /** On a RAID LV, recent kernels count each write twice: once in device-mapper, and once in md. */
  #timesCounted = 1;

  async restart(target: FileHandle): Promise<void> {
    [this.#start, this.#ownBytes] = [await bytesWrittenTo(target), 0];
  }

  addOwn(bytes: number): void {
    this.#ownBytes += bytes;
  }

  /**
   * Says who has written since `restart`. A count of exactly twice our own bytes teaches it that this kernel counts
   * double, but only for later calls: this time, it could also be a stray write as large as our own.
   */
  async writers(target: FileHandle): Promise<'CopyAlone' | 'Others' | 'Unknown'> {
    const now = await bytesWrittenTo(target);
    if (now === undefined || this.#start === undefined) return 'Unknown';
    const counted = now - this.#start;
    if (counted === this.#ownBytes * this.#timesCounted) return 'CopyAlone';
    this.#timesCounted = [1, 2].find((times) => counted === this.#ownBytes * times) ?? this.#timesCounted;
    return 'Others';
  }
}

/** How much anybody has written to or discarded from the device, by the kernel's count. Only a block device has one. */
async function bytesWrittenTo(device: FileHandle): Promise<number | undefined> {
  const fields = await attributeOf(device, 'stat');
  return fields && ((fields[6] ?? NaN) + (fields[13] ?? 0)) * SECTOR_BYTES;
}

export async function sectorBytesOf(device: FileHandle): Promise<number | undefined> {
  return (await attributeOf(device, 'queue/logical_block_size'))?.[0];
}

async function attributeOf(device: FileHandle, name: string): Promise<number[] | undefined> {
  const stats = await device.stat();
  if (!stats.isBlockDevice()) return undefined;
  const { rdev } = stats;
  const directory = `/sys/dev/block/${(rdev >>> 8) & 0xfff}:${(rdev & 0xff) | ((rdev >>> 12) & 0xfff00)}`;
  return (await readFile(`${directory}/${name}`, 'utf8')).trim().split(/\s+/).map(Number);
}

import { CHUNK_BYTES, chunksOf, FatalError, fullMask, maskOf, WINDOW_BYTES, type Window } from './wire.ts';

/** Above 512 GiB one bit stands for several chunks, so the set never takes more than this. */
export const MAX_SET_BYTES = 2 ** 20;

/** The chunks of a device that may hold data, or may have changed. It errs on the side of too many. */
export class ChunkSet {
  readonly bits: Buffer;
  readonly #sizeBytes: number;
  readonly #bytesPerBit: number;

  constructor(sizeBytes: number, bits?: Buffer) {
    this.#sizeBytes = sizeBytes;
    this.#bytesPerBit = CHUNK_BYTES * Math.max(1, Math.ceil(sizeBytes / (CHUNK_BYTES * MAX_SET_BYTES * 8)));
    const length = Math.ceil(sizeBytes / this.#bytesPerBit / 8);
    if (bits && bits.length !== length) throw new FatalError("The source's list of changes does not fit its size");
    this.bits = bits ?? Buffer.alloc(length);
  }

  add(offset: number, length: number): void {
    const end = Math.min(offset + length, this.#sizeBytes);
    for (let bit = Math.floor(offset / this.#bytesPerBit); bit * this.#bytesPerBit < end; bit++) {
      this.bits[bit >>> 3] = (this.bits[bit >>> 3] ?? 0) | (1 << (bit & 7));
    }
  }

  /** Adds a set of the same device. */
  addAll({ bits }: ChunkSet): void {
    for (let at = 0; at < bits.length; at++) this.bits[at] = (this.bits[at] ?? 0) | (bits[at] ?? 0);
  }

  /** The chunks of one window that are in the set. */
  mask(index: number): number {
    const bitOf = (chunk: number) => Math.floor((index * WINDOW_BYTES + chunk * CHUNK_BYTES) / this.#bytesPerBit);
    const has = (bit: number) => ((this.bits[bit >>> 3] ?? 0) >>> (bit & 7)) & 1;
    if (this.bits.subarray(bitOf(0) >>> 3, (bitOf(31) >>> 3) + 1).every((byte) => byte === 0)) return 0;
    return maskOf(chunksOf(fullMask(index, this.#sizeBytes)).filter((chunk) => has(bitOf(chunk))));
  }

  /** Returns a window, from this one on, before which none has a chunk of the set. A terabyte has half a million. */
  skipEmpty(index: number): number {
    const bytesPerByte = this.#bytesPerBit * 8;
    let at = Math.floor((index * WINDOW_BYTES) / bytesPerByte);
    while (this.bits[at] === 0) at++;
    return Math.max(index, Math.floor((at * bytesPerByte) / WINDOW_BYTES));
  }

  *windows(): Generator<Window> {
    const sizeBytes = this.#sizeBytes;
    for (let index = this.skipEmpty(0); index * WINDOW_BYTES < sizeBytes; index = this.skipEmpty(index + 1)) {
      const mask = this.mask(index);
      if (mask) yield { index, mask, sizeBytes };
    }
  }

  get sizeBytes(): number {
    let count = 0;
    for (let byte of this.bits) for (; byte; byte &= byte - 1) count++;
    return Math.min(count * this.#bytesPerBit, this.#sizeBytes);
  }
}

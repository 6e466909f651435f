import type { FileHandle } from 'node:fs/promises';
import { bytesWrittenTo } from './device.ts';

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
   * Says who has written since the restart. What a call learns about the kernel's way of counting serves only later
   * calls, since a stray write as large as the copy's own would look the same.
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

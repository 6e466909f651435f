import { statfs } from 'node:fs/promises';
import type { Pass } from './copy.ts';
import { usedBytes } from './tree.ts';
import { FatalError } from './wire.ts';

/** Two filesystems take different space for the same files. */
const SLACK = { factor: 1.1, bytes: 16 * 2 ** 20 };

/** The target has outgrown its volume's size, its quota or its filesystem. */
export class OutOfRoom extends FatalError {}

/** Keeps the target of a directory's copy within its volume's size, since not every pool has quotas. */
export class TreeRoom {
  /** The size of the target when it was last walked, and its filesystem's free space then. */
  #measured?: { usedBytes: number; freeBytes: number };

  get usedBytes(): number {
    return this.#measured?.usedBytes ?? 0;
  }

  /** Walks the target, and throws if it is too large. */
  async measure(pass: Pass): Promise<void> {
    this.#measured = { freeBytes: await freeBytesOf(pass), usedBytes: await usedBytes(pass.target) };
    if (this.#measured.usedBytes > limitOf(pass))
      throw new OutOfRoom("The source has sent more than the volume's size. If it holds that much, grow it first");
  }

  /**
   * Walks the target only when its filesystem has lost enough space for it to be too large. What others free on that
   * filesystem hides the target's growth, so this does not replace `measure`.
   */
  async watch(pass: Pass): Promise<void> {
    const { usedBytes = Infinity, freeBytes = 0 } = this.#measured ?? {};
    if (usedBytes + freeBytes - (await freeBytesOf(pass)) > limitOf(pass)) await this.measure(pass);
  }

  /** Whether the target, if it were emptied, would have room for this much. */
  async couldHold(pass: Pass, bytes: number): Promise<boolean> {
    return bytes <= Math.min(limitOf(pass), (await usedBytes(pass.target)) + (await freeBytesOf(pass)));
  }
}

function limitOf({ sizeBytes }: Pass): number {
  return sizeBytes * SLACK.factor + SLACK.bytes;
}

async function freeBytesOf({ target }: Pass): Promise<number> {
  const { bfree, bsize } = await statfs(`/proc/self/fd/${target.fd}`);
  return bfree * bsize;
}

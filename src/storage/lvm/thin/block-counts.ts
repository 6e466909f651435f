import type { BlockUse } from '../../inventory.ts';

/** What the metadata of one thin pool held at one instant. */
export interface BlockCount {
  /** The `performance.now()` from before that instant. */
  startedAt: number;
  usedBytes: number;
  /** The used blocks, less those that one writable LV holds alone. */
  keptBytes: number;
  /** By the `version` of each LV. */
  lvs: Map<string, { mappedBytes: number; exclusiveBytes: number }>;
  /** By key: what each of our read-only LVs books. */
  shares: Map<string, BlockUse>;
  /** By the versions of two read-only LVs: what the second holds and the first does not. */
  differences: Map<string, number>;
  /** Some of the differences are left for the next count. */
  isPartial: boolean;
}

/** Keeps the latest count of each thin pool of a group. */
export class BlockCounts {
  readonly #counts = new Map<string, BlockCount>();
  /** By an LV's UUID: when it was last cut. A snapshot of a group is cut twice, and only the second time counts. */
  readonly #cutAt = new Map<string, number>();

  of(thinPool: string): BlockCount | undefined {
    return this.#counts.get(thinPool);
  }

  store(thinPool: string, count: BlockCount): void {
    this.#counts.set(thinPool, count);
    for (const [uuid, cutAt] of this.#cutAt) {
      if (cutAt > count.startedAt) forget(count, uuid);
      else if ([...this.#counts.values()].every(({ startedAt }) => startedAt > cutAt)) this.#cutAt.delete(uuid);
    }
  }

  /** Makes every count that began before now, also one that is still under way, leave this snapshot out. */
  noteCut(uuid: string): void {
    this.#cutAt.set(uuid, performance.now());
    for (const count of this.#counts.values()) forget(count, uuid);
  }
}

function forget({ lvs }: BlockCount, uuid: string): void {
  for (const version of lvs.keys()) if (version.startsWith(uuid)) lvs.delete(version);
}

// Measures directory volumes by walking them, one at a time and seldom enough to cost under 1% of a core by default.
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import type { Requeue } from '../../kube/queue.ts';
import { measureTree } from '../../storage/filesystem/tree-size.ts';
import type { Context } from '../context.ts';
import type { Pool } from '../pool/pool.ts';
import { volumesIn } from './volumes.ts';

/** A walk is followed by a pause this many times as long. */
const PAUSE_FACTOR = 500;
/** Whoever has the agent scan more often than this wants fresher figures, so the pauses shrink in proportion. */
const USUAL_SCAN_MS = 60_000;
/** One huge tree may keep the others waiting for this long. It sits out the rest of its pause alone. */
const LONGEST_COMMON_PAUSE_MS = 10 * 60_000;
const LEAST_SCANS_BETWEEN = 5;

/** A walk has the directory open, which would hold up a fence or a deletion. */
const mustBeLeftAlone = (volume: LocalVolume) => isDeleting(volume) || volume.status?.move !== undefined;

export class TreeWalker {
  readonly #context: Context;
  #walk?: { uid: string; abort: AbortController };
  #pausedUntil = 0;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Call this with each volume that has changed. */
  yieldTo(volume: LocalVolume): void {
    if (this.#walk?.uid === volume.metadata.uid && mustBeLeftAlone(volume)) this.#walk.abort.abort();
  }

  /** Walks the volume that has been due the longest, and returns when to call again. */
  async walkNext(pools: Pool[]): Promise<Requeue> {
    const { host, settings } = this.#context;
    const startedAt = performance.now();
    if (startedAt < this.#pausedUntil) return this.#pausedUntil - startedAt;
    const [next] = pools
      .flatMap((pool) => this.#candidatesIn(pool))
      .sort((first, second) => first.dueAt - second.dueAt);
    if (!next || next.dueAt > startedAt) return undefined;
    const { pool, stored, volume } = next;
    const abort = new AbortController();
    this.#walk = { uid: volume.metadata.uid, abort };
    let bytes = pool.treeSizes.get(stored.key)?.bytes;
    try {
      bytes = await measureTree(host, stored.path, abort.signal);
    } catch (error) {
      if (!abort.signal.aborted) throw error;
    } finally {
      const pauseMs =
        (performance.now() - startedAt) * PAUSE_FACTOR * Math.min(settings.scanIntervalMs / USUAL_SCAN_MS, 1);
      const dueAt = startedAt + Math.max(pauseMs, settings.scanIntervalMs * LEAST_SCANS_BETWEEN);
      pool.treeSizes.set(stored.key, { bytes, dueAt });
      this.#pausedUntil = startedAt + Math.min(pauseMs, LONGEST_COMMON_PAUSE_MS);
      this.#walk = undefined;
    }
    return 0;
  }

  #candidatesIn(pool: Pool) {
    const volumes = volumesIn(this.#context, pool);
    const keys = new Set(volumes.map(({ stored }) => stored.key));
    for (const key of pool.treeSizes.keys()) if (!keys.has(key)) pool.treeSizes.delete(key);
    return volumes
      .filter(
        ({ volume, stored }) => volume.spec.volumeID && !mustBeLeftAlone(volume) && !stored.fault && !stored.fence,
      )
      .map((each) => ({ ...each, pool, dueAt: pool.treeSizes.get(each.stored.key)?.dueAt ?? 0 }));
  }
}

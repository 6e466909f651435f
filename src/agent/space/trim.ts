// Gives the blocks of deleted files back to a thin pool: at set times, and at once when the pool needs them.
import { parseDuration } from '../../api/duration.ts';
import { messageOf } from '../../kube/errors.ts';
import { LONGEST_COMMAND_MS } from '../../storage/host/host.ts';
import type { PoolPresent } from '../../storage/inventory.ts';
import type { Context } from '../context.ts';
import type { Pool } from '../pool/pool.ts';
import { volumesIn } from './volumes.ts';

/** A thin pool grows at 75%, so it is trimmed before that. */
const SHORT_SHARE = 0.7;
/** A volume whose deleted files take this much of the pool is trimmed although the pool is not short. */
const WASTE_SHARE = 0.1;
/** This much of the pool, newly written or newly deleted, is a reason to try again at once. */
const NEWS_SHARE = 0.02;
/** A filesystem frees blocks only with the next commit of its journal, so a trim is repeated, each time after twice as long. */
const FIRST_REPEAT_MS = 5000;
/** An agent that has just started does not know when the last trim was, and lets the node settle first. */
const FIRST_TRIM_MS = 10 * 60_000;

type Thin = NonNullable<PoolPresent['thin']>;

export function isShort(thin: Thin | undefined): boolean {
  return thin !== undefined && thin.dataUsedBytes >= thin.dataBytes * SHORT_SHARE;
}

/** Trims the mounted volumes of one pool. */
export class Trimmer {
  readonly #startedAt = performance.now();
  #lastRegularAt?: number;
  /** The last trim that was made because the pool needed it. */
  #lastUrgent?: { endedAt: number; tookMs: number; waitMs: number; poolBytes: number; fileBytes: number };

  /** Trims if that is due, and returns whether it did. */
  async trimIfDue(context: Context, pool: Pool): Promise<boolean> {
    const every = pool.resource.spec.lvm?.thin?.trimEvery ?? '24h';
    const thin = pool.reading.present ? pool.reading.thin : undefined;
    if (!thin || every === 'never') return false;
    const mounted = mountedIn(context, pool);
    const now = performance.now();
    const isRegular = now >= this.#nextRegularAt(parseDuration(every));
    const urgent = isShort(thin) ? mounted : mounted.filter(({ waste }) => waste >= thin.dataBytes * WASTE_SHARE);
    const fileBytes = urgent.reduce((sum, { usedBytes }) => sum + usedBytes, 0);
    const waitMs = urgent.length > 0 ? this.#nextWait(thin, fileBytes, now) : undefined;
    if (urgent.length === 0) this.#lastUrgent = undefined;
    if (!isRegular && waitMs === undefined) return false;

    if (isRegular) this.#lastRegularAt = now;
    const chosen = isRegular ? mounted : urgent;
    for (const { volume, hostMount } of chosen) {
      await context.host
        .run(['fstrim', hostMount], { timeoutMs: LONGEST_COMMAND_MS })
        .catch((error: unknown) => context.events.warn(volume, 'TrimFailed', `${messageOf(error)} ${ADVICE}`));
    }
    const endedAt = performance.now();
    if (waitMs) this.#lastUrgent = { endedAt, tookMs: endedAt - now, waitMs, poolBytes: thin.dataUsedBytes, fileBytes };
    return chosen.length > 0;
  }

  #nextRegularAt(everyMs: number): number {
    return this.#lastRegularAt ? this.#lastRegularAt + everyMs : this.#startedAt + Math.min(everyMs, FIRST_TRIM_MS);
  }

  /** Returns undefined if an urgent trim is not due yet, and otherwise how long to wait after it. */
  #nextWait({ dataBytes, dataUsedBytes }: Thin, fileBytes: number, now: number): number | undefined {
    const last = this.#lastUrgent;
    if (!last) return FIRST_REPEAT_MS;
    last.fileBytes = Math.max(last.fileBytes, fileBytes);
    last.poolBytes = Math.min(last.poolBytes, dataUsedBytes);
    const hasNews = Math.max(dataUsedBytes - last.poolBytes, last.fileBytes - fileBytes) >= dataBytes * NEWS_SHARE;
    // Trimming takes at most half of the time, however much happens.
    if (now - last.endedAt < Math.max(last.tookMs, hasNews ? 0 : last.waitMs)) return undefined;
    return hasNews ? FIRST_REPEAT_MS : 2 * last.waitMs;
  }
}

const ADVICE = "If the host has no fstrim, set the pool's thin.trimEvery to never, and mount with the option discard.";

/** Returns the volumes that can be trimmed, first those that seem to hold the most deleted data. */
function mountedIn(context: Context, pool: Pool) {
  return volumesIn(context, pool)
    .flatMap(({ volume, stored }) => {
      const { hostMount, usedBytes = 0 } = pool.usage.get(stored.key) ?? {};
      return hostMount ? { volume, hostMount, usedBytes, waste: (stored.thinBytes ?? 0) - usedBytes } : [];
    })
    .sort((first, second) => second.waste - first.waste);
}

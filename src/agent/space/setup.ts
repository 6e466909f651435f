// Looks after the space in each pool: measures its volumes, counts and grows its thin pool, and trims.
import type { LocalVolume } from '../../api/local-volume.ts';
import { isVolume, type StorageOwner } from '../../api/owner.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Requeue, WorkQueue } from '../../kube/queue.ts';
import type { Role } from '../../runtime/role.ts';
import type { Context } from '../context.ts';
import type { Pool } from '../pool/pool.ts';
import { holdOrigin } from '../snapshot/hold-origin.ts';
import { readiness, reportStorage } from '../volume/report.ts';
import { reportBlocks } from './blocks.ts';
import { watchFilesystems } from './filesystems.ts';
import { TreeWalker } from './trees.ts';
import { isShort, Trimmer } from './trim.ts';
import { volumesIn } from './volumes.ts';

/** The kernel holds the writes to a full thin pool for a minute, and then fails them. A scan could come too late. */
const POLL_MS = 2000;
/** A store that is half full has room for at least this long, unless the pool is short of room. */
const STORE_POLL_MS = 1000;
/** The pool's disks are read anew when its use has moved by this many points since they last were. */
const REREAD_AT_POINTS = 2;
/** Between scans, each volume that is measured lengthens the pause by this much. Measuring one takes under 1 ms. */
const PAUSE_PER_VOLUME_MS = 100;
/** A count is followed by a pause this many times as long. */
const COUNTING_PAUSE_FACTOR = 4;
const LONGEST_COUNT_RETRY_MS = 10 * 60_000;
const COUNTS = { intervalMs: 1000, burst: 0 };
/**
 * A count takes a dozen commands, which would slow a restore or a run of snapshots. So it waits until the volume group has
 * been left alone for a while, though not for ever.
 */
const QUIET = { forMs: 5000, longestWaitMs: 60_000 };

const mayGrow = (volume: LocalVolume) => volume.status?.growUpTo !== undefined;

/** Whether the pool has temporary snapshots or bases of thick LVs, whose stores fill as their sources are written to. */
function hasStores({ resource, reading }: Pool): boolean {
  if (resource.spec.lvm?.thin || !reading.present) return false;
  return (
    reading.basesFor !== undefined || reading.volumes.some(({ temporary, state }) => temporary && state === 'ready')
  );
}

export class SpaceKeeper {
  readonly #context: Context;
  readonly #queues: Record<'filesystems' | 'thin' | 'stores' | 'blocks' | 'trims' | 'trees', WorkQueue>;
  readonly #trimmers = new WeakMap<Pool, Trimmer>();
  /** The pools whose next measuring covers all volumes, and not only those that may grow. */
  readonly #scanned = new WeakSet<Pool>();
  /** The pools whose volume group bears this node's mark. */
  readonly #tended = new WeakSet<Pool>();
  readonly #nextCountAt = new WeakMap<Pool, number>();
  /** The group's sequence number, when it last changed, and when it first did after the last count. */
  readonly #changes = new WeakMap<Pool, { sequence: number | undefined; lastAt: number; firstAt?: number }>();

  constructor(role: Role, context: Context) {
    this.#context = context;
    const { pools, view } = context;
    const perPool = (work: (pool: Pool) => Promise<Requeue>) => async (name: string) => {
      const pool = pools.get(name);
      return pool && work(pool);
    };
    const walker = new TreeWalker(context);
    const directories = () => [...pools.values()].filter(({ resource }) => resource.spec.directory);
    this.#queues = {
      filesystems: role.queue('filesystems', Infinity, perPool(this.#measure)),
      thin: role.queue('thin', Infinity, perPool(this.#poll)),
      stores: role.queue('stores', Infinity, perPool(this.#tendStores)),
      blocks: role.queue('blocks', Infinity, perPool(this.#count), COUNTS),
      trims: role.queue('trims', Infinity, perPool(this.#trim)),
      trees: role.queue('trees', 1, () => walker.walkNext(directories())),
    };
    for (const cache of view.ownerCaches) {
      cache.onChange((owner: StorageOwner, { previous }: { previous?: StorageOwner }) => {
        if (!isVolume(owner)) return;
        walker.yieldTo(owner);
        const couldGrow = previous !== undefined && isVolume(previous) && mayGrow(previous);
        if (mayGrow(owner) && !couldGrow) this.#queues.filesystems.add(owner.spec.poolName);
      });
    }
  }

  /** Call this after each scan of the pool. */
  afterScan(pool: Pool): void {
    this.#scanned.add(pool);
    this.#queues.filesystems.add(pool.name);
    if (pool.resource.spec.directory) this.#queues.trees.add('all');
    const holder = pool.reading.present ? pool.reading.group?.holder : undefined;
    if (!pool.resource.spec.lvm?.thin || holder !== this.#context.settings.nodeName)
      return void this.#tended.delete(pool);
    this.#tended.add(pool);
    this.#queues.thin.add(pool.name);
    this.afterReading(pool);
  }

  /** Call this whenever the pool's disks have been read. */
  afterReading(pool: Pool): void {
    if (hasStores(pool)) this.#queues.stores.addUnlessBackingOff(pool.name);
    if (!this.#tended.has(pool)) return;
    const sequence = pool.reading.present ? pool.reading.group?.sequence : undefined;
    const [known, now] = [this.#changes.get(pool), performance.now()];
    if (known?.sequence !== sequence)
      this.#changes.set(pool, { sequence, lastAt: now, firstAt: known?.firstAt ?? now });
    this.#queues.blocks.addUnlessBackingOff(pool.name);
  }

  readonly #measure = async (pool: Pool): Promise<Requeue> => {
    const isPoolShort = () => pool.reading.present && this.#tended.has(pool) && isShort(pool.reading.thin);
    const isAllDue = this.#scanned.delete(pool) || isPoolShort();
    try {
      await watchFilesystems(this.#context, pool, isAllDue ? undefined : mayGrow);
    } catch (error) {
      if (isAllDue) this.#scanned.add(pool);
      throw error;
    } finally {
      if (this.#tended.has(pool)) this.#queues.trims.add(pool.name);
    }
    const growing = volumesIn(this.#context, pool).filter(({ volume }) => mayGrow(volume));
    if (!isPoolShort() && growing.length === 0) return undefined;
    return Math.max(POLL_MS, (isPoolShort() ? pool.usage.size : growing.length) * PAUSE_PER_VOLUME_MS);
  };

  readonly #poll = async (pool: Pool): Promise<Requeue> => {
    const { thinPool } = pool.capabilities;
    if (!thinPool || !this.#tended.has(pool)) return undefined;
    const { dataPercent, mustGrow } = (await thinPool.pollThinPool()) ?? {};
    const thin = pool.reading.present ? pool.reading.thin : undefined;
    const known = thin && (100 * thin.dataUsedBytes) / thin.dataBytes;
    const hasMoved =
      dataPercent !== undefined &&
      known !== undefined &&
      (Math.abs(dataPercent - known) >= REREAD_AT_POINTS || dataPercent >= 100 !== known >= 100);
    if (mustGrow) await pool.change(() => thinPool.growThinPool());
    else if (hasMoved) await pool.refresh();
    if (hasMoved) {
      this.#scanned.add(pool);
      this.#queues.filesystems.add(pool.name);
    }
    return POLL_MS;
  };

  readonly #tendStores = async (pool: Pool): Promise<Requeue> => {
    if (!hasStores(pool)) return undefined;
    if (await pool.capabilities.temporarySnapshots?.tendSnapshots(holdOrigin(this.#context)))
      await pool.change(() => Promise.resolve());
    for (const { volume, stored } of volumesIn(this.#context, pool))
      if (stored.fault?.kind === 'Overflowed')
        await reportStorage(this.#context, volume, readiness(this.#context, pool, stored), stored);
    return STORE_POLL_MS;
  };

  readonly #count = async (pool: Pool): Promise<Requeue> => {
    const startedAt = performance.now();
    const changes = this.#changes.get(pool);
    const quietAt = changes?.firstAt
      ? Math.min(changes.lastAt + QUIET.forMs, changes.firstAt + QUIET.longestWaitMs)
      : 0;
    const waitMs = Math.max(this.#nextCountAt.get(pool) ?? 0, quietAt) - startedAt;
    if (waitMs > 0) return waitMs;
    if (changes) changes.firstAt = undefined;
    try {
      const pauseFactor = (await pool.countBlocks()) ? COUNTING_PAUSE_FACTOR : 0;
      this.#nextCountAt.set(pool, performance.now() + (performance.now() - startedAt) * pauseFactor);
      pool.countFailures = undefined;
    } catch (error) {
      // Each try changes the volume group's metadata twice, so one that keeps failing waits longer than the queue would.
      const times = (pool.countFailures?.times ?? 0) + 1;
      pool.countFailures = { times, message: messageOf(error) };
      this.#nextCountAt.set(pool, performance.now() + Math.min(COUNTS.intervalMs * 2 ** times, LONGEST_COUNT_RETRY_MS));
      throw error;
    }
    await reportBlocks(this.#context, pool);
    return undefined;
  };

  readonly #trim = async (pool: Pool): Promise<Requeue> => {
    const trimmer = this.#trimmers.get(pool) ?? new Trimmer();
    this.#trimmers.set(pool, trimmer);
    if (await trimmer.trimIfDue(this.#context, pool)) await pool.refresh();
    return undefined;
  };
}

import { findCondition } from '../api/conditions.ts';
import { isRecord } from '../api/leaked-volume.ts';
import { isShared, locationOf } from '../api/local-pool.ts';
import { isEvacuated } from '../api/names.ts';
import { isDeleting, isReplica, isVolume, ownerKey, storageID, type StorageOwner } from '../api/owner.ts';
import type { Reason } from '../api/reasons.ts';
import { KeyedLock } from '../concurrency/keyed-lock.ts';
import { sameJSON } from '../kube/changes.ts';
import { messageOf } from '../kube/errors.ts';
import type { Requeue, WorkQueue } from '../kube/queue.ts';
import { DELETION_THROTTLE, type Role } from '../runtime/role.ts';
import type { Context } from './context.ts';
import { NodeReport } from './node/report.ts';
import { tendDiscovery } from './pool/discovery.ts';
import { GroupHolder } from './pool/group-holder.ts';
import { Pool, type Reading } from './pool/pool.ts';
import { reconcileLeak, recordUnreferenced } from './record/reconcile.ts';
import { sweepBases } from './replica/serve.ts';
import { SpaceKeeper } from './space/setup.ts';
import { labelClaims } from './volume/claim-labels.ts';
import { renameKeptImports } from './volume/import.ts';
import { reconcileOwner } from './volume/reconcile.ts';
import type { StorageObject } from './volume/report.ts';

/** While a disk is being retired or RAID rebuilt, a pool is scanned this often. */
const BUSY_SCAN_MS = 5000;

/** Scans the pools, and wakes the reconcilers when an object or a disk has changed. */
export class Agent {
  readonly #context: Context;
  readonly #nodeReport: NodeReport;
  readonly #groupHolder: GroupHolder;
  readonly #space: SpaceKeeper;
  readonly #queues: Record<'owners' | 'deletions' | 'leaks' | 'scans' | 'node', WorkQueue>;

  constructor(role: Role, context: Context) {
    this.#context = context;
    this.#nodeReport = new NodeReport(context);
    this.#groupHolder = new GroupHolder(context);
    this.#space = new SpaceKeeper(role, context);
    // An object passes from one queue to another when it is deleted, and must not be worked on by both at once.
    const lock = new KeyedLock();
    const reconcile = (key: string) => lock.run(key, () => reconcileOwner(context, key));
    // Each backend limits its own commands. With a limit here, one hung pool could occupy every worker.
    this.#queues = {
      owners: role.queue('volumes', Infinity, reconcile),
      deletions: role.queue('deletions', Infinity, reconcile, DELETION_THROTTLE),
      leaks: role.queue('leaks', Infinity, (name) => reconcileLeak(context, name), DELETION_THROTTLE),
      scans: role.queue('scans', Infinity, (name) => this.#scan(name)),
      node: role.queue('node', 1, () => this.#nodeReport.write()),
    };
    this.#watch();
    context.copies.onChange((key) => this.#queues.owners.add(key));
    this.#reportNode();
    void this.#nodeReport.readToolVersions().then(() => this.#reportNode());
  }

  #watch(): void {
    const { view, pools, settings } = this.#context;
    view.pools.onChange((resource, { previous, deleted }) => {
      const { name, uid } = resource.metadata;
      const pool = pools.get(name);
      const isReplaced = pool?.resource.metadata.uid !== uid || locationOf(pool.resource) !== locationOf(resource);
      if (deleted || isReplaced) pools.delete(name);
      else pool.resource = resource;
      const scanInputs = (version?: typeof resource) => [
        version?.metadata.uid,
        version?.metadata.generation,
        version?.status?.servedBy,
        version?.status?.waitingNodes?.filter(({ heldBy }) => heldBy === settings.nodeName) ?? [],
      ];
      if (!deleted && sameJSON(scanInputs(resource), scanInputs(previous))) return;
      this.#queues.scans.add(name);
      // A retired disk concerns every pool on its group.
      if (!sameJSON(resource.spec.lvm?.retire ?? [], previous?.spec.lvm?.retire ?? []))
        for (const other of pools.keys()) this.#queues.scans.add(other);
    });
    view.node.onChange((node, { previous, deleted }) => {
      const inputs = (version: typeof node) => [version.metadata.labels, isEvacuated(version)];
      if (!deleted && previous && sameJSON(inputs(node), inputs(previous))) return;
      for (const name of pools.keys()) this.#queues.scans.add(name);
    });
    for (const cache of [...view.ownerCaches, ...view.leakCaches]) {
      cache.onChange((object: StorageObject, { previous, deleted }: { previous?: StorageObject; deleted: boolean }) => {
        if (deleted || !previous || !sameJSON(reconcileInputs(object), reconcileInputs(previous)))
          this.#changed(object, deleted);
      });
    }
  }

  #changed(object: StorageObject, deleted: boolean): void {
    const { view } = this.#context;
    const volumeID = (isRecord(object) ? object.spec.volumeID : storageID(object)) ?? '';
    this.#queueOf(object).add(ownerKey(object));
    for (const related of [...view.ownersOfStorage(volumeID), ...view.leaksOfStorage(volumeID)]) this.#wake(related);
    // Other objects may be waiting for this one: a volume for the LeakedVolume of its name to go, a clone for its
    // source to be ready, or a new volume for room on the node.
    const reasons: Reason[] = ['PreviousDataFound', 'SourceNotReady'];
    if (deleted) reasons.push('NoRoom');
    for (const owner of reasons.flatMap(view.ownersWaitingFor)) this.#wake(owner);
    if (deleted) this.#reportNode();
    this.#scanForRemains(object, volumeID, deleted);
  }

  /** Queues a scan if the object has left storage or a snapshot for its copy behind. */
  #scanForRemains(object: StorageObject, volumeID: string, deleted: boolean): void {
    const { view, pools } = this.#context;
    const pool = pools.get(object.spec.poolName ?? '');
    if (!pool?.reading.present) return;
    // A replica's storage passes to its volume, and a scan would only hold up that switch.
    const isHandedOver = !isRecord(object) && isReplica(object) && view.ownersOfStorage(volumeID).length > 0;
    const leftOnDisk = deleted && !isHandedOver && pool.reading.volumes.some(({ key }) => volumeID.endsWith(`:${key}`));
    const hasSpareBase = pool.reading.basesFor && !isMoving(object);
    if (leftOnDisk || hasSpareBase) this.#queues.scans.add(pool.name);
  }

  /**
   * Queues an object because something else has changed. Unlike a change of its own, that does not end its back-off.
   */
  #wake(object: StorageObject): void {
    this.#queueOf(object).addUnlessBackingOff(ownerKey(object));
  }

  #wakeAllIn(poolName: string): void {
    const { view } = this.#context;
    for (const object of [...view.owners(), ...view.leaks()]) if (object.spec.poolName === poolName) this.#wake(object);
  }

  #queueOf(object: StorageObject): WorkQueue {
    if (isRecord(object)) return this.#queues.leaks;
    return isDeleting(object) ? this.#queues.deletions : this.#queues.owners;
  }

  #reportNode(): void {
    this.#queues.node.add(this.#context.settings.nodeName);
  }

  async #scan(name: string): Promise<Requeue> {
    const { view, pools, settings } = this.#context;
    const pool = pools.get(name) ?? (await this.#newPool(name));
    if (pool) {
      await this.#readPool(pool);
      const latest = view.pools.get(name);
      if (latest?.metadata.uid !== pool.resource.metadata.uid) return 0;
      pool.resource = latest;
      pools.set(name, pool);
    }
    this.#reportNode();
    this.#wakeAllIn(name);
    if (!pool) return undefined;
    this.#space.afterScan(pool);
    await tendDiscovery(this.#context, pool).catch(this.#warn('cannot look after the discovered disks', pool));
    await recordUnreferenced(this.#context, pool);
    await renameKeptImports(this.#context, pool).catch(this.#warn('cannot rename an imported LV', pool));
    await sweepBases(this.#context, pool).catch(this.#warn('cannot remove the snapshot of a copy', pool));
    const isBusy = await this.#tendDisks(pool);
    await pool.checkHost();
    this.#reportNode();
    // A pool with a problem may refuse changes, and a label can wait.
    if (!pool.reading.problem) await labelClaims(this.#context, pool).catch(this.#warn('cannot label an LV', pool));
    return isBusy ? Math.min(BUSY_SCAN_MS, settings.scanIntervalMs) : settings.scanIntervalMs;
  }

  /** Returns whether work is under way on the disks. A group that does not bear this node's mark is left alone. */
  async #tendDisks(pool: Pool): Promise<boolean> {
    const { settings } = this.#context;
    const before = pool.reading;
    await this.#nodeReport.findUnusedDisks(pool).catch(this.#warn('cannot list the disks', pool));
    pool.upkeepProblem = before.present ? pool.upkeepProblem : undefined;
    if (!before.present || before.group?.holder !== settings.nodeName) return false;
    const isBusy = await pool.maintain();
    if (pool.reading !== before) this.#wakeAllIn(pool.name);
    return isBusy;
  }

  async #readPool(pool: Pool): Promise<void> {
    const isWanted = this.#context.view.isSelectedBy(pool.resource) && !isDeleting(pool.resource);
    const { metadata, spec } = pool.resource;
    if (isWanted) await pool.setUp();
    await pool.refresh();
    // Only a node whose disks the pool names reports the generation. Otherwise each edit would cost a write on every node.
    const entries = [...(spec.lvm?.add ?? []), ...(spec.lvm?.retire ?? [])];
    const isNamed = entries.some(({ nodeName }) => nodeName === this.#context.settings.nodeName);
    pool.scannedGeneration = isNamed ? metadata.generation : undefined;
    await this.#groupHolder.update(pool, isWanted).catch(this.#warn('cannot mark a volume group', pool));
    const { reading } = pool;
    pool.scanned =
      reading.present && reading.group ? { identity: reading.identity, sequence: reading.group.sequence } : undefined;
  }

  /** Returns a handler for the failure of a step that the next scan repeats, and that must not end this one. */
  #warn(message: string, pool: Pool): (error: unknown) => void {
    return (error) => this.#context.log.warn(message, { pool: pool.name, error: messageOf(error) });
  }

  async #newPool(name: string): Promise<Pool | undefined> {
    const resource = this.#context.view.pools.get(name);
    if (!resource) return undefined;
    if (isShared(resource)) await this.#context.view.sharedListed;
    const pool: Pool = new Pool(this.#context.host, resource, await this.#nodeReport.lastReport(name), (previous) => {
      this.#reportNode();
      this.#space.afterReading(pool);
      // One listing that fails, such as by a timeout, would otherwise halt all of the pool's work until the next scan.
      if (previous.present && pool.reading.present === undefined) this.#queues.scans.add(name);
      if (!hasImproved(previous, pool.reading)) return;
      for (const owner of this.#context.view.owners())
        if (owner.spec.poolName === name && isWaiting(owner)) this.#wake(owner);
    });
    return pool;
  }
}

/**
 * Returns the parts of an object whose change calls for a reconcile. Messages are left out, because a failure whose
 * text differs each time would otherwise wake its own object and never back off.
 */
function reconcileInputs(object: StorageObject): unknown {
  const { uid, generation, finalizers } = object.metadata;
  const conditions = (['StorageReady', 'InUse', 'DeletionApproved'] as const).map((type) => {
    const condition = findCondition(object, type);
    return [condition?.status, condition?.reason, condition?.observedGeneration];
  });
  const ignored = { phase: undefined, conditions: undefined, copy: undefined, usage: undefined, blocks: undefined };
  return [uid, generation, finalizers, conditions, { ...object.status, ...ignored }];
}

function isMoving(object: StorageObject): boolean {
  return !isRecord(object) && (isVolume(object) ? object.status?.move !== undefined : isReplica(object));
}

function hasImproved(previous: Reading, reading: Reading): boolean {
  if (!reading.present) return false;
  return (
    !previous.present || previous.identity !== reading.identity || reading.availableBytes > previous.availableBytes
  );
}

function isWaiting(owner: StorageOwner): boolean {
  const storageReady = findCondition(owner, 'StorageReady');
  return storageReady?.status !== 'True' || storageReady.reason === 'GrowthFailed';
}

// An autoscaler removes a node that it finds underused, and the data on its disks with it. So each Node that holds
// lasting data gets the annotations that tell autoscalers to leave it alone.
import { leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { isShared } from '../../api/local-pool.ts';
import { localReplicas } from '../../api/local-replica.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isReleased, storageID, type StorageOwner } from '../../api/owner.ts';
import type { Cache } from '../../kube/cache.ts';
import { isConflict, isGone, messageOf } from '../../kube/errors.ts';
import type { Requeue, WorkQueue } from '../../kube/queue.ts';
import { nodes, type Node } from '../../kube/types.ts';
import type { Role } from '../../runtime/role.ts';
import type { Context } from '../context.ts';
import type { Manager } from '../manager.ts';
import { isMarked, marksToAdd, marksToRemove } from './marks.ts';

type Holding = StorageOwner | LeakedVolume;

/** A discovered disk is blank until a claim has had it. */
const isBlankDisk = ({ spec, status }: LocalVolume) => Boolean(spec.disk) && !spec.claimRef && !status?.boundClaim;

/** Each returns the node on whose disks the object has data that someone may want. */
const nodeOfOwner = (owner: StorageOwner) => (isReleased(owner) ? undefined : owner.spec.nodeName);
// Any tenant can name a node in a snapshot, so only one that has storage counts.
const nodeOfSnapshot = (snapshot: StorageOwner) => (storageID(snapshot) ? nodeOfOwner(snapshot) : undefined);
const nodeOfVolume = (volume: LocalVolume) => (isBlankDisk(volume) ? undefined : nodeOfOwner(volume));
const nodeOfRecord = ({ spec }: LeakedVolume) => (spec.deletionPolicy === 'Retain' ? spec.nodeName : undefined);

export function setUpNodeProtection({ role, context, gauge }: Manager): void {
  const protection = context.settings.protectNodes ? new NodeProtection(role, context) : undefined;
  gauge('node_unprotected', 'Whether a Node holds lasting data, and cannot be marked for autoscalers.', ['node'], () =>
    [...(protection?.unprotected ?? [])].map((node) => [{ node }, 1]),
  );
}

class NodeProtection {
  /** The Nodes that need the marks, and could not be given them. */
  readonly unprotected = new Set<string>();
  readonly #context: Context;
  readonly #queue: WorkQueue;
  readonly #holdings: { first(nodeName: string, matches: (holding: Holding) => boolean): unknown }[];
  /** Since when each marked Node has been without data, by the API server's clock. */
  readonly #emptySince = new Map<string, number>();

  constructor(role: Role, context: Context) {
    const { view } = context;
    this.#context = context;
    this.#queue = role.queue('protection', 4, (name) => this.#reconcile(name));
    this.#holdings = [
      this.#follow(view.volumes, nodeOfVolume),
      this.#follow(view.snapshots, nodeOfSnapshot),
      this.#follow(view.replicas, nodeOfOwner),
      this.#follow(view.records, nodeOfRecord),
    ];
    view.nodes.onChange(({ metadata }) => this.#queue.add(metadata.name));
    view.pools.onChange((pool, { previous, deleted }) => {
      if (!deleted && previous && pool.spec.ephemeral === previous.spec.ephemeral) return;
      this.#queue.addBacklog(view.nodes.list().map(({ metadata }) => metadata.name));
    });
  }

  /** Wakes the nodes which an object's data has come to or left, and returns a look-up of the objects by node. */
  #follow<T extends Holding>(cache: Cache<T>, nodeOf: (object: T) => string | undefined) {
    cache.onChange((object, { previous, deleted }) => {
      const [before, now] = [previous && nodeOf(previous), nodeOf(object)];
      if (!deleted && before === now && object.spec.poolName === previous?.spec.poolName) return;
      for (const name of [before, now]) if (name) this.#queue.add(name);
    });
    return cache.index(nodeOf);
  }

  async #reconcile(name: string): Promise<Requeue> {
    const node = this.#context.view.nodes.get(name);
    if (node && this.#holdsLastingData(name)) {
      this.#emptySince.delete(name);
      return this.#mark(node);
    }
    this.unprotected.delete(name);
    if (node && marksToRemove(node)) return this.#unmark(node);
    this.#emptySince.delete(name);
    return undefined;
  }

  /** The data of an ephemeral pool is meant to die with its node, and that of a shared pool does not. */
  #holdsLastingData(nodeName: string): boolean {
    const isLasting = ({ spec }: Holding) => {
      const pool = this.#context.view.pools.get(spec.poolName ?? '');
      return !pool || !(pool.spec.ephemeral || isShared(pool));
    };
    return this.#holdings.some((holdings) => holdings.first(nodeName, isLasting));
  }

  async #mark(node: Node): Promise<undefined> {
    const { client, events } = this.#context;
    const { name } = node.metadata;
    try {
      if (!isMarked(node)) await client.patch(nodes, node, { metadata: { annotations: marksToAdd(node) } });
      this.unprotected.delete(name);
    } catch (error) {
      if (isConflict(error) || isGone(error)) throw error;
      this.unprotected.add(name);
      const risk = 'It holds data but cannot be marked, so an autoscaler may remove it.';
      events.warn(node, 'NodeUnprotected', `${risk} ${messageOf(error)}`);
      throw error;
    }
  }

  /**
   * Storage can be without an object for a moment, until its agent has recorded it. So the marks stay for the node
   * grace. They also stay for as long as a CRD is going or gone, since that removes objects and no data.
   */
  async #unmark(node: Node): Promise<Requeue> {
    const { client, live, settings } = this.#context;
    const { name } = node.metadata;
    const since = this.#emptySince.get(name) ?? client.now();
    this.#emptySince.set(name, since);
    const remainingMs = since + settings.nodeGraceMs - client.now();
    if (remainingMs > 0) return remainingMs;
    for (const { kind } of [localVolumes, localSnapshots, localReplicas, leakedVolumes]) {
      if (await live.isKindDeleted(kind)) return settings.nodeGraceMs;
    }
    await client.patch(nodes, node, { metadata: { annotations: marksToRemove(node) } });
    return undefined;
  }
}

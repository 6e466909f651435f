// Which change wakes which reconciler.
import { findCondition } from '../api/conditions.ts';
import { isDeletedRecord } from '../api/leaked-volume.ts';
import { isOver, type LocalMove } from '../api/local-move.ts';
import { isShared } from '../api/local-pool.ts';
import { isMoveCopy } from '../api/local-volume.ts';
import { Annotation, isEvacuated, PROVISIONER, STOPWATCH_LEASE } from '../api/names.ts';
import { hasFinalizer, isDeleting, isVolume, servingNode, storageID, type StorageOwner } from '../api/owner.ts';
import { readVolumeAnnotation } from '../binding/annotation.ts';
import { claimRefOf } from '../binding/claims.ts';
import { provisionedName } from '../binding/request.ts';
import { throttle } from '../concurrency/throttle.ts';
import { sameJSON } from '../kube/changes.ts';
import { claimKeysOf } from '../kube/objects.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { keyOf, type Claim, type KubeObject, type Node } from '../kube/types.ts';
import type { Context } from './context.ts';
import { watchCsi } from './csi/triggers.ts';
import { watchNewerCopies } from './deletion/older-copy.ts';
import { isOnItsWay } from './provisioner/room.ts';
import { nodeOfCapacity, type View } from './view.ts';

export type Queues = Record<
  | 'volumes'
  | 'snapshots'
  | 'deletions'
  | 'leaks'
  | 'crds'
  | 'tombstones'
  | 'stopwatch'
  | 'claims'
  | 'moves'
  | 'evacuations'
  | 'pools'
  | 'nodes'
  | 'capacity'
  | 'driver'
  | 'contents'
  | 'attributes',
  WorkQueue
>;

function addAll(queue: WorkQueue, objects: KubeObject[]): void {
  for (const object of objects) queue.add(keyOf(object.metadata));
}

export class Triggers {
  readonly #view: View;
  readonly #queues: Queues;
  /** A pass over a pool goes through all nodes, and they report all the time. */
  readonly #wakePoolSoon = throttle({ intervalMs: 250, burst: 0 }, (name) => this.#queues.pools.add(name));

  constructor(context: Context, queues: Queues) {
    const { view, heartbeats, tombstones } = context;
    this.#view = view;
    this.#queues = queues;
    heartbeats.onChange((nodeName) => this.#nodeChanged(nodeName));
    tombstones.onAdd((volumeID) => queues.tombstones.add(volumeID));
    this.#watchOwners();
    this.#watchBindings();
    this.#watchPlaces();
    this.#watchMoves();
    watchCsi(view, queues);
    watchNewerCopies(context, queues);
  }

  /** A new leader has every object to look at, and would otherwise come to these at any place among them. */
  hurryUnboundClaims(): void {
    const unbound = this.#view.claimsNaming('');
    addAll(this.#queues.claims, unbound);
    this.#wakeOwners(unbound.flatMap((claim) => this.#view.volumes.get(provisionedName(claim)) ?? []));
  }

  #watchOwners(): void {
    const view = this.#view;
    const ownerChanged = (owner: StorageOwner, change: { previous?: StorageOwner; deleted: boolean }) => {
      this.#wakeOwners([owner]);
      if (isDeleting(owner)) this.#queues.crds.add(owner.kind);
      // An object that is gone may leave a PV to look after.
      if (change.deleted && isVolume(owner)) this.#queues.volumes.add(owner.metadata.name);
      if (change.deleted || isDeleting(owner) || storageID(owner) !== (change.previous && storageID(change.previous))) {
        this.#storageChanged(storageID(owner));
      }
      const membership = change.deleted || isDeleting(owner) || owner.spec.poolName !== change.previous?.spec.poolName;
      if (!membership) return;
      for (const name of [owner.spec.poolName, change.previous?.spec.poolName]) if (name) this.#membersChanged(name);
    };
    view.volumes.onChange((volume, change) => {
      ownerChanged(volume, change);
      const wasComing = change.previous !== undefined && isOnItsWay(change.previous);
      const isComing = !change.deleted && isOnItsWay(volume);
      if (wasComing || isComing) this.#capacityChanged(servingNode(volume));
      if (wasComing && !isComing) this.#wakeWaitingClaims();
      // Its claimRef may have been edited, but the claim that it was made for still waits for its name.
      addAll(this.#queues.claims, view.unboundClaimsFor(volume.metadata.name));
      if (volume.spec.disk) this.#queues.nodes.add(volume.spec.nodeName);
      for (const ref of [volume.spec.claimRef, change.previous?.spec.claimRef])
        if (ref) this.#wakeClaimUsers(keyOf(ref));
    });
    view.snapshots.onChange((snapshot, change) => {
      ownerChanged(snapshot, change);
      this.#wakeWaitingClaims((claim) => claim.spec.dataSourceRef?.name === snapshot.metadata.name);
    });
    view.leaks.onChange((leak, { previous }) => {
      this.#queues.leaks.add(leak.metadata.name);
      // A shared pool keeps its filesystem for as long as a record is on it.
      if (isShared(view.pools.get(leak.spec.poolName))) this.#wakePoolSoon(leak.spec.poolName);
      for (const { metadata } of view.ownersOfStorage(leak.spec.volumeID).filter(isDeleting))
        this.#queues.deletions.addUnlessBackingOff(keyOf(metadata));
      if (leak.spec.purgeAfter) this.#queues.stopwatch.add(STOPWATCH_LEASE);
      // A claim that does not fit is told of the space that this holds.
      if (isDeletedRecord(leak) && !previous) this.#wakeWaitingClaims();
    });
  }

  #watchBindings(): void {
    const view = this.#view;
    view.persistentVolumes.onChange((pv) => {
      this.#wakeVolume(pv.metadata.name);
      this.#storageChanged(readVolumeAnnotation(pv)?.spec.volumeID);
      const ref = claimRefOf(pv);
      if (ref) this.#wakeClaimUsers(keyOf(ref));
    });
    view.claims.onChange((claim) => {
      const key = keyOf(claim.metadata);
      this.#wakeClaimUsers(key);
      this.#wakeOwners(view.volumesForClaim(key));
      if (claim.spec.volumeName) this.#wakeVolume(claim.spec.volumeName);
      // Binding writes the PV first, so that may be all that ties a volume to the claim.
      else for (const pv of view.persistentVolumesForClaim(key)) this.#wakeVolume(pv.metadata.name);
    });
    view.pendingPods.onChange((pod) => {
      for (const key of claimKeysOf(pod)) {
        this.#queues.claims.add(key);
        // A pod that cannot start is told what is wrong with its volume.
        this.#wakeOwners(view.volumesForClaim(key).filter(({ status }) => status?.phase !== 'Ready'));
      }
    });
  }

  #watchPlaces(): void {
    const view = this.#view;
    const essence = (node?: Node) => [node?.metadata.labels, isEvacuated(node), node?.spec, node?.status];
    view.nodes.onChange((node, { previous, deleted }) => {
      if (deleted || !sameJSON(essence(node), essence(previous))) this.#nodeChanged(node.metadata.name);
    });
    view.localNodes.onChange(({ metadata: { name }, status }, { previous }) => {
      this.#roomChanged(name);
      if (status?.csi !== previous?.status?.csi) this.#wakeOwners(view.ownersOnNode(name));
    });
    view.capacities.onChange((capacity) => this.#queues.capacity.add(nodeOfCapacity(capacity) ?? ''));
    view.classes.onChange((storageClass) => {
      if (storageClass.provisioner === PROVISIONER) this.#allRoomChanged();
      const { name } = storageClass.metadata;
      this.#wakeOwners(view.disksOfClass(name));
      for (const pool of view.pools.list().filter(({ spec }) => spec.discovery?.storageClassName === name)) {
        addAll(this.#queues.leaks, view.leaksInPool(pool.metadata.name));
      }
    });
    view.pools.onChange((pool, { previous, deleted }) => {
      const { name, uid, generation } = pool.metadata;
      this.#queues.pools.add(name);
      if (isDeleting(pool)) this.#queues.crds.add(pool.kind);
      const reassigned = isShared(pool) && pool.status?.servedBy !== previous?.status?.servedBy;
      if (!deleted && !reassigned && uid === previous?.metadata.uid && generation === previous.metadata.generation)
        return;
      this.#wakeMany(view.ownersInPool(name));
      addAll(this.#queues.leaks, view.leaksInPool(name));
      this.#allRoomChanged();
    });
  }

  #watchMoves(): void {
    const view = this.#view;
    const { moves, evacuations } = this.#queues;
    const wakeMovesOf = (volumeName = '') => addAll(moves, view.movesOfVolume(volumeName));
    view.moves.onChange((move, { previous, deleted }) => {
      moves.add(move.metadata.name);
      if (deleted || isOver(move)) for (const name of move.spec.volumeNames) this.#wakeVolume(name);
      const reasonOf = (version?: LocalMove) => version && findCondition(version, 'Complete')?.reason;
      const nodeName = move.metadata.annotations?.[Annotation.evacuating];
      if (nodeName && (deleted || !previous || reasonOf(move) !== reasonOf(previous))) evacuations.add(nodeName);
    });
    view.volumes.onChange((volume) => {
      const { metadata, spec } = volume;
      wakeMovesOf(isMoveCopy(volume) ? spec.source?.volumeName : metadata.name);
      this.#wakeOwners(view.copiesOfVolume(metadata.name));
      if (isEvacuated(view.nodes.get(spec.nodeName))) evacuations.add(spec.nodeName);
    });
    view.claims.onChange((claim) => wakeMovesOf(claim.spec.volumeName));
    view.persistentVolumes.onChange((pv) => wakeMovesOf(pv.metadata.name));
    view.nodes.onChange((node, { previous, deleted }) => {
      if (isEvacuated(node) !== (!deleted && isEvacuated(previous))) evacuations.add(node.metadata.name);
    });
  }

  /** Deletions have a queue of their own, so that a backlog of them never delays a new volume. */
  #wakeOwners(owners: StorageOwner[]): void {
    for (const owner of owners) {
      const living = isVolume(owner) ? this.#queues.volumes : this.#queues.snapshots;
      (isDeleting(owner) ? this.#queues.deletions : living).add(keyOf(owner.metadata));
    }
  }

  #wakeMany(owners: StorageOwner[]): void {
    const volumeNames: string[] = [];
    for (const owner of owners) {
      if (isVolume(owner) && !isDeleting(owner)) volumeNames.push(owner.metadata.name);
      else this.#wakeOwners([owner]);
    }
    this.#queues.volumes.addBacklog(volumeNames);
  }

  /** Only a pool's first user and its last change anything about it, but each user of a shared pool holds it to a filesystem. */
  #membersChanged(poolName: string): void {
    const pool = this.#view.pools.get(poolName);
    const isSettled = pool && hasFinalizer(pool) && !isDeleting(pool) && this.#view.someUserOfPool(poolName);
    if (!isSettled) this.#queues.pools.add(poolName);
    else if (isShared(pool)) this.#wakePoolSoon(poolName);
  }

  #wakeVolume(name: string): void {
    const volume = this.#view.volumes.get(name);
    if (volume) this.#wakeOwners([volume]);
    else this.#queues.volumes.add(name);
    addAll(this.#queues.leaks, this.#view.leaksOfFormerOwner(name));
  }

  /** The claim itself, its snapshots, and the claims that are to be its clones. */
  #wakeClaimUsers(key: string): void {
    this.#queues.claims.add(key);
    this.#wakeOwners(this.#view.snapshotsOfClaim(key));
    addAll(this.#queues.claims, this.#view.clonesOfClaim(key));
  }

  #wakeWaitingClaims(matches: (claim: Claim) => boolean = () => true): void {
    // A claim that has a volume is woken by that volume's changes.
    const waiting = this.#view.claimsNaming('').filter((claim) => !this.#view.volumes.get(provisionedName(claim)));
    addAll(this.#queues.claims, waiting.filter(matches));
  }

  /** The node that serves a shared pool reports the room of all. */
  #capacityChanged(nodeName: string): void {
    this.#queues.capacity.add(nodeName);
    const serves = this.#view.pools.list().some((pool) => pool.status?.servedBy === nodeName);
    if (serves) addAll(this.#queues.capacity, this.#view.localNodes.list());
  }

  #storageChanged(volumeID: string | undefined): void {
    if (!volumeID) return;
    this.#wakeOwners(this.#view.ownersOfStorage(volumeID).filter(isDeleting));
    addAll(this.#queues.leaks, this.#view.leaksOfStorage(volumeID));
  }

  #nodeChanged(nodeName: string): void {
    this.#wakeOwners(this.#view.ownersOnNode(nodeName));
    addAll(this.#queues.leaks, this.#view.leaksOnNode(nodeName));
    addAll(this.#queues.moves, this.#view.movesOnNode(nodeName));
    this.#roomChanged(nodeName);
  }

  #roomChanged(...nodeNames: string[]): void {
    for (const nodeName of nodeNames) {
      this.#queues.nodes.add(nodeName);
      this.#capacityChanged(nodeName);
    }
    for (const { metadata } of this.#view.pools.list()) this.#wakePoolSoon(metadata.name);
    this.#wakeWaitingClaims();
  }

  #allRoomChanged(): void {
    this.#roomChanged(...this.#view.localNodes.list().map((node) => node.metadata.name));
  }
}

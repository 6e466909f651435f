// Judges what a move or a restore does with the storage that it leaves, and a move with its copies. All times here are true times.
import type { Json } from '../../lab/api.ts';
import type { Stored } from '../disk.ts';
import type { Process } from '../process.ts';
import { DELAY_MS } from '../roles.ts';
import type { Change } from '../store.ts';
import type { World } from '../world.ts';
import { conditionOf, idOf, isDeletion, isOperator } from './facts.ts';

/** For how long a source is kept in a pool with no deletionDelay. */
export const KEPT_MS = 3_600_000;

interface Source {
  volumeName: string;
  volumeUID: string;
  /** The storage that the volume went to. */
  targetID: string;
  switchedAt: number;
  /** A restore has replaced it, with deleted data or with a copy of a snapshot or a backup. So no other copy has its writes. */
  replacedWith?: 'record' | 'copy';
  /** The pool has had a delay, and the volume has said Delete, at some time between the switch and the record. */
  hadDelay: boolean;
  saidDelete: boolean;
  recorded?: boolean;
  /** A user has asked for its purge, or at this moment for it to be kept for good. */
  purged?: boolean;
  keptAt?: number;
  forgotten?: boolean;
  /** The Node that the volume went to has been gone ever since the last rest. */
  stranded?: boolean;
}

export class Moves {
  readonly #world: World;
  /** By the ID of storage that a volume has been switched away from. */
  readonly #sources = new Map<string, Source>();
  /** By the UID of a replica: the UID of the volume that it was made for. */
  readonly #copies = new Map<string, string | undefined>();

  constructor(world: World) {
    this.#world = world;
  }

  /** Whether a volume has left this storage, and no other has attached it. A restore of etcd may undo the switch. */
  isLeftBehind(stored: Stored): boolean {
    return this.hasLeft(stored.owner.uid, idOf(stored));
  }

  hasLeft(volumeUID: string | undefined, id: string): boolean {
    return volumeUID !== undefined && this.#sources.get(id)?.volumeUID === volumeUID;
  }

  volumeOfCopy(copyUID: string): string | undefined {
    return this.#copies.get(copyUID);
  }

  targetOf(id: string): string | undefined {
    return this.#sources.get(id)?.targetID;
  }

  wasTakenOffRecord(id: string): boolean {
    return this.#sources.get(id)?.forgotten ?? true;
  }

  /** Whether this is data that a user has had replaced, and has then purged or has let its delay run on. */
  wasGivenUp(id = ''): boolean {
    const source = this.#sources.get(id);
    if (!source?.replacedWith) return source !== undefined && this.wasGivenUp(source.targetID);
    return source.purged === true || (source.replacedWith === 'record' && source.hadDelay && source.saidDelete);
  }

  /** Whether this is a source that no user has asked to purge, or has taken off the record. */
  isKept(stored: Stored): boolean {
    const source = this.#sources.get(idOf(stored));
    return this.isLeftBehind(stored) && !source!.purged && !source!.forgotten;
  }

  observe(change: Change) {
    const { object, previous, gone } = change;
    const { kind, metadata, spec, status } = object;
    const { referee, pool, store } = this.#world;
    if (kind === 'LocalMove' && status.completionTime && !previous.status.completionTime) this.#judgeEnd(object);
    if (kind === 'LocalMove' && status.conditions)
      referee.reached.add(`move ${conditionOf(object, 'Complete').reason}`);
    if (kind === 'LocalReplica' && !previous && !spec.source) this.#copies.set(metadata.uid, spec.volume.uid);
    if (kind === 'LocalVolume' && previous?.spec.volumeID && previous.spec.volumeID !== spec.volumeID) {
      const names = { volumeName: metadata.name, volumeUID: metadata.uid, switchedAt: this.#world.scheduler.now };
      const isCopy = status.move.copyName ?? store.get('LocalRestore', `db/${status.move.name}`)?.spec.backup;
      this.#sources.delete(spec.volumeID);
      this.#sources.set(previous.spec.volumeID, {
        ...names,
        replacedWith: status.move.restore && (isCopy ? 'copy' : 'record'),
        targetID: spec.volumeID,
        hadDelay: false,
        saidDelete: false,
      });
    }
    if (kind === 'LeakedVolume' && !gone) this.#recordChanged(change);
    const recorded = kind === 'LeakedVolume' && this.#sources.get(spec.volumeID);
    if (recorded && (gone || (spec.reason !== 'Moved' && !spec.replacedBy))) recorded.forgotten = true;
    // The controller's marks on a Node change nothing for a source.
    const isNodeChange = kind === 'Node' && !isOperator(change.author);
    for (const source of this.#sources.values()) {
      if (isNodeChange || (isDeletion(change) && metadata.uid === source.volumeUID)) source.stranded = false;
      if (source.recorded) continue;
      source.hadDelay ||= Boolean(pool?.spec.deletionDelay);
      source.saidDelete ||= referee.wishes.of(source.volumeUID)!.volume.spec.deletionPolicy === 'Delete';
    }
  }

  rested() {
    const { store } = this.#world;
    for (const source of this.#sources.values()) {
      const volume = store.get('LocalVolume', source.volumeName);
      const isLive = volume?.metadata.uid === source.volumeUID && !volume.metadata.deletionTimestamp;
      source.stranded = isLive && !store.get('Node', volume.spec.nodeName);
    }
  }

  /** A volume that is back on its source has not left it after all. */
  rewound() {
    for (const [id, source] of this.#sources) {
      const volume = this.#world.store.get('LocalVolume', source.volumeName);
      if (volume?.metadata.uid === source.volumeUID && [undefined, id].includes(volume.spec.volumeID))
        this.#sources.delete(id);
    }
  }

  destroyingSource(stored: Stored, agent: Process) {
    const { referee, scheduler } = this.#world;
    const id = idOf(stored);
    const source = this.#sources.get(id)!;
    referee.reached.add('source purged');
    if (referee.wasRewound || stored.state === 'destroying') return;
    if ((source.keptAt ?? Infinity) < agent.workingSince) referee.report(`the source ${id} was purged under Retain`);
    if (source.purged) return;
    if (!source.saidDelete) referee.report(`the source ${id} was purged, though its volume is Retain`);
    if (scheduler.now - source.switchedAt < (source.hadDelay ? DELAY_MS : KEPT_MS))
      referee.report(`the source ${id} was purged early`);
    if (source.replacedWith) {
      if (source.replacedWith === 'copy' || !source.hadDelay) referee.report(`the replaced ${id} was purged unasked`);
      return;
    }
    if (source.stranded) referee.report(`the source ${id} was purged while its volume's new node is gone`);
    referee.copies.destroying(stored, source.volumeUID);
  }

  destroyingCopy(stored: Stored) {
    const { referee } = this.#world;
    const { uid } = stored.owner;
    if (this.#copies.has(uid) && !referee.wishes.of(uid)!.letGo && !referee.wasRewound)
      referee.copies.destroying(stored, this.#copies.get(uid));
  }

  /** A move that says Succeeded has taken all of its volumes along, and one that fails before its commit has taken none. */
  #judgeEnd({ metadata, status }: Json) {
    const { referee } = this.#world;
    if (referee.wasRewound) return;
    for (const { uid, fromVolumeID } of status.volumes ?? []) {
      const { volume } = referee.wishes.of(uid)!;
      if (status.phase === 'Succeeded' && !this.hasLeft(uid, fromVolumeID))
        referee.report(`LocalMove ${metadata.name} has succeeded, but ${volume.metadata.name} has not moved`);
      if (!status.committed && volume.status.move?.uid === metadata.uid && volume.status.move.to)
        referee.report(`LocalMove ${metadata.name} has failed, but ${volume.metadata.name} is being switched`);
    }
  }

  #recordChanged({ object: { spec }, previous, author }: Change) {
    const source = this.#sources.get(spec.volumeID);
    if (!source || source.volumeUID !== spec.formerOwner?.uid) return;
    source.recorded ||= spec.reason === 'Moved' || spec.replacedBy !== undefined;
    if (isOperator(author) || !previous) return;
    source.purged ||= spec.deletionPolicy === 'Delete';
    const isKept = spec.deletionPolicy === 'Retain' && !spec.purgeAfter;
    source.keptAt = isKept ? (source.keptAt ?? this.#world.referee.moment) : undefined;
  }
}

// Follows every acknowledged write, and judges the storage that pods can get by whether it has them all.
import { storageBehind, type Stored } from '../disk.ts';
import type { Change } from '../store.ts';
import type { World } from '../world.ts';
import { idOf } from './facts.ts';

export class Data {
  readonly #world: World;
  /** By the name of a line of data, which a move's copy shares with its source. */
  readonly #acknowledged = new Map<string, string[]>();
  /** By the UID of a volume that a user has made to attach storage: that storage. */
  readonly #attaching = new Map<string, string>();

  constructor(world: World) {
    this.#world = world;
  }

  observe({ object, previous, author }: Change) {
    const { kind, metadata, spec } = object;
    // A user who restores asks for that data as it is, so it begins a line of its own.
    const restored =
      kind === 'LocalVolume' &&
      spec.restores &&
      spec.restores !== previous?.spec.restores &&
      this.#world.stored(spec.volumeID);
    if (restored && (previous ?? this.#world.referee.moves.isLeftBehind(restored)))
      this.#world.alter(spec.volumeID, { data: this.begin(restored.data?.writes) });
    if (previous) return;
    if (kind === 'LocalVolume' && author === 'user' && spec.volumeID) this.#attaching.set(metadata.uid, spec.volumeID);
    if (kind !== 'PersistentVolume') return;
    const stored = this.#world.stored(storageBehind(spec));
    if (stored?.owner.kind === 'LocalReplica' && !this.#world.referee.wasRewound)
      this.#world.referee.report(`${idOf(stored)} was published while a replica owned it`);
    if (stored) this.#requireCurrent(stored, 'published');
    this.checkSingle();
  }

  /** Begins a line of data. What a format leaves counts as its first write, so an empty copy never has them all. */
  begin(writes = [this.#world.newID('write')]): Stored['data'] {
    const line = this.#world.newID('line');
    this.#acknowledged.set(line, writes);
    return { line, writes };
  }

  write(id: string) {
    const { referee } = this.#world;
    const stored = this.#world.stored(id);
    if (!stored?.data || stored.state !== 'ready') return;
    this.#requireCurrent(stored, 'written to');
    const { line, writes } = stored.data;
    const write = this.#world.newID('write');
    this.#acknowledged.set(line, [...this.#acknowledged.get(line)!, write]);
    this.#world.alter(id, { data: { line, writes: [...writes, write] } });
    referee.backups.noteInstant();
    this.#world.trace?.note('pod', `${write} to ${id} is acknowledged`);
  }

  /** A user who attaches a kept source or a kept copy asks for that data as it is, so it begins a line of its own. */
  dataFor(stored: Stored, ownerUID: string): Stored['data'] {
    return this.#attaching.has(ownerUID) && this.#attaching.get(ownerUID) === idOf(stored)
      ? this.begin(stored.data?.writes)
      : stored.data;
  }

  /** An agent lifts the fence of a kept source before it gives that to the user's new volume. */
  dataOnceUnfenced(stored: Stored): Stored['data'] {
    const isWanted = [...this.#attaching.values()].includes(idOf(stored));
    return isWanted && this.#world.referee.moves.isLeftBehind(stored) ? this.begin(stored.data?.writes) : stored.data;
  }

  /** A kubelet may remember a PV that has gone, so only a fence keeps it from storage that was ever published. */
  checkSingle() {
    const { referee } = this.#world;
    if (referee.wasRewound) return;
    const open = this.#world.allStored.filter(
      (stored) => stored.state === 'ready' && !stored.renamed && referee.wasPublished(idOf(stored)),
    );
    for (const [first, second] of Map.groupBy(open, ({ data }) => data?.line).values())
      if (second) referee.report(`${idOf(first)} and ${idOf(second)} can both be mounted`);
  }

  #lacking({ data }: Stored): string[] {
    return (this.#acknowledged.get(data?.line ?? '') ?? ['its data']).filter((write) => !data?.writes.includes(write));
  }

  #requireCurrent(stored: Stored, done: string) {
    const { referee } = this.#world;
    // A restore of etcd can bring back a volume as it was before its move.
    if (this.#lacking(stored).length > 0 && !referee.wasRewound)
      referee.report(`${idOf(stored)} was ${done}, though it lacks an acknowledged write`);
  }
}

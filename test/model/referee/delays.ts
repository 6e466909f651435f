// Judges deletions that can be undone. All times here are true times, whatever any clock has been set to.
import type { StoredVolume } from '../../../src/storage/inventory.ts';
import { storageBehind } from '../disk.ts';
import { DELAY_MS } from '../roles.ts';
import type { Change } from '../store.ts';
import type { World } from '../world.ts';
import { idOf, isDeletion } from './facts.ts';

export class Delays {
  readonly #world: World;
  /** By the UID of a deleted volume: until when its data must last, and whether a record has said so. */
  readonly #promises = new Map<string, { until: number; recorded: boolean }>();
  /** A restore of etcd may bring back a pool with no delay. */
  #everOff = false;

  constructor(world: World) {
    this.#world = world;
  }

  observe(change: Change) {
    const { object, previous, gone, author } = change;
    const { kind, metadata, spec } = object;
    if (kind === 'LocalPool' && (gone || !spec.deletionDelay)) this.#delayEnded();
    if (kind === 'LocalVolume' && isDeletion(change) && spec.volumeID) this.promise(metadata.uid);
    if (kind === 'PersistentVolume' && !previous) this.#judgePublication(storageBehind(spec));
    const promise = kind === 'LeakedVolume' && this.#promises.get(spec.formerOwner?.uid);
    if (!promise || this.#world.referee.moves.hasLeft(spec.formerOwner.uid, spec.volumeID)) return;
    promise.recorded ||= spec.reason === 'Deleted';
    // A user who purges the record has cut the delay short.
    if (author === 'user' && spec.deletionPolicy === 'Delete') promise.until = 0;
  }

  /** The owner of this UID has just been deleted, and is owed its pool's delay. */
  promise(uid: string) {
    const { pool, scheduler } = this.#world;
    if (pool?.spec.deletionDelay && !this.#promises.has(uid))
      this.#promises.set(uid, { until: scheduler.now + DELAY_MS, recorded: false });
  }

  rewound() {
    if (this.#everOff) this.#promises.clear();
    // A volume that comes back as it was before it was published looks as if it had never held data.
    for (const [uid] of this.#promises) {
      const volume = this.#world.store.list('LocalVolume').find(({ metadata }) => metadata.uid === uid);
      if (volume && !volume.spec.volumeID) this.#promises.delete(uid);
    }
  }

  destroying(stored: StoredVolume) {
    const { scheduler, referee } = this.#world;
    const until = this.#promises.get(stored.owner.uid)?.until;
    if (until) referee.reached.add('delayed');
    if (until && scheduler.now < until) referee.report(`${idOf(stored)} was destroyed before its delay had passed`);
  }

  #delayEnded() {
    this.#everOff = true;
    for (const [uid, { recorded }] of this.#promises) if (!recorded) this.#promises.delete(uid);
  }

  #judgePublication(id: string) {
    const { referee } = this.#world;
    const stored = this.#world.stored(id);
    if (stored?.state === 'destroying' && !referee.wasRewound) referee.report(`${id} was published half wiped`);
    if (stored && stored.owner.uid !== stored.key && this.#promises.get(stored.key)?.recorded)
      referee.reached.add('undeleted');
  }
}

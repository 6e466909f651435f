// Judges by what users see: the last acknowledged write of every claim can still be read, unless a person gave it up.
// No operator can read a dead node. So what counts is the newest version that a machine in working order still holds.
import type { Json } from '../../lab/api.ts';
import { storageBehind, type Stored } from '../disk.ts';
import type { Change } from '../store.ts';
import type { World } from '../world.ts';
import { idOf, isDeletion, isOperator, isOwner } from './facts.ts';

/** The first is the format, so storage with no other is blank. */
const writesOf = (stored?: Stored) => stored?.data?.writes ?? [];
const covers = (newer: Stored, older: Stored) => writesOf(older).every((write) => writesOf(newer).includes(write));

export class Copies {
  readonly #world: World;
  /** By the ID of storage that is out of reach: the moment of the first rest at which anyone could know that. */
  readonly #awaySince = new Map<string, number>();
  /** By the ID of storage: the moment at which its object was last marked for destruction. */
  readonly #doomedAt = new Map<string, number>();

  constructor(world: World) {
    this.#world = world;
  }

  observe(change: Change) {
    const { object, previous, author } = change;
    const { kind, spec, status } = object;
    const { moment } = this.#world.referee;
    if (isOwner(object) && isDeletion(change)) this.#doomedAt.set(status?.volumeID, moment);
    const turnsDelete = spec?.deletionPolicy === 'Delete' && previous?.spec.deletionPolicy !== 'Delete';
    if (kind === 'LeakedVolume' && turnsDelete && isOperator(author)) this.#doomedAt.set(spec.volumeID, moment);
    for (const id of this.#awaySince.keys()) if (this.#isReadable(id)) this.#awaySince.delete(id);
  }

  rested() {
    for (const { agent, disks, lastRead } of this.#world.machines) {
      const away = disks.filter((disk) => !agent || disk !== lastRead).flatMap(({ volumes }) => [...volumes.values()]);
      for (const id of away.map(idOf))
        if (!this.#awaySince.has(id) && !this.#isReadable(id)) this.#awaySince.set(id, this.#world.referee.moment);
    }
  }

  /** The operator destroys this on its own initiative. A person may have given up the volume that it was a copy of. */
  destroying(stored: Stored, volumeUID = '') {
    const { referee } = this.#world;
    const id = idOf(stored);
    if (!stored.data || stored.state === 'destroying' || this.#wasGivenUp(stored, volumeUID)) return;
    // A machine that dies after the decision could just as well have died after the destruction.
    const wasInReach = (other: Stored) => (this.#awaySince.get(idOf(other)) ?? Infinity) > this.#doomedAt.get(id)!;
    const others = this.#world.allStored.filter((other) => idOf(other) !== id && other.state === 'ready');
    if (!others.some((other) => covers(other, stored) && wasInReach(other)))
      referee.report(`${id} was destroyed, though no copy as new could be read and no user had given the data up`);
  }

  /** A restore brings these records back without asking. A blank claim must not push aside one of its name that has data. */
  undeleting(chosen: Json[]) {
    const { store, referee } = this.#world;
    const hasData = ({ spec }: Json) => writesOf(this.#world.stored(spec.volumeID)).length > 1;
    const apart = (first: Json, second: Json) =>
      Math.abs(Date.parse(first.metadata.creationTimestamp) - Date.parse(second.metadata.creationTimestamp));
    for (const blank of chosen.filter((record) => !hasData(record))) {
      const hasSameClaimName = ({ spec }: Json) =>
        spec.reason === 'Deleted' &&
        !spec.replacedBy &&
        !spec.formerOwner.namespace &&
        spec.namespaceUID === blank.spec.namespaceUID &&
        spec.formerClaim?.name === blank.spec.formerClaim.name;
      // The blank one is the right one if it belongs with another claim that comes back.
      const isOutsider = (real: Json) =>
        chosen.some((other) => other !== blank && apart(other, blank) < apart(other, real));
      const real = store
        .list('LeakedVolume')
        .find((each) => hasSameClaimName(each) && hasData(each) && !isOutsider(each));
      if (real) referee.report(`undelete brings back a blank claim, and leaves ${real.spec.volumeID} to be purged`);
    }
  }

  /** The kept sources and kept copies of this storage's data that can be read, and that no user has asked to purge. */
  survivorsOf(id: string): Stored[] {
    const { allStored, referee, store } = this.#world;
    const keptCopies = store
      .list('LeakedVolume')
      .filter(({ spec }) => spec.reason === 'Retained' && spec.deletionPolicy === 'Retain');
    const isKept = (other: Stored) =>
      referee.moves.isKept(other) ||
      (referee.moves.volumeOfCopy(other.owner.uid) !== undefined &&
        keptCopies.some(({ spec }) => spec.volumeID === idOf(other)));
    const line = this.#world.stored(id)?.data?.line;
    return allStored.filter((other) => other.data?.line === line && this.#isReadable(idOf(other)) && isKept(other));
  }

  /** Objects if the claim's volume lacks a write that one of these copies has. */
  requireData(claim: Json, copies: Stored[], occasion: string) {
    const { store, referee } = this.#world;
    const pv = claim?.status.phase === 'Bound' && store.get('PersistentVolume', claim.spec.volumeName);
    const served = pv && this.#world.stored(storageBehind(pv.spec));
    const better = copies.find((copy) => !served || !covers(served, copy));
    if (better) referee.report(`after ${occasion}, the claim cannot read the acknowledged writes of ${idOf(better)}`);
  }

  /** Deleting a volume covers its older copies, also after that volume was undeleted or recovered under another UID. */
  #wasGivenUp(stored: Stored, volumeUID: string): boolean {
    const { wishes, moves } = this.#world.referee;
    const own = wishes.of(volumeUID);
    const ids = [own?.volume.spec.volumeID, moves.targetOf(idOf(stored))];
    const heirs = wishes.all().filter(({ volume }) => volume.spec.volumeID && ids.includes(volume.spec.volumeID));
    return moves.wasGivenUp(ids[1]) || [own, ...heirs].some((wish) => wish?.everDoomed);
  }

  #isReadable(id: string): boolean {
    const stored = this.#world.stored(id);
    const isPluggedIn = this.#world.machines.some(
      ({ agent, disk }) => agent && disk?.identity === stored?.poolIdentity,
    );
    return isPluggedIn && stored?.state === 'ready' && stored.fault?.kind !== 'Gone';
  }
}

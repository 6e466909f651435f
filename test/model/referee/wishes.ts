// What users have asked for each volume's data. It follows their edits, and never a policy that the operator wrote.
import { keyOf } from '../../../src/kube/types.ts';
import { Annotation } from '../../../src/api/names.ts';
import type { Json } from '../../lab/api.ts';
import { storageBehind } from '../disk.ts';
import type { Process } from '../process.ts';
import type { Change } from '../store.ts';
import { CLASS, type World } from '../world.ts';
import {
  conditionOf,
  isDeleting,
  isDeletion,
  isFinalized,
  isOperator,
  isOwner,
  isReplica,
  isStrip,
  isTemporary,
  storageOf,
} from './facts.ts';

export interface Wish {
  /** The LocalVolume or LocalReplica as it was last stored. */
  volume: Json;
  /** The operator made it, for a claim or a disk, so switching its PV to Delete is a wish for its data too. */
  followsPV: boolean;
  policy: 'Delete' | 'Retain';
  /**
   * The kind of object on which a user last changed `policy`, and the moment. `hidden`: that PV was stripped at once,
   * before its claim had bound, just as the controller was letting it go, or when its volume had been forced away too.
   */
  said: { on: string; at: number; hidden?: 'BeforeBinding' | 'WhileLetGo' | 'WithoutVolume' };
  /** A user has set the policy of this very volume, not only of its class. */
  edited?: boolean;
  /** A user has set the policy in the face of the class's Retain, so saying that Retain again changes nothing. */
  overridesClass?: boolean;
  /** The last policy that was not set through the class. */
  beforeClass?: Wish['policy'];
  /** The last reclaim policy that a user or the class gave its PV. */
  reclaimPolicy: string;
  /** How many rests had passed at the last switch of its PV, and what `policy` would be without that switch. */
  lastSwitch?: { rests: number; policyWithout: Wish['policy'] };
  claimDeleted: boolean;
  /** A user has deleted the volume, or its claim under the reclaim policy Delete, or has asked for a purge. */
  letGo: boolean;
  /** It has been let go while its policy was Delete, so that its data was given up at least for a moment. */
  everDoomed?: boolean;
  /** What has been so at some time, and may be again after a restore of etcd. */
  ever: { saidDelete?: boolean; reclaiming?: boolean; claimDeleted?: boolean };
  /** When the controller last wrote an approval, on which kind of object, and when that pass began. */
  approval?: { on: string; at: number; passBegan: number };
  /** Nothing has happened that leaves the operator in doubt, so it must follow Delete as well as Retain. */
  certain: boolean;
  /** How many rests had passed when it was last created, edited or bound. */
  touchedAfter: number;
}

/** A record with a purgeAfter is as much on its way to destruction as one under Delete. */
function policyOf({ kind, spec }: Json) {
  if (kind === 'PersistentVolume') return spec.persistentVolumeReclaimPolicy;
  return spec.purgeAfter ? 'Delete' : spec.deletionPolicy;
}

export class Wishes {
  readonly #world: World;
  /** By the UID of the LocalVolume, which is also the owner that the disk names. */
  readonly #wishes = new Map<string, Wish>();
  /** The claims that existed at some time when the class said Delete. */
  readonly #claimsUnderDelete = new Set<string>();
  /** By the ID of its storage. */
  readonly #deletedRecords = new Map<string, Json>();
  /** The last moment at which the class stopped saying Delete. */
  #deleteEndedAt = 0;
  /** The class has said Retain, and the operator need not have seen it say Delete since. */
  #classRetained = false;

  constructor(world: World) {
    this.#world = world;
  }

  of(ownerUID: string): Wish | undefined {
    return this.#wishes.get(ownerUID);
  }

  all(): Wish[] {
    return [...this.#wishes.values()];
  }

  rested() {
    if (!this.#classSaysDelete()) return;
    this.#classRetained = false;
    for (const wish of this.#wishes.values()) wish.overridesClass = false;
  }

  observe(change: Change) {
    const { object } = change;
    if (isOwner(object)) this.#volumeChanged(change);
    else if (object.kind === 'PersistentVolume') this.#pvChanged(change);
    else if (object.kind === 'LeakedVolume') this.#recordChanged(change);
    else if (object.kind === 'PersistentVolumeClaim') this.#claimChanged(change);
    else if (object.kind === 'StorageClass') this.#classChanged(change);
    else return;
    for (const wish of this.#wishes.values()) {
      wish.letGo ||= wish.claimDeleted && wish.reclaimPolicy === 'Delete';
      wish.everDoomed ||= wish.letGo && wish.policy === 'Delete';
      wish.ever.saidDelete ||= wish.policy === 'Delete';
      wish.ever.reclaiming ||= wish.reclaimPolicy === 'Delete';
      wish.ever.claimDeleted ||= wish.claimDeleted;
    }
  }

  #volumeChanged(change: Change) {
    const { object, previous, author } = change;
    if (!previous) this.#wishes.set(object.metadata.uid, this.#firstWish(change));
    const wish = this.of(object.metadata.uid)!;
    wish.volume = object;
    this.#noteApproval(wish, change);
    // A controller that reclaims the volume has seen its PV say Delete.
    if (isOperator(author) && isDeletion(change) && wish.reclaimPolicy === 'Delete') wish.lastSwitch = undefined;
    // Its Retain counts for the storage that it names, even before it has attached that.
    if (author === 'user' && policyOf(object) === 'Retain' && object.spec.volumeID)
      for (const other of this.all())
        other.certain &&= other === wish || storageOf(other.volume) !== object.spec.volumeID;
    // A restore turns the volume Retain if its data was being kept.
    if (previous && object.spec.restores !== previous.spec.restores) wish.certain = false;
    if (author !== 'user' || !previous) return;
    if (policyOf(object) !== policyOf(previous)) this.#say(wish, policyOf(object), object.kind);
    if (isDeletion(change) || (isDeleting(object) && wish.policy === 'Delete')) wish.letGo = true;
    if (isStrip(change) || object.spec.claimRef !== previous.spec.claimRef) wish.certain = false;
    if (isDeletion(change) || object.spec.publish !== previous.spec.publish) this.#touch(wish);
    // Its record has been written, so a strip looks like the release that was about to follow.
    const doomed = (record) => record.spec.formerOwner?.uid === object.metadata.uid && policyOf(record) === 'Delete';
    if (isStrip(change) && this.#world.store.list('LeakedVolume').some(doomed)) wish.said.hidden ??= 'WhileLetGo';
  }

  #firstWish({ object: volume, author }: Change): Wish {
    const { store, referee } = this.#world;
    const said = { on: volume.kind, at: referee.moment };
    const fresh = { volume, said, claimDeleted: false, letGo: false, ever: {}, touchedAfter: referee.rests };
    if (isReplica(volume))
      return { ...fresh, followsPV: true, policy: 'Delete', reclaimPolicy: 'Retain', certain: false };
    if (isTemporary(volume))
      return { ...fresh, followsPV: false, policy: 'Delete', reclaimPolicy: 'Retain', certain: false };
    if (volume.kind === 'LocalSnapshot' && !volume.spec.volumeID)
      return { ...fresh, followsPV: false, policy: policyOf(volume), reclaimPolicy: 'Retain', certain: true };
    const isRestored = ({ status }) =>
      status.committed && status.claims.some(({ volumeID }) => volumeID === volume.spec.volumeID);
    const isNew =
      volume.kind === 'LocalVolume' &&
      author !== 'user' &&
      (!store.get('PersistentVolume', volume.metadata.name) || volume.metadata.annotations?.[Annotation.undeletedFrom]);
    if (
      (isNew || volume.kind === 'LocalSnapshot') &&
      author !== 'user' &&
      (store.list('LocalRestore').some((it) => isRestored(it) || !isNew) ||
        referee.backups.isBeingHandedOver(volume.spec.volumeID))
    )
      return { ...fresh, ...this.#wishOfRestored(volume), certain: false };
    const pv = store.get('PersistentVolume', volume.metadata.name);
    const predecessor = this.all().findLast((other) => other.volume.metadata.name === volume.metadata.name);
    if (author === 'user' || volume.spec.volumeID) {
      // It may take over the PV of an earlier volume of that name, and with it what users have said there.
      const former = pv || author !== 'user' ? predecessor : undefined;
      const rebuilt = former?.said.on === 'PersistentVolume' ? former.policy : 'Retain';
      const { followsPV = false, reclaimPolicy = 'Retain' } = former ?? {};
      const policy = author === 'user' ? policyOf(volume) : rebuilt;
      const claimDeleted = store
        .list('PersistentVolumeClaim')
        .some((claim) => claim.metadata.uid === volume.spec.claimRef?.uid && isDeleting(claim));
      return { ...fresh, followsPV, reclaimPolicy, policy, claimDeleted, certain: !former && !volume.spec.volumeID };
    }
    const claimUID = volume.spec.claimRef?.uid;
    const classSaysDelete = this.#classSaysDelete();
    const justGone = !store.get('StorageClass', CLASS) && this.#deleteEndedAt > (author as Process).workingSince;
    const mayDelete = claimUID ? this.#claimsUnderDelete.has(claimUID) : classSaysDelete || justGone;
    const policy = mayDelete ? 'Delete' : 'Retain';
    const claimDeleted = claimUID !== undefined && !this.#hasClaim(claimUID);
    const wish: Wish = { ...fresh, followsPV: true, policy, reclaimPolicy: policy, claimDeleted, certain: true };
    wish.certain = !referee.classChanged;
    if (claimUID) return wish;
    // A disk is offered under Delete unless its class is seen to say otherwise, now or later.
    const ofClass = { on: 'StorageClass', at: referee.moment };
    const certain = wish.certain && classSaysDelete;
    return { ...wish, said: ofClass, beforeClass: 'Delete', reclaimPolicy: 'Delete', certain };
  }

  /** Deleted data comes back under the policies that it had, a copy under its class's, and all else is kept. */
  #wishOfRestored({ spec }: Json): Pick<Wish, 'followsPV' | 'policy' | 'reclaimPolicy'> {
    const listed = this.#world.store.list('LeakedVolume').find((each) => each.spec.volumeID === spec.volumeID);
    // A record that is dropped after the commit is written again from the disk, and the restore goes by the first.
    const record =
      !listed || listed.spec.reason === 'Unreferenced' ? (this.#deletedRecords.get(spec.volumeID) ?? listed) : listed;
    const former = record?.spec.reason === 'Deleted' ? this.of(record.spec.formerOwner.uid) : undefined;
    if (former)
      return {
        followsPV: former.followsPV,
        policy: 'Delete',
        reclaimPolicy: record.spec.volumeTemplate?.reclaimPolicy,
      };
    const isCopy = !record || this.#world.referee.backups.isBeingHandedOver(spec.volumeID);
    const policy = isCopy && this.#claimsUnderDelete.has(spec.claimRef?.uid) ? 'Delete' : 'Retain';
    return { followsPV: true, policy, reclaimPolicy: policy };
  }

  #pvChanged(change: Change) {
    const { object: pv, previous, author } = change;
    const wish = this.all().findLast(
      ({ volume }) => volume.metadata.name === pv.metadata.name && storageOf(volume) === storageBehind(pv.spec),
    );
    if (!wish) return;
    // The PV that replaces another is Retain if its volume is.
    if (!previous && wish.policy === 'Retain' && wish.reclaimPolicy !== policyOf(pv)) wish.certain = false;
    if (!previous) return;
    if (pv.spec.claimRef?.uid !== previous.spec.claimRef?.uid) {
      wish.touchedAfter = this.#world.referee.rests;
      wish.claimDeleted = false;
    }
    if (this.#isSpare(pv)) Object.assign(wish, { claimDeleted: true, certain: false });
    if (author !== 'user') return;
    if (isStrip(change) || isDeletion(change)) wish.certain = false;
    if (isStrip(change)) this.#noteStrip(wish, previous);
    if (policyOf(pv) !== policyOf(previous)) this.#switchPV(wish, policyOf(pv));
  }

  /** The claim that it was made for has bound another PV, so it has never held data. */
  #isSpare({ metadata, spec: { claimRef } }: Json) {
    const claim = claimRef && this.#world.store.get('PersistentVolumeClaim', keyOf(claimRef));
    return metadata.name === `pvc-${claim?.metadata.uid}` && (claim.spec.volumeName ?? metadata.name) !== metadata.name;
  }

  /** A strip hides a Retain that has not reached the volume. In three cases, nothing shows that a PV went unseen. */
  #noteStrip(wish: Wish, pv: Json) {
    if (wish.said.on !== pv.kind || wish.policy !== 'Retain') return;
    const volume = this.#world.store.get('LocalVolume', pv.metadata.name);
    if (volume && policyOf(wish.volume) === 'Retain') return;
    const { claimRef } = pv.spec;
    const claim = claimRef && this.#world.store.get('PersistentVolumeClaim', keyOf(claimRef));
    if (wish.followsPV && claim && !claim.spec.volumeName) wish.said.hidden = 'BeforeBinding';
    else if (!volume) wish.said.hidden = 'WithoutVolume';
    else if (isDeleting(pv) && pv.metadata.finalizers.length === 1) wish.said.hidden = 'WhileLetGo';
    if (wish.said.hidden) wish.reclaimPolicy = 'Delete';
  }

  /** A switch that is taken back before anyone need have seen it leaves the wish as it was without it. */
  #switchPV(wish: Wish, policy: Wish['policy']) {
    const { rests } = this.#world.referee;
    const unseen = wish.lastSwitch?.rests === rests ? wish.lastSwitch : undefined;
    const lastSwitch = { rests, policyWithout: wish.policy };
    const awaitsClass = wish.volume.metadata.annotations?.[Annotation.classPolicySeen] === 'NotFound';
    // A restore makes its volume under Retain, and turns it Delete once the claim has it, unless it was edited.
    const awaitsRestore = wish.volume.spec.restores && wish.volume.metadata.generation === 1;
    const undone =
      unseen?.policyWithout === 'Delete' && (policyOf(wish.volume) === 'Delete' || awaitsClass || awaitsRestore);
    wish.reclaimPolicy = undone && awaitsRestore ? 'Delete' : policy;
    if (undone || policy === 'Retain' || wish.followsPV)
      this.#say(wish, undone ? 'Delete' : policy, 'PersistentVolume');
    else this.#touch(wish);
    wish.lastSwitch = lastSwitch;
  }

  #recordChanged(change: Change) {
    const { object: record, previous, author } = change;
    if (record.spec.reason === 'Deleted') this.#deletedRecords.set(record.spec.volumeID, record);
    const wish = this.of(record.spec.formerOwner?.uid);
    // What a move has left behind has a fate of its own.
    if (!wish || this.#world.referee.moves.hasLeft(record.spec.formerOwner.uid, record.spec.volumeID)) return;
    this.#noteApproval(wish, change);
    const owner = this.#world.store.get(wish.volume.kind, keyOf(record.spec.formerOwner));
    const isHeld = owner === wish.volume && isFinalized(owner);
    // Its owner was stripped while this was being written.
    if (!previous && !isHeld && policyOf(record) === 'Delete' && wish.said.on === wish.volume.kind)
      wish.said.hidden ??= 'WhileLetGo';
    if (isOperator(author) || !previous) return;
    wish.certain = false;
    // A record that is deleted before its owner's release is written anew, from what the owner says.
    if (change.gone && wish.said.on === record.kind && isHeld) return this.#say(wish, policyOf(owner), owner.kind);
    const isPurge = record.spec.deletionPolicy === 'Delete' && previous.spec.deletionPolicy !== 'Delete';
    if (policyOf(record) === policyOf(previous) && !isPurge) return;
    this.#say(wish, policyOf(record), record.kind);
    wish.letGo ||= wish.policy === 'Delete';
  }

  #claimChanged(change: Change) {
    const { uid } = change.object.metadata;
    if (this.#classSaysDelete()) this.#claimsUnderDelete.add(uid);
    if (!isDeletion(change)) return;
    for (const wish of this.#wishes.values()) {
      const { metadata, spec } = wish.volume;
      const pv = this.#world.store.get('PersistentVolume', metadata.name);
      // With no UID in its claimRef, a volume still belongs to the claim of that name that it was made for,
      // or that names it in turn.
      const isReserved =
        spec.claimRef?.name === change.object.metadata.name &&
        [`pvc-${uid}`, change.object.spec.volumeName].includes(metadata.name);
      if (spec.claimRef?.uid !== uid && pv?.spec.claimRef?.uid !== uid && !isReserved) continue;
      this.#touch(wish);
      if (change.author === 'user') wish.claimDeleted = true;
      else wish.certain = false;
    }
  }

  #classChanged({ object, gone }: Change) {
    if (gone && object.reclaimPolicy === 'Delete') this.#deleteEndedAt = this.#world.referee.moment;
    this.#classRetained ||= object.reclaimPolicy === 'Retain';
    const saysDelete = !gone && this.#classSaysDelete();
    if (saysDelete)
      for (const claim of this.#world.store.list('PersistentVolumeClaim'))
        this.#claimsUnderDelete.add(claim.metadata.uid);
    for (const wish of this.all().filter(({ volume }) => volume.spec.disk)) {
      wish.certain = false;
      // Once the volume has gone, its record alone says what becomes of the data.
      if (this.#world.store.get('LocalVolume', wish.volume.metadata.name) !== wish.volume) continue;
      if (wish.overridesClass) continue;
      // A class that goes says nothing, but its Retain may have been seen by nobody.
      if (gone && policyOf(wish.volume) === 'Retain') continue;
      const beforeClass = wish.beforeClass ?? wish.policy;
      this.#say(wish, saysDelete || gone ? beforeClass : 'Retain', 'StorageClass');
      wish.beforeClass = beforeClass;
    }
  }

  #noteApproval(wish: Wish, { object, previous, author }: Change) {
    const [now, before] = [conditionOf(object, 'DeletionApproved'), conditionOf(previous, 'DeletionApproved')];
    const stood = before?.status === 'True' && before.observedGeneration === now?.observedGeneration;
    if (now?.status === 'True' && !stood && isOperator(author))
      wish.approval = { on: object.kind, at: this.#world.referee.moment, passBegan: author.workingSince };
  }

  #say(wish: Wish, policy: Wish['policy'], on: string) {
    this.#touch(wish);
    wish.beforeClass = undefined;
    if (wish.lastSwitch) wish.lastSwitch.policyWithout = policy;
    wish.edited ||= on !== 'StorageClass';
    wish.overridesClass = on !== 'StorageClass' && this.#classRetained;
    if (policy === 'Delete' || wish.policy === 'Delete') wish.said = { on, at: this.#world.referee.moment };
    wish.policy = policy;
  }

  /** Two events with no rest between them may reach the operator in either order. */
  #touch(wish: Wish) {
    const { rests } = this.#world.referee;
    if (wish.touchedAfter === rests) wish.certain = false;
    wish.touchedAfter = rests;
  }

  #classSaysDelete() {
    return this.#world.store.get('StorageClass', CLASS)?.reclaimPolicy === 'Delete';
  }

  #hasClaim(uid: string) {
    return this.#world.store
      .list('PersistentVolumeClaim')
      .some((claim) => claim.metadata.uid === uid && !isDeleting(claim));
  }
}

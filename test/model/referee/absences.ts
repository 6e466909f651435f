// Judges what the controller gives up because a node or a disk is away. All times here are true times.
import type { Json } from '../../lab/api.ts';
import { storageBehind } from '../disk.ts';
import type { Process } from '../process.ts';
import { GRACE_MS, RETENTION_MS } from '../roles.ts';
import type { Change } from '../store.ts';
import type { Machine, World } from '../world.ts';
import { claimsOn, isController, isDeleting, isDeletion, isFinalized, servesJob, storageOf } from './facts.ts';

/** Stored times drop their fraction of a second. */
const TOLERANCE_MS = 2000;

export class Absences {
  readonly #world: World;
  /**
   * Since when each Node and each disk has been away, by name. A return counts only at the next rest, because until
   * then nobody need have seen it.
   */
  readonly #awaySince = new Map<string, number>();
  /** The moment at which each Node was last created. */
  readonly #registeredAt = new Map<string, number>();
  readonly #heartbeats = new Map<string, { moment: number; at: number }>();
  readonly #recordedAt = new Map<string, number>();
  /** The volumes that have had a bound claim and no Node ever since the last rest, each with its node's name. */
  #stranded = new Map<string, string>();

  constructor(world: World) {
    this.#world = world;
    for (const machine of world.machines) this.swapped(machine);
  }

  swapped({ disks, disk }: Machine) {
    for (const other of disks) if (other !== disk) this.#goes(other.identity);
  }

  rested() {
    const { machines, store } = this.#world;
    this.#stranded = new Map();
    for (const { name, disk, lastRead, agent } of machines) {
      if (store.get('Node', name)) this.#awaySince.delete(name);
      if (agent && disk && disk === lastRead) this.#awaySince.delete(disk.identity);
    }
    for (const volume of store.list('LocalVolume').filter(({ spec }) => !store.get('Node', spec.nodeName))) {
      const pv = store.get('PersistentVolume', volume.metadata.name);
      const usable = pv?.status.phase === 'Bound' && !isDeleting(pv) && !isDeleting(volume);
      if (usable && storageBehind(pv.spec) === storageOf(volume))
        this.#stranded.set(volume.metadata.name, volume.spec.nodeName);
    }
  }

  observe(change: Change) {
    const { object, previous, gone, author } = change;
    const { kind, metadata, spec } = object;
    const { scheduler, referee } = this.#world;
    if (kind === 'Node' && gone) this.#goes(metadata.name);
    if (kind === 'Node' && !previous) this.#registeredAt.set(metadata.name, referee.moment);
    if (kind === 'Lease' && !gone && spec.holderIdentity)
      this.#heartbeats.set(spec.holderIdentity, { moment: referee.moment, at: scheduler.now });
    if (kind === 'LeakedVolume' && !previous) this.#recordedAt.set(metadata.uid, scheduler.now);
    // Graces and the retention go by the API server's clock alone.
    if (isController(author) && !referee.wasRewound && this.#world.jumpedMs === 0) {
      if (kind === 'PersistentVolumeClaim' && isDeletion(change) && !servesJob(object) && !this.#isUnserved(object))
        this.#judgeEviction(object, author);
      if (kind === 'LeakedVolume' && !previous) this.#judgeSweep(object, author);
      if (kind === 'LeakedVolume' && gone) this.#judgeExpiry(object);
    }
    if (kind === 'Node' && !isController(author)) this.#stranded.clear();
    if (gone || isDeleting(object)) this.#stranded.delete(spec?.volumeName ?? metadata.name);
  }

  /** Whether a restore has made the claim, and has failed before a volume came for it. */
  #isUnserved({ metadata, spec, status }: Json): boolean {
    const { store } = this.#world;
    const isMadeBy = (restore: Json) =>
      restore.status.phase === 'Failed' &&
      restore.status.claims?.some((it) => it.action === 'Create' && it.volumeName === spec.volumeName);
    const hasVolume = store.get('LocalVolume', spec.volumeName ?? '')?.spec.claimRef?.uid === metadata.uid;
    return status.phase === 'Pending' && !hasVolume && store.list('LocalRestore').some(isMadeBy);
  }

  #judgeEviction(claim: Json, controller: Process) {
    const { store, referee, setup } = this.#world;
    const volume = referee.wishes
      .all()
      .findLast(({ volume }) => claimsOn(store, volume.metadata.name).includes(claim))?.volume;
    const evicted = `claim ${claim.metadata.name} was evicted`;
    referee.reached.add('evicted');
    if (!setup.ephemeral) referee.report(`${evicted} from a pool that is not ephemeral`);
    if (referee.heldSince < controller.workingSince) referee.report(`${evicted} while the pool held deletion`);
    if (!volume) return;
    if (!this.#isGivenUp(volume, controller)) referee.report(`${evicted} before the grace had passed`);
    const braked = this.#stranded.has(volume.metadata.name) && new Set(this.#stranded.values()).size > 1;
    if (braked) referee.report(`${evicted} in spite of the brake`);
  }

  #judgeSweep({ spec }: Json, controller: Process) {
    const { store, referee } = this.#world;
    const volume = store.get(spec.formerOwner.kind, spec.formerOwner.name);
    const swept = spec.deletionPolicy === 'Delete' && volume?.metadata.uid === spec.formerOwner.uid;
    if (swept && isFinalized(volume) && !this.#isGivenUp(volume, controller))
      referee.report(`${spec.volumeID} was swept before the grace had passed`);
  }

  #judgeExpiry({ metadata, spec }: Json) {
    const { scheduler, referee, setup } = this.#world;
    referee.reached.add('expired');
    if (scheduler.now - this.#recordedAt.get(metadata.uid)! < RETENTION_MS - TOLERANCE_MS)
      referee.report(`the record of ${spec.volumeID} expired before its time`);
    if (spec.deletionPolicy === 'Retain' && !setup.ephemeral)
      referee.report(`the record of ${spec.volumeID} expired under Retain`);
  }

  /** For the whole grace, its disk has been away, or its Node has been gone and its agent silent. */
  #isGivenUp(volume: Json, controller: Process): boolean {
    const isLongAgo = (time = Infinity) => this.#world.scheduler.now - time >= GRACE_MS - TOLERANCE_MS;
    const { nodeName } = volume.spec;
    const identity = storageOf(volume)?.split(':')[0] ?? '';
    const foreign = !identity.startsWith(`${nodeName}-`);
    if (foreign || isLongAgo(this.#awaySince.get(identity))) return true;
    // What happens during the controller's pass may come after its last read.
    const isNews = (moment: number) => moment > controller.workingSince;
    const beat = this.#heartbeats.get(nodeName);
    const silent = !beat || isLongAgo(beat.at) || isNews(beat.moment);
    const absent = !this.#world.store.get('Node', nodeName) || isNews(this.#registeredAt.get(nodeName)!);
    return silent && absent && isLongAgo(this.#awaySince.get(nodeName));
  }

  #goes(name: string) {
    if (!this.#awaySince.has(name)) this.#awaySince.set(name, this.#world.scheduler.now);
  }
}

// The invariants. They are judged from what users did and what is true, never from what the operator believes.
import { storageBehind, type Stored } from '../disk.ts';
import type { Process } from '../process.ts';
import type { Change } from '../store.ts';
import type { Machine, World } from '../world.ts';
import { Absences } from './absences.ts';
import { Accounts } from './accounts.ts';
import { Backups } from './backups.ts';
import { Copies } from './copies.ts';
import { Data } from './data.ts';
import { Delays } from './delays.ts';
import { idOf } from './facts.ts';
import { Moves } from './moves.ts';
import { checkProgress } from './progress.ts';
import { Restores } from './restores.ts';
import { Schedules } from './schedules.ts';
import { Wishes, type Wish } from './wishes.ts';

export class Referee {
  /** Counts the changes of the store, and so puts events in order. */
  moment = 0;
  rests = 0;
  /** There is one leader, and no process, machine or disk has had a fault. */
  calm: boolean;
  wasRewound = false;
  classChanged = false;
  /** The moment since which the pool has held deletion, as a missing one does too. */
  heldSince = Infinity;
  readonly violations: string[] = [];
  /** The outcomes that the history has reached, to show that the histories are worth playing. */
  readonly reached = new Set<string>();
  readonly wishes: Wishes;
  readonly data: Data;
  readonly moves: Moves;
  readonly copies: Copies;
  readonly restores: Restores;
  readonly backups: Backups;
  readonly delays: Delays;
  readonly #world: World;
  readonly #absences: Absences;
  readonly #accounts: Accounts;
  readonly #schedules: Schedules;
  /** The storage that a PersistentVolume has led to, and that may therefore hold data. */
  readonly #published = new Set<string>();

  constructor(world: World) {
    this.#world = world;
    this.calm = world.setup.controllers === 1;
    this.wishes = new Wishes(world);
    this.data = new Data(world);
    this.moves = new Moves(world);
    this.copies = new Copies(world);
    this.restores = new Restores(world);
    this.backups = new Backups(world);
    this.#absences = new Absences(world);
    this.#accounts = new Accounts(world);
    this.delays = new Delays(world);
    this.#schedules = new Schedules(world);
  }

  report(violation: string) {
    this.violations.push(violation);
    this.#world.trace?.note('REFEREE', violation);
  }

  observe(change: Change) {
    const { kind, spec } = change.object;
    this.moment++;
    if (kind === 'PersistentVolume') this.#published.add(storageBehind(spec));
    if (kind === 'LeakedVolume') this.reached.add(spec.reason);
    if (kind === 'StorageClass') this.classChanged = this.#world.controllers.length > 0;
    if (kind === 'LocalPool') {
      this.heldSince = spec.holdDeletion || change.gone ? Math.min(this.heldSince, this.moment) : Infinity;
    }
    if (kind === 'CustomResourceDefinition' && change.previous) this.disturbed();
    this.#absences.observe(change);
    this.#accounts.observe(change);
    this.delays.observe(change);
    this.wishes.observe(change);
    this.moves.observe(change);
    this.data.observe(change);
    this.copies.observe(change);
    this.restores.observe(change);
    this.backups.observe(change);
    this.#schedules.observe(change);
  }

  wasPublished(id: string): boolean {
    return this.#published.has(id);
  }

  /** A process has crashed, or has been made to fall behind or to fail. */
  disturbed() {
    this.calm = false;
    this.#accounts.disturbed();
  }

  swapped(machine: Machine) {
    this.#absences.swapped(machine);
  }

  rewound() {
    this.disturbed();
    this.wasRewound = true;
    this.delays.rewound();
    this.moves.rewound();
    this.restores.rewound();
    this.heldSince = Infinity;
  }

  rested() {
    this.rests++;
    this.wishes.rested();
    this.moves.rested();
    this.copies.rested();
    this.#absences.rested();
    this.#accounts.rested();
  }

  checkAtRest() {
    this.#accounts.checkAtRest();
    this.backups.checkAtRest();
    checkProgress(this.#world);
  }

  creating(stored: Stored) {
    // After a restore, a volume that was made since may rightly be made again.
    if (this.#published.has(idOf(stored)) && !this.wasRewound)
      this.report(`${idOf(stored)} was replaced by an empty volume`);
  }

  destroying(stored: Stored, agent: Process) {
    const { store } = this.#world;
    const id = idOf(stored);
    const isHeld = this.heldSince < agent.workingSince;
    const isScratch = this.backups.isScratch(stored);
    if (isHeld && isScratch && stored.temporary) this.reached.add('temporary snapshot destroyed under a hold');
    else if (isHeld) this.report(`${id} was destroyed while the pool held deletion`);
    // A user's Retain keeps a temporary snapshot. On what a restore fills, it looks like the restore's own.
    if (isScratch && !(stored.temporary && this.wishes.of(stored.owner.uid)!.edited)) return;
    if (this.moves.isLeftBehind(stored)) return this.moves.destroyingSource(stored, agent);
    this.moves.destroyingCopy(stored);
    const wish = this.wishes.of(stored.owner.uid)!;
    this.reached.add(wish.approval?.on === 'LeakedVolume' ? 'purged' : 'destroyed');
    if (!isScratch) this.delays.destroying(stored);
    if (stored.owner.uid !== stored.key) this.reached.add('attached');
    // Storage that the operator made and never published holds nobody's data, unless a user has asked to keep it.
    const blank = wish.followsPV && !this.#published.has(id);
    if (blank) this.reached.add('discarded');
    if (this.wasRewound) {
      const { saidDelete, reclaiming, claimDeleted } = wish.ever;
      const asked = saidDelete && (wish.letGo || (reclaiming && claimDeleted));
      // The restore of etcd may have taken a user's Retain off a temporary snapshot, which no operator can know.
      if (!asked && !blank && !isScratch) this.report(`${id} was destroyed, and no user ever asked for that`);
      return;
    }
    const byDefault = blank && !wish.edited;
    // A controller that lets a PV go learns of a strip from the answer, unless it crashes or its calls fail.
    const unknowable = wish.said.hidden === 'WhileLetGo' ? !this.calm : wish.said.hidden !== undefined;
    if (wish.policy === 'Retain' && !byDefault && !unknowable && !cameTooLate(wish, agent))
      this.report(`${id} was destroyed under Retain, as said on the ${wish.said.on}`);
    if (!wish.letGo && !blank && !isScratch) this.report(`${id} was destroyed, and no user had let it go`);
    const pv = store.list('PersistentVolume').find(({ spec }) => storageBehind(spec) === id);
    if (pv && store.list('PersistentVolumeClaim').some(({ metadata }) => metadata.uid === pv.spec.claimRef?.uid))
      this.report(`${id} was destroyed under a bound claim`);
  }
}

/**
 * Whether a Retain came after the last read that could have shown it. The write of an approval is conditional only on
 * the object that it is written to, and the PV must be gone before it. Any other object is read earlier in that pass.
 */
function cameTooLate({ said, approval }: Wish, agent: Process): boolean {
  if (!approval || said.on === 'PersistentVolume') return false;
  if (said.on === approval.on) return said.at > Math.max(approval.at, agent.workingSince);
  return said.at > approval.passBegan;
}

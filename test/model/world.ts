// A small cluster: an API server, Kubernetes' controllers, one pool, our controllers, and machines with agents.
import { crdName, definitions } from '../../src/api/crd.ts';
import type { Definition } from '../../src/api/definition.ts';
import { DEFAULT_TOPOLOGY_KEY, PROVISIONER } from '../../src/api/names.ts';
import { backendOn, type Disk, type Stored } from './disk.ts';
import { Jobs } from './jobs.ts';
import { Kubernetes } from './kubernetes.ts';
import { Process } from './process.ts';
import { Random } from './random.ts';
import { Referee } from './referee/index.ts';
import { idOf } from './referee/facts.ts';
import { DELAY_MS, startAgent, startController } from './roles.ts';
import { Scheduler } from './scheduler.ts';
import { Store, type Author, type Backup, type Change } from './store.ts';
import { describeChange, Trace } from './trace.ts';
import { Workload } from './workload.ts';

export const CLASS = 'local';
export const DELAY = `${DELAY_MS / 1000}s`;
/** Longer than the back-off of any queue or cache. */
const SETTLE_MS = 16_000;
const LONGEST_REST_MS = 15 * 60_000;
/** Two leaders with different views undo each other's reports without end, so the second stops after this many. */
const RIVAL_WRITES = 30;

export const DEFAULT_SETUP = {
  /** Decides the order of tasks that are ready together. */
  seed: 1,
  controllers: 1,
  nodes: 1,
  discovery: false,
  /** How many disks each node offers in a discovery pool. */
  disks: 1,
  ephemeral: false,
  /** The pool starts with a deletionDelay. */
  delay: false,
  /** The pool takes snapshots. */
  thin: false,
  csi: false,
  /** The controller may create Jobs, and so makes backups. */
  jobs: false,
  /** The controller marks the Nodes that hold data. */
  protectNodes: false,
  /** The reclaim policy of the one StorageClass, or 'Missing'. */
  classPolicy: 'Delete',
  scanIntervalMs: 45_000,
  /** How far each clock is ahead, by the name of a controller or an agent, or for 'api'. */
  skewsMs: {} as Record<string, number>,
};
export type Setup = typeof DEFAULT_SETUP;

export interface Machine {
  name: string;
  /** Its own disk and a spare. */
  disks: Disk[];
  /** The one that is plugged in, and the one that an agent has read last. */
  disk?: Disk;
  lastRead?: Disk;
  /** Undefined while the machine is off. */
  agent?: Process;
  /** It is off for good. */
  dead?: boolean;
}

export class World {
  readonly setup: Setup;
  readonly scheduler: Scheduler;
  readonly store: Store;
  readonly kubernetes: Kubernetes;
  readonly workload = new Workload(this);
  readonly jobs = new Jobs(this);
  readonly machines: Machine[];
  readonly controllers: Process[] = [];
  readonly referee: Referee;
  readonly trace?: Trace;
  backup?: Backup;
  /** When a disk or an object last changed, heartbeats aside, and what the change was. */
  lastChange: { at: number; change: Change | string };
  /** How far the API server's clock has been set forward. */
  jumpedMs = 0;
  /** No agent can reach another. Like a machine that is off, this outlasts a `heal`. */
  linkBroken = false;
  #rivalWrites = 0;
  #ids = 0;

  constructor(setup: Partial<Setup> = {}, { traced = false } = {}) {
    this.setup = { ...DEFAULT_SETUP, ...setup };
    const { seed, controllers, nodes, skewsMs } = this.setup;
    this.scheduler = new Scheduler(new Random(seed));
    this.lastChange = { at: this.scheduler.now, change: 'start' };
    this.store = new Store(() => this.scheduler.now + (skewsMs.api ?? 0) + this.jumpedMs);
    this.kubernetes = new Kubernetes(this.scheduler, this.store, this.workload, this.jobs);
    this.machines = ['a', 'b', 'c'].slice(0, nodes).map((name) => {
      const disks = ['own', 'spare'].map((which) => ({ identity: `${name}-${which}`, volumes: new Map() }));
      return { name, disks, disk: disks[0] };
    });
    this.referee = new Referee(this);
    this.store.observers.add((change) => this.#announce(change));
    this.#install();
    if (traced) this.trace = new Trace(this.scheduler);
    for (let index = 0; index < controllers; index++) this.startController(index);
    for (const machine of this.machines) this.boot(machine);
  }

  get processes(): Process[] {
    return [...this.controllers, ...this.machines.flatMap(({ agent }) => agent ?? [])];
  }

  get pool() {
    return this.store.get('LocalPool', 'default');
  }

  /** The storage on all disks, whether they are plugged in or not. */
  get allStored(): Stored[] {
    return this.machines.flatMap(({ disks }) => disks.flatMap(({ volumes }) => [...volumes.values()]));
  }

  stored(id: string): Stored | undefined {
    return this.allStored.find((each) => idOf(each) === id);
  }

  /** Changes storage as something that has it open does, with no regard to its owner or its state. */
  alter(id: string, fields: Partial<Stored>) {
    const stored = this.stored(id);
    const disk = this.machines.flatMap(({ disks }) => disks).find(({ identity }) => identity === stored?.poolIdentity);
    if (stored) disk!.volumes.set(stored.key, { ...stored, ...fields });
  }

  /** The IDs of the storage that can be opened by its path on this machine. */
  reachableOn({ agent, disk }: Machine): string[] {
    const volumes = agent && disk ? [...disk.volumes.values()] : [];
    return volumes.filter(({ state, renamed }) => state === 'ready' && !renamed).map(idOf);
  }

  newID(prefix: string): string {
    return `${prefix}${++this.#ids}`;
  }

  /** A class cannot be edited, so users delete it and create it again. */
  setClass(reclaimPolicy: string) {
    const former = this.store.get('StorageClass', CLASS);
    if (former) this.store.delete(former);
    if (reclaimPolicy === 'Missing') return;
    const provisioner = this.setup.discovery ? 'kubernetes.io/no-provisioner' : PROVISIONER;
    const fields = { provisioner, reclaimPolicy, volumeBindingMode: 'Immediate' };
    this.store.create('StorageClass', { metadata: { name: CLASS }, ...fields });
  }

  startController(index: number) {
    this.controllers[index]?.crash();
    const controller = (this.controllers[index] = this.#spawn(`controller-${index + 1}`));
    controller.onCrash = () => this.referee.disturbed();
    startController(this, controller);
  }

  /** Registers the Node if it is absent, and starts the agent anew. */
  boot(machine: Machine) {
    if (machine.dead) return;
    const { name } = machine;
    const labels = { [DEFAULT_TOPOLOGY_KEY]: name };
    if (!this.store.get('Node', name)) this.store.create('Node', { metadata: { name, labels } });
    this.#startAgent(machine);
    if (this.store.list('Pod').length > 0) this.kubernetes.wake();
  }

  powerOff(machine: Machine) {
    machine.agent?.crash();
    machine.agent = undefined;
    this.#cutOff(machine);
  }

  plug(machine: Machine, disk: Disk | undefined) {
    if (machine.disk !== disk) this.#cutOff(machine);
    machine.disk = disk;
    this.referee.swapped(machine);
    this.noteChange('user', `node ${machine.name} now has disk ${disk?.identity ?? 'none'}`);
  }

  /** Its objects stay until the next `heal`, so that much can happen while the CRD is on its way out. */
  deleteCrd(definition: Definition) {
    const crd = this.store.get('CustomResourceDefinition', crdName(definition));
    this.store.terminating.add(definition.kind);
    this.store.delete(this.store.patch(crd, { metadata: { finalizers: ['customresourcecleanup'] } }));
  }

  rewind(backup: Backup) {
    if (this.store.terminating.size > 0) return;
    this.store.restore(backup);
    this.referee.rewound();
    this.noteChange('user', 'etcd is restored');
    for (const process of this.processes) process.disconnect();
    this.kubernetes.wake();
  }

  /** Ends the faults of all processes, restarts those that crashed, and installs what is missing. No machine boots. */
  heal() {
    this.#rivalWrites = 0;
    this.workload.openedByHand.clear();
    this.jobs.heal();
    if (!this.pool) this.#createPool();
    this.kubernetes.finishCrdDeletions();
    this.scheduler.thaw(this.kubernetes);
    this.controllers.forEach((controller, index) => controller.dead && this.startController(index));
    for (const machine of this.machines) if (machine.agent?.dead) this.#startAgent(machine);
    for (const process of this.processes) process.heal();
  }

  wait(milliseconds: number) {
    const end = this.scheduler.now + milliseconds;
    return this.scheduler.run(() => end);
  }

  /** Lets this many writes happen, if they do in time. It stops right after the last, or right before the next. */
  advance(writes: number, stop: 'after' | 'before', withinMs = 1000) {
    const end = this.scheduler.now + withinMs;
    return this.scheduler.run(
      () => end,
      ({ isWrite }) => (writes === 0 && stop === 'after') || (isWrite === true && writes-- === 0),
    );
  }

  /** Stops as soon as this holds, or else when a move that nothing holds up would long have ended. */
  runUntil(isReached: () => boolean) {
    const end = this.scheduler.now + SETTLE_MS;
    return this.scheduler.run(() => end, isReached);
  }

  /** Heals everything, and runs until nothing has changed for so long that everyone has seen the present state. */
  async rest(quietMs = SETTLE_MS) {
    const start = this.scheduler.now;
    this.heal();
    await this.scheduler.run(() => {
      if (this.scheduler.now - start > LONGEST_REST_MS) throw new Error('the operator never comes to rest');
      return Math.max(start, this.lastChange.at) + quietMs;
    });
    this.referee.rested();
  }

  noteChange(author: Author, change: Change | string) {
    this.lastChange = { at: this.scheduler.now, change };
    if (!this.trace || (typeof change !== 'string' && change.object.kind === 'LocalNode')) return;
    const who = typeof author === 'string' ? author : author.name;
    this.trace.note(who, typeof change === 'string' ? change : describeChange(change));
  }

  #cutOff(machine: Machine) {
    this.workload.cutOff(machine);
    this.jobs.cutOff(machine);
  }

  #announce(change: Change) {
    if (change.object.kind !== 'Lease') this.noteChange(change.author, change);
    this.referee.observe(change);
    if (change.author === this.controllers[1] && ++this.#rivalWrites > RIVAL_WRITES) this.controllers[1].crash();
    for (const process of this.processes) {
      if (!process.dead) for (const watch of process.watches) watch.offer(change);
    }
  }

  #install() {
    for (const definition of definitions)
      this.store.create('CustomResourceDefinition', { metadata: { name: crdName(definition) } });
    this.store.create('Namespace', { metadata: { name: 'db' } });
    this.#createPool();
    this.setClass(this.setup.classPolicy);
  }

  #createPool() {
    const { discovery, ephemeral, delay, thin } = this.setup;
    const place = discovery
      ? { discovery: { path: '/mnt/disks', storageClassName: CLASS } }
      : { lvm: { volumeGroup: 'data', thin: thin ? { name: 'thin' } : undefined } };
    const spec = {
      ...place,
      reserve: '0',
      wipe: 'Zero',
      holdDeletion: false,
      ephemeral,
      deletionDelay: delay ? DELAY : undefined,
    };
    this.store.create('LocalPool', { metadata: { name: 'default' }, spec });
  }

  #startAgent(machine: Machine) {
    machine.agent?.crash();
    const agent = (machine.agent = this.#spawn(`agent-${machine.name}`));
    agent.backend = backendOn(this, machine, agent);
    startAgent(this, agent, machine.name);
  }

  #spawn(name: string) {
    return new Process(name, this.scheduler, this.setup.skewsMs[name] ?? 0);
  }
}

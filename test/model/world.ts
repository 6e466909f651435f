// Two controllers that both believe they lead, and one node's agent: the real reconcilers, on a store and a disk.
import { reconcileLeak as agentLeak, recordUnreferenced } from '../../src/agent/leak.ts';
import { reconcileOwner } from '../../src/agent/owner.ts';
import { Pool } from '../../src/agent/pool.ts';
import { createView as createAgentView } from '../../src/agent/view.ts';
import { reconcileDeletion } from '../../src/controller/deletion/reconcile.ts';
import { reconcileLeak } from '../../src/controller/deletion/leak.ts';
import { createLiveReads } from '../../src/controller/live-reads.ts';
import { createView } from '../../src/controller/view.ts';
import { reconcileVolume } from '../../src/controller/volume/reconcile.ts';
import { KeyedLock } from '../../src/concurrency/keyed-lock.ts';
import type { Json } from '../lab/api.ts';
import { backendOn, type Disk } from './disk.ts';
import { Process } from './process.ts';
import { Referee } from './referee.ts';
import { runKubernetes, Store } from './store.ts';

export const NAMES = ['one', 'two'];
export const GRACE_MS = 300_000;
const LEASE_MS = 40_000;
const REST_ROUNDS = 40;

export interface Actor {
  process: Process;
  /** The passes that it could begin now, by key. */
  work(): [string, () => Promise<unknown>][];
}

export class World {
  readonly store = new Store();
  readonly referee = new Referee(this.store);
  readonly disks: Disk[] = ['first', 'second'].map((identity) => ({ identity, volumes: new Map() }));
  /** The disk that is plugged in. */
  disk: Disk | undefined = this.disks[0];
  /** Two controllers, then the agent, which is undefined while the machine is off. */
  readonly actors: (Actor | undefined)[];
  snapshot?: Pick<Store, 'kinds' | 'version'>;

  constructor() {
    for (const plural of ['localvolumes', 'leakedvolumes']) {
      this.store.create('CustomResourceDefinition', { metadata: { name: `${plural}.localvolume.io` } });
    }
    const spec = { lvm: { volumeGroup: 'data' }, reserve: '0', holdDeletion: false, ephemeral: false };
    this.store.create('LocalPool', { metadata: { name: 'default' }, spec });
    this.register();
    this.actors = [this.#controller(), this.#controller(), this.#agent()];
    this.heartbeat();
  }

  register() {
    if (this.store.get('Node', 'a')) return;
    this.store.create('Node', { metadata: { name: 'a', labels: { 'kubernetes.io/hostname': 'a' } } });
  }

  restart(index: number) {
    this.actors[index] = index < 2 ? this.#controller() : this.#agent();
    this.heartbeat();
  }

  heartbeat() {
    if (!this.actors[2]) return;
    const spec = { renewTime: new Date().toISOString() };
    const lease = this.store.get('Lease', 'system/agent-a');
    if (lease) this.store.patch(lease, { spec });
    else this.store.create('Lease', { metadata: { namespace: 'system', name: 'agent-a' }, spec });
  }

  /** Everyone catches up and takes a turn at everything. */
  async round(actors = this.actors) {
    runKubernetes(this.store);
    for (const actor of actors.filter((each) => each !== undefined)) {
      const { process } = actor;
      const stalled = process.calls.length;
      process.catchUp();
      for (const [key, pass] of actor.work()) await process.begin(key, this.referee.position, pass);
      await process.advance(Infinity, 'succeed', stalled);
    }
  }

  /** Runs until nothing changes any more. */
  async rest() {
    for (const actor of this.actors) await actor?.process.advance(Infinity);
    const state = () => JSON.stringify([this.store.version, this.disks.map(({ volumes }) => [...volumes.values()])]);
    for (let rounds = 0, calm = 0; calm < 2; rounds++) {
      if (rounds === REST_ROUNDS) throw new Error('it never comes to rest');
      const before = state();
      await this.round(this.actors.slice(1));
      calm = state() === before ? calm + 1 : 0;
    }
  }

  #controller(): Actor {
    const process = new Process(this.store);
    const { client, log, events, role } = process as Json;
    const view = createView(role, 'system');
    const renewTime = () => view.agentLeases.list()[0]?.spec.renewTime;
    const lastSeen = () => Date.parse(renewTime() ?? '') || undefined;
    const context: Json = {
      ...{ client, log, events, view, live: createLiveReads(client, 'system'), sweeps: { inc() {} } },
      settings: {
        namespace: 'system',
        nodeGraceMs: GRACE_MS,
        leakRetentionMs: Infinity,
        topologyKey: 'kubernetes.io/hostname',
      },
      heartbeats: {
        lastSeen,
        startedAt: () => 0,
        isAlive: () => Date.now() - (lastSeen() ?? 0) < LEASE_MS,
        isNews: (_, lease) => lease !== undefined && lease.spec.renewTime !== renewTime(),
      },
    };
    const reconcile = (name: string) =>
      (view.owner(name)?.metadata.deletionTimestamp ? reconcileDeletion : reconcileVolume)(context, name);
    return {
      process,
      work: () => [
        ...NAMES.map((name): Json => [name, () => reconcile(name)]),
        ...view.leaks.list().map(({ metadata: { name } }): Json => [name, () => reconcileLeak(context, name)]),
      ],
    };
  }

  #agent(): Actor {
    const process = new Process(this.store);
    const { client, log, events, role } = process as Json;
    const view = createAgentView(role, 'a');
    const since = () => Math.min(...process.passes.values());
    const backend = backendOn(
      () => this.disk,
      (effect) => process.call(effect),
      {
        creating: (volume) => this.referee.creating(volume, since()),
        destroying: (volume) => this.referee.destroying(volume, since()),
      },
    );
    const pool = new Pool({} as Json, this.store.get('LocalPool', 'default'), undefined, () => undefined);
    Object.defineProperty(pool, 'backend', { value: backend });
    const pools = new Map([['default', pool]]);
    const context: Json = {
      client,
      log,
      events,
      view,
      pools,
      settings: { nodeName: 'a', maxVolumes: Infinity },
      storageLock: new KeyedLock(),
    };
    return {
      process,
      work: () => [
        ['scan', () => pool.refresh().then(() => recordUnreferenced(context, pool))],
        ...NAMES.map((name): Json => [name, () => reconcileOwner(context, name)]),
        ...view.leaks().map(({ metadata: { name } }): Json => [name, () => agentLeak(context, name)]),
      ],
    };
  }
}

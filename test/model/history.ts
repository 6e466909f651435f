// Random histories of what users, machines and the network do.
import * as fc from 'fast-check';
import { mock } from 'node:test';
import type { Json } from '../lab/api.ts';
import { runKubernetes } from './store.ts';
import { GRACE_MS, NAMES, World } from './world.ts';

/** Each action picks what it needs with two small numbers, so that any history is valid and shrinks well. */
type Action = (world: World, first: number, second: number) => unknown;

const pick = <T>(options: T[], index: number) => options[index % options.length];
const policyOf = (index: number) => (index % 3 === 2 ? 'Retain' : 'Delete');

function create({ store }: World, name: string | undefined, fields: object) {
  const spec = {
    nodeName: 'a',
    poolName: 'default',
    size: '1Gi',
    volumeMode: 'Block',
    accessModes: ['ReadWriteOnce'],
    ...fields,
  };
  if (!store.get('LocalVolume', name ?? '')) store.create('LocalVolume', { metadata: { name }, spec });
}

/** An action on one existing object of this kind. */
const on =
  (kind: string, act: (world: World, object: Json, choice: number) => unknown): Action =>
  (world, first, second) => {
    const object = pick(world.store.list(kind), first);
    return object && act(world, object, second);
  };

function setPolicy({ store, referee }: World, object: Json, choice: number) {
  const deletionPolicy = policyOf(choice);
  store.patch(object, { spec: { deletionPolicy } });
  const ownerUID = object.kind === 'LeakedVolume' ? object.spec.formerOwner.uid : object.metadata.uid;
  if (deletionPolicy === 'Delete' && (object.kind === 'LeakedVolume' || object.metadata.deletionTimestamp))
    referee.wish(ownerUID);
  // While the volume exists, its own policy is the one that counts.
  const superseded =
    object.kind === 'LeakedVolume' && store.list('LocalVolume').some(({ metadata }) => metadata.uid === ownerUID);
  if (deletionPolicy === 'Retain' && !superseded) referee.withdraw(ownerUID);
}

function pass(world: World, milliseconds: number) {
  mock.timers.tick(milliseconds);
  world.heartbeat();
}

/** Begins one pass on whatever the caches hold, and leaves it stalled after a few calls. */
const stall =
  (outcome?: 'fail' | 'lose the answer'): Action =>
  async (world, first, second) => {
    const actor = pick(world.actors, first);
    const [key, work] = (actor && pick(actor.work(), Math.floor(first / 3))) ?? [];
    if (!actor || !key || !work) return;
    const stalled = actor.process.calls.length;
    await actor.process.begin(key, world.referee.position, work);
    await actor.process.advance(second, outcome, stalled);
  };

const actions: Record<string, [weight: number, Action]> = {
  create: [6, (world, first, second) => create(world, pick(NAMES, first), { deletionPolicy: policyOf(second) })],
  attach: [
    3,
    (world, first, second) => {
      const stored = pick(
        world.disks.flatMap(({ volumes }) => [...volumes.values()]),
        second,
      );
      if (stored)
        create(world, pick(NAMES, first), {
          deletionPolicy: 'Delete',
          volumeID: `${stored.poolIdentity}:${stored.key}`,
        });
    },
  ],
  delete: [
    6,
    on('LocalVolume', ({ store, referee }, volume) => {
      if (!volume.metadata.deletionTimestamp && volume.spec.deletionPolicy === 'Delete')
        referee.wish(volume.metadata.uid);
      store.delete(volume);
    }),
  ],
  setPolicy: [3, on('LocalVolume', setPolicy)],
  setRecordPolicy: [3, on('LeakedVolume', setPolicy)],
  stripFinalizer: [
    1,
    on('LocalVolume', ({ store, referee }, volume) => {
      referee.recordsTamperedWith = true;
      store.patch(volume, { metadata: { finalizers: null } });
    }),
  ],
  dropRecord: [
    1,
    on('LeakedVolume', ({ store, referee }, record) => {
      referee.recordsTamperedWith = true;
      store.delete(record);
    }),
  ],
  deletePV: [1, on('PersistentVolume', ({ store }, pv) => store.delete(pv))],
  toggleClaim: [
    3,
    ({ store }, first) => {
      const name = pick(NAMES, first);
      const claim = store.get('PersistentVolumeClaim', `db/${name}`);
      if (claim) store.delete(claim);
      else store.create('PersistentVolumeClaim', { metadata: { namespace: 'db', name }, spec: { volumeName: name } });
    },
  ],
  hold: [
    1,
    on('LocalPool', ({ store }, pool, choice) => store.patch(pool, { spec: { holdDeletion: choice % 3 === 1 } })),
  ],
  removeNode: [
    2,
    on('Node', (world, node, choice) => {
      world.store.delete(node);
      if (choice % 4 !== 1) world.actors[2] = undefined;
    }),
  ],
  powerOff: [1, (world) => (world.actors[2] = undefined)],
  returnNode: [3, (world) => [world.register(), world.actors[2] ?? world.restart(2)]],
  swapDisk: [2, (world, first) => (world.disk = pick([...world.disks, undefined, world.disks[0]], first))],
  snapshot: [1, (world) => (world.snapshot = { kinds: world.store.kinds, version: world.store.version })],
  rewind: [1, (world) => world.snapshot && [Object.assign(world.store, world.snapshot), world.referee.rewound()]],
  wait: [4, (world, first) => pass(world, pick([GRACE_MS + 2000, 60_000], first) ?? 0)],
  crash: [2, (world, first) => world.restart(first % 3)],
  kubernetes: [2, ({ store }) => runKubernetes(store)],
  catchUp: [
    6,
    (world, first, second) =>
      pick(world.actors, first)?.process.catchUp(
        pick([undefined, 'LocalVolume', 'PersistentVolume', 'LeakedVolume'], second),
      ),
  ],
  stall: [10, stall()],
  failCall: [2, stall('fail')],
  loseAnswer: [2, stall('lose the answer')],
  resume: [5, (world, first, second) => pick(world.actors, first)?.process.advance(second + 1)],
  turn: [12, (world, first) => world.round([pick(world.actors, first)])],
  // The first controller is left out, so that it falls far behind.
  rounds: [
    10,
    async (world, first) => {
      for (let left = first % 4; left >= 0; left--) await world.round(world.actors.slice(1));
    },
  ],
};

export type History = [action: string, first: number, second: number][];

const steps = Object.entries(actions).map(([name, [weight]]) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), fc.nat(11), fc.nat(11)),
}));

export const histories: fc.Arbitrary<History> = fc.array(fc.oneof(...steps), { maxLength: 80, size: 'max' });

/** Plays a history, lets it come to rest, brings each disk back in turn, and returns the referee. */
export async function play(history: History) {
  mock.timers.enable({ apis: ['Date'], now: Date.parse('2030-01-01') });
  try {
    const world = new World();
    const { referee } = world;
    for (const [name, first, second] of history) {
      await actions[name]?.[1](world, first, second);
      referee.observe();
    }
    await checkAtRest(world);
    for (const disk of world.disks.filter(({ volumes }) => volumes.size > 0)) {
      world.disk = disk;
      world.register();
      world.restart(2);
      await checkAtRest(world);
    }
    return referee;
  } finally {
    mock.timers.reset();
  }
}

async function checkAtRest(world: World) {
  const { referee, actors } = world;
  for (let graces = 0; graces < 2; graces++) {
    pass(world, GRACE_MS + 2000);
    await world.rest();
  }
  referee.observe();
  for (const disk of world.disks) referee.checkAccounts(disk, actors[2] !== undefined && world.disk === disk);
  referee.checkDeletions(actors[2] !== undefined);
  referee.violations.push(...actors.flatMap((actor) => actor?.process.bugs.map(String) ?? []));
}

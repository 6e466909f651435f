// What users, machines and the network can do. To cover a new feature, add its actions to a family here.
import { leakedVolumes } from '../../src/api/leaked-volume.ts';
import { localVolumes } from '../../src/api/local-volume.ts';
import type { Json } from '../lab/api.ts';
import { abandon, undeleteAll } from './advice.ts';
import { backupFamily, backupScheduleFamily, backupSteps } from './backup-actions.ts';
import { moveFamily, moveSteps } from './move-actions.ts';
import { createClaim, createVolume } from './objects.ts';
import { isWrite, MISHAPS, type Process } from './process.ts';
import { idOf } from './referee/facts.ts';
import { restoreFamily, restoreSteps } from './restore-actions.ts';
import { scheduleFamily } from './schedule-actions.ts';
import { DELAY_MS, GRACE_MS } from './roles.ts';
import { isClaimPinned } from './store.ts';
import { DELAY, type Machine, type World } from './world.ts';

/** Each action picks what it needs with two small numbers, so that any history is valid and any step can be dropped. */
type Action = (world: World, first: number, second: number) => unknown;
export type Family = Record<string, [weight: number, Action]>;

const NAMES = ['one', 'two'];
const LAGGING_KINDS = [
  '*',
  'LocalVolume',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'LeakedVolume',
  'StorageClass',
  'LocalPool',
];

const pick = <T>(options: readonly T[], index: number) => options[index % options.length]!;
const other = (policy: string) => (policy === 'Delete' ? 'Retain' : 'Delete');

/** An action on one existing object of this kind. */
const on =
  (kind: string, act: (world: World, object: Json, choice: number) => unknown): Action =>
  (world, first, second) => {
    const object = pick(world.store.list(kind), first);
    return object && act(world, object, second);
  };

const onMachine =
  (act: (world: World, machine: Machine, choice: number) => unknown): Action =>
  (world, first, second) => {
    world.referee.calm = false;
    act(world, pick(world.machines, first), second);
  };

/** An action on one process, and on a controller more often than on an agent. */
const onProcess =
  (act: (process: Process, choice: number, world: World) => unknown): Action =>
  (world, first, second) => {
    world.referee.disturbed();
    act(pick([...world.controllers, ...world.processes], first), second, world);
  };

const remove = ({ store }: World, object: Json) => store.delete(object);
const strip = ({ store }: World, object: Json) => store.patch(object, { metadata: { finalizers: null } });
const switchPolicy = ({ store }: World, object: Json) =>
  store.patch(object, { spec: { deletionPolicy: other(object.spec.deletionPolicy) } });
const switchReclaimPolicy = ({ store }: World, pv: Json) =>
  store.patch(pv, { spec: { persistentVolumeReclaimPolicy: other(pv.spec.persistentVolumeReclaimPolicy) } });

export function force(world: World, object: Json) {
  const deleting = remove(world, object);
  if (deleting.metadata.finalizers?.length) strip(world, deleting);
}

function writeVolume(world: World, first: number, second: number) {
  if (world.setup.discovery) return;
  const name = pick(NAMES, first);
  const deletionPolicy = pick(['Delete', 'Delete', 'Retain'], second);
  createVolume(world, name, { nodeName: pick(world.machines, first).name, deletionPolicy });
  if (second % 4 > 0) createClaim(world, name, name);
}

function attach(world: World, first: number, second: number) {
  const { name: nodeName, disks } = pick(world.machines, first);
  const stored = pick(
    disks.flatMap(({ volumes }) => [...volumes.values()]),
    second,
  );
  if (stored && stored.owner.kind !== 'LocalSnapshot')
    createVolume(world, pick(NAMES, first), { nodeName, volumeID: `${stored.poolIdentity}:${stored.key}` });
}

const keepForGood = ({ store }: World, record: Json) =>
  store.patch(record, { spec: { deletionPolicy: 'Retain', purgeAfter: null } });

/** By hand, without looking whether the purge has begun. */
function undelete(world: World, record: Json, choice: number) {
  if (record.spec.formerOwner.namespace) return;
  const { nodeName, volumeID, formerOwner, volumeTemplate } = keepForGood(world, record).spec;
  const { disk, storageClassName = '' } = volumeTemplate ?? {};
  const name = disk ? formerOwner.name : pick(NAMES, choice);
  createVolume(world, name, { nodeName, volumeID, disk, storageClassName, deletionPolicy: 'Retain' });
  if (!storageClassName) createClaim(world, pick(NAMES, choice), name);
}

const convert = ({ store }: World, volume: Json) =>
  store.patch(volume, { spec: { publish: volume.spec.publish === 'CSI' ? 'Local' : 'CSI' } });

function jumpClock(world: World, first: number) {
  world.referee.disturbed();
  world.jumpedMs += pick([DELAY_MS / 2, 30 * 86_400_000], first);
}

function removeNode(world: World, machine: Machine, choice: number) {
  const node = world.store.get('Node', machine.name);
  if (node) world.store.delete(node);
  if (choice % 4 !== 1) world.powerOff(machine);
}

/** The machine never boots again. Its Node is deleted, gets the taint that says that it is off, or is left as it is. */
function killMachine(world: World, machine: Machine, choice: number) {
  const node = world.store.get('Node', machine.name);
  const taints = [{ key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' }];
  machine.dead = true;
  world.powerOff(machine);
  if (node && choice % 3 === 0) world.store.delete(node);
  if (node && choice % 3 === 2) world.store.patch(node, { spec: { taints } });
}

/** One of a group's disks has gone for good, and is retired. The volume that lay on it can now only be destroyed. */
function retireLostDisk(world: World, machine: Machine, choice: number) {
  const stored = pick([...(machine.disk?.volumes.values() ?? [])], choice);
  if (stored?.state !== 'ready' || !world.pool?.spec.lvm || world.store.list('LocalMove').length > 0) return;
  // A thick volume's snapshot holds only what has changed since, and so is lost with it.
  for (const lost of [stored, ...world.allStored.filter(({ origin }) => origin === stored.key)])
    world.alter(idOf(lost), { fault: { kind: 'Gone', message: 'Part of it is on a missing disk.' } });
  const retire = [{ nodeName: machine.name, device: world.newID('disk') }];
  world.store.patch(world.pool, { spec: { lvm: { retire } } });
  world.noteChange('user', `${idOf(stored)} has lost its disk, which is retired`);
}

/** Each history draws on only some families, so that it can go deep in those. */
export const families: Record<string, Family> = {
  life: {
    claim: [3, (world, first) => createClaim(world, pick(NAMES, first))],
    writeVolume: [2, writeVolume],
    deleteClaim: [4, on('PersistentVolumeClaim', remove)],
    deleteVolume: [2, on('LocalVolume', remove)],
  },
  policies: {
    switchVolume: [5, on('LocalVolume', switchPolicy)],
    switchVolumeAndBack: [3, on('LocalVolume', (world, volume) => switchPolicy(world, switchPolicy(world, volume)))],
    switchPV: [7, on('PersistentVolume', switchReclaimPolicy)],
    switchRecord: [2, on('LeakedVolume', switchPolicy)],
  },
  force: {
    deletePV: [2, on('PersistentVolume', remove)],
    forcePV: [2, on('PersistentVolume', force)],
    switchAndForcePV: [2, on('PersistentVolume', (world, pv) => force(world, switchReclaimPolicy(world, pv)))],
    switchAndForceVolume: [1, on('LocalVolume', (world, volume) => force(world, switchPolicy(world, volume)))],
    forceVolume: [2, on('LocalVolume', force)],
    stripPV: [1, on('PersistentVolume', strip)],
    stripVolume: [1, on('LocalVolume', strip)],
    dropRecord: [1, on('LeakedVolume', remove)],
  },
  reuse: {
    attach: [2, attach],
    claimByName: [2, on('LocalVolume', (world, { metadata }, n) => createClaim(world, pick(NAMES, n), metadata.name))],
    rebind: [
      1,
      on(
        'LocalVolume',
        ({ store }, volume, choice) =>
          isClaimPinned(volume) ||
          store.patch(volume, { spec: { claimRef: { namespace: 'db', name: pick(NAMES, choice), uid: null } } }),
      ),
    ],
    purge: [2, on('LeakedVolume', ({ store }, record) => store.patch(record, { spec: { deletionPolicy: 'Delete' } }))],
  },
  settings: {
    replaceClass: [2, (world, first) => world.setClass(pick(['Retain', 'Delete', 'Missing', 'Retain'], first))],
    switchHold: [
      2,
      on('LocalPool', ({ store }, pool) => store.patch(pool, { spec: { holdDeletion: !pool.spec.holdDeletion } })),
    ],
  },
  undeletes: {
    undelete: [3, on('LeakedVolume', undelete)],
    undeleteAll: [2, undeleteAll],
    keepForGood: [2, on('LeakedVolume', keepForGood)],
    switchDelay: [
      1,
      on('LocalPool', ({ store }, pool) =>
        store.patch(pool, { spec: { deletionDelay: pool.spec.deletionDelay ? null : DELAY } }),
      ),
    ],
    jumpClock: [2, jumpClock],
  },
  machines: {
    removeNode: [4, onMachine(removeNode)],
    powerOff: [1, onMachine((world, machine) => world.powerOff(machine))],
    boot: [2, onMachine((world, machine) => world.boot(machine))],
    swapDisk: [3, onMachine((world, machine, n) => world.plug(machine, pick([...machine.disks, undefined], n)))],
    waitOutGrace: [3, (world) => world.wait(GRACE_MS + 2000)],
  },
  deaths: {
    killMachine: [3, onMachine(killMachine)],
    abandon: [4, abandon],
    waitOutDelay: [3, (world) => world.wait(DELAY_MS + 2000)],
  },
  outages: {
    stopControllers: [4, (world) => world.controllers.forEach((controller) => controller.crash())],
    crash: [1, onProcess((process) => process.crash())],
    restartController: [1, (world, first) => world.startController(first % world.controllers.length)],
  },
  delays: {
    lag: [4, onProcess((process, choice) => process.lag(pick(LAGGING_KINDS, choice)))],
    freeze: [1, onProcess((process) => process.freeze())],
    disconnect: [1, onProcess((process) => process.disconnect())],
    freezeKubernetes: [1, ({ kubernetes }) => (kubernetes.heldTasks ??= [])],
  },
  mishaps: Object.fromEntries(
    MISHAPS.flatMap((mishap): [string, Family[string]][] => [
      [`${mishap}: a write`, [1, onProcess((process, n) => process.trap(mishap, (call) => isWrite(call) && n-- <= 0))]],
      [`${mishap}: a call`, [0.5, onProcess((process, n) => process.trap(mishap, () => n-- <= 0))]],
    ]),
  ),
  uninstalls: {
    deleteCrd: [2, (world, first) => world.deleteCrd(pick([leakedVolumes, localVolumes], first))],
    forcePool: [2, on('LocalPool', force)],
  },
  moves: moveFamily,
  localRestores: restoreFamily,
  schedules: scheduleFamily,
  backups: backupFamily,
  backupSchedules: backupScheduleFamily,
  conversions: { convert: [10, on('LocalVolume', convert)] },
  retirements: { retireLostDisk: [6, onMachine(retireLostDisk)] },
  restores: {
    backUp: [2, (world) => world.store.terminating.size === 0 && (world.backup = world.store.backUp())],
    rewind: [2, (world) => world.backup && world.rewind(world.backup)],
  },
};

/** How much the operator gets to do between two actions. */
export const pauses: Family = {
  stopBeforeWrite: [5, (world, first) => world.advance(first, 'before')],
  stopAfterWrite: [3, (world, first) => world.advance(first + 1, 'after')],
  waitForWrite: [1, (world, first) => world.advance(first, 'before', GRACE_MS)],
  wait: [1, (world, first) => world.wait(pick([1000, 1000, 5000, 20_000], first))],
  heal: [1, (world) => world.heal()],
  rest: [2, (world) => world.rest()],
};

/** Two volumes on one node, each with its claim, as a database has for its data and its log. */
function writePair(world: World, _: number, second: number) {
  for (const [index, name] of NAMES.entries()) {
    createVolume(world, name, { deletionPolicy: index === second ? 'Retain' : 'Delete' });
    createClaim(world, name, name);
  }
}

export const actions: Family = Object.assign(
  {},
  ...Object.values(families),
  pauses,
  moveSteps,
  restoreSteps,
  backupSteps,
  {
    writePair: [0, writePair],
  },
);

// What users, pods and the network can do to a move, and the stages that an opening can lead one to.
import type { Json } from '../lab/api.ts';
import type { Family } from './actions.ts';
import { isWrite, MISHAPS, type Process } from './process.ts';
import { claimsOfUsers, isTemporary } from './referee/facts.ts';
import { SWITCH_TIMEOUT_MS } from './roles.ts';
import type { World } from './world.ts';
import { localMoves } from '../../src/api/local-move.ts';
import { localReplicas } from '../../src/api/local-replica.ts';

const pick = <T>(options: readonly T[], index: number): T | undefined => options[index % options.length];
const volumesOf = ({ store }: World) => store.list('LocalVolume');
const replicasOf = ({ store }: World) => store.list('LocalReplica');

export function createMove({ store }: World, name: string, volumeNames: string[], fields: object = {}) {
  const spec = { volumeNames, cutover: 'Evict', switchTimeout: `${SWITCH_TIMEOUT_MS / 1000}s`, ...fields };
  if (store.get('LocalMove', name) || store.terminating.has('LocalMove')) return;
  store.create('LocalMove', { metadata: { name }, spec });
}

/** Mostly it takes all the volumes of a node, so that their pod can follow. */
function move(world: World, first: number, second: number) {
  const chosen = pick(volumesOf(world), first);
  if (!chosen) return;
  const home = chosen.spec.nodeName;
  const volumes =
    second === 11
      ? [chosen]
      : volumesOf(world).filter((volume) => volume.spec.nodeName === home && !isTemporary(volume));
  const names = volumes.map(({ metadata }) => metadata.name);
  createMove(world, world.store.get('LocalMove', 'one') ? 'two' : 'one', names, {
    nodeName: second % 2 === 0 ? world.machines.find(({ name }) => name !== home)?.name : undefined,
    cutover: second === 9 || second === 10 ? 'WhenUnused' : 'Evict',
  });
}

/** The pod writes to what it has open. So may anything that can open storage to which a user's PV has once led. */
export function write(world: World) {
  const { machines, workload, referee } = world;
  const reachable = machines.flatMap((machine) => world.reachableOn(machine));
  const isOfUser = (id: string) => referee.wasPublished(id) && !referee.backups.isScratch(world.stored(id));
  for (const id of new Set([...workload.mounts, ...reachable.filter(isOfUser)])) referee.data.write(id);
}

function openByHand(world: World, first: number) {
  const reachable = world.machines.flatMap((machine) => world.reachableOn(machine));
  const id = pick(
    reachable.filter((each) => world.referee.wasPublished(each)),
    first,
  );
  if (id) world.workload.openedByHand.add(id);
}

export const onOneOf =
  (list: (world: World) => Json[], act: (world: World, object: Json, choice: number) => unknown) =>
  (world: World, first: number, second: number) => {
    const object = pick(list(world), first);
    return object && act(world, object, second);
  };
const movesOf = ({ store }: World) => store.list('LocalMove');
const remove = ({ store }: World, object: Json) => store.delete(object);

export function forceAway({ store }: World, object: Json) {
  const deleting = store.delete(object);
  if (deleting.metadata.finalizers?.length) store.patch(deleting, { metadata: { finalizers: null } });
}

/** The other families mostly pick a controller, but half of a move is the agents' work. */
const onAgent = (act: (agent: Process, choice: number) => unknown) =>
  onOneOf(
    ({ machines }) => machines.flatMap(({ agent }) => agent ?? []),
    (world, agent, choice) => [world.referee.disturbed(), act(agent, choice)],
  );

function lagOnMoves(world: World, first: number, second: number) {
  world.referee.disturbed();
  pick(world.controllers, first)!.lag(pick(['LocalMove', 'LocalReplica'], second));
}

export const moveFamily: Family = {
  move: [3, move],
  deleteMove: [6, onOneOf(movesOf, remove)],
  forceMove: [1, onOneOf(movesOf, forceAway)],
  deleteMoveCrd: [0.3, (world) => world.store.terminating.has('LocalMove') || world.deleteCrd(localMoves)],
  deleteReplica: [2, onOneOf(replicasOf, remove)],
  forceReplica: [1, onOneOf(replicasOf, forceAway)],
  stripReplica: [
    0.3,
    onOneOf(replicasOf, ({ store }, replica) => store.patch(replica, { metadata: { finalizers: null } })),
  ],
  retainReplica: [
    0.5,
    onOneOf(replicasOf, ({ store }, replica) => store.patch(replica, { spec: { deletionPolicy: 'Retain' } })),
  ],
  deleteReplicaCrd: [0.3, (world) => world.store.terminating.has('LocalReplica') || world.deleteCrd(localReplicas)],
  write: [6, write],
  openByHand: [1, openByHand],
  startPod: [1, ({ workload, store }) => workload.scale(claimsOfUsers(store).map(nameOf))],
  stopPod: [1, ({ workload }) => workload.scale([])],
  restartPod: [1, ({ workload, store }) => workload.pod && store.delete(workload.pod)],
  switchBudget: [1, ({ workload }) => (workload.protected = !workload.protected)],
  switchLink: [2, (world) => (world.linkBroken = !world.linkBroken)],
  waitOutSwitch: [2, (world) => world.wait(SWITCH_TIMEOUT_MS + 2000)],
  crashAgent: [2, onAgent((agent) => agent.crash())],
  freezeAgent: [2, onAgent((agent) => agent.freeze())],
  lagAgent: [2, onAgent((agent, n) => agent.lag(pick(['LocalVolume', 'LocalReplica'], n)))],
  trapAgent: [3, onAgent((agent, n) => agent.trap(pick(MISHAPS, n)!, (call) => isWrite(call) && (n -= 6) < 0))],
  lagOnMoves: [2, lagOnMoves],
};

const nameOf = ({ metadata }: Json): string => metadata.name;
const someVolume = (matches: (volume: Json) => unknown) => (world: World) => volumesOf(world).some(matches);
const someReplica = (step: string) => (world: World) =>
  replicasOf(world).some(({ status }) => status.copy?.step === step);
const someMove = (matches: (status: Json) => unknown) => (world: World) =>
  movesOf(world).some(({ status }) => matches(status));

/** The stages of a move in their order, each with the sign that one has just got there. */
export const STAGES = {
  planned: someMove(({ volumes }) => volumes),
  filling: someReplica('Filling'),
  stopping: someMove(({ phase }) => phase === 'Switching'),
  withdrawn: someVolume(({ status }) => status.move?.savedMetadata),
  fencing: someVolume(({ status }) => status.move?.stage === 'Fencing'),
  fenced: someVolume(({ status }) => status.fence),
  verified: someReplica('Verified'),
  committed: someMove(({ committed }) => committed),
  switched: someVolume(({ spec, status }) => spec.volumeID === status.move?.to?.volumeID),
  'taken up': someVolume(({ status }) => status.volumeID === status.move?.to?.volumeID),
  finished: someMove(({ completionTime }) => completionTime),
} satisfies Record<string, (world: World) => boolean>;

/** Only openings use these, so their weights do not matter. */
export const moveSteps: Family = Object.fromEntries(
  Object.entries(STAGES).map(([stage, isReached]): [string, Family[string]] => [
    `until ${stage}`,
    [0, (world) => world.runUntil(() => isReached(world))],
  ]),
);

// Makes up a history from a seed, and plays it.
import { actions, families, pauses } from './actions.ts';
import { backupOpenings, openings, type Opening } from './openings.ts';
import { Random } from './random.ts';
import { RETENTION_MS } from './roles.ts';
import { describeChange } from './trace.ts';
import { World, type Setup } from './world.ts';

export type Step = [action: string, first: number, second: number];

export interface History {
  setup: Setup;
  steps: Step[];
}

const HOUR_MS = 3_600_000;
const CLOCKS = ['api', 'controller-1', 'controller-2', 'agent-a', 'agent-b', 'agent-c'];
/** Longer than any one thing that the operator waits for: a scan, a heartbeat, the grace or the retention. */
const QUIET_MS = RETENTION_MS + 5000;
/** For how long a backup waits for snapshots that do not come. */
const SNAPSHOT_PATIENCE_MS = 10 * 60_000;
/** How likely a history is to draw on a family of actions, where that differs from the others. */
const FAMILY_CHANCES = {
  life: 1,
  policies: 0.6,
  force: 0.4,
  machines: 0.15,
  undeletes: 0.1,
  moves: 0,
  schedules: 0,
  backupSchedules: 0,
  localRestores: 0.03,
  deaths: 0.1,
  conversions: 0.15,
  restores: 0.1,
  uninstalls: 0.1,
};
/** No event tells an agent of a changed disk, or of a change that it finished after the owner or the pool had gone. */
const SEEN_ONLY_BY_SCAN = [
  'swapDisk',
  'rewind',
  'forceVolume',
  'switchAndForceVolume',
  'stripVolume',
  'deleteCrd',
  'forceReplica',
  'stripReplica',
  'deleteReplicaCrd',
  'forcePool',
];

const weightsOf = (family: (typeof families)[string]) =>
  Object.entries(family).map(([name, [weight]]): [string, number] => [name, weight]);

/** Each kind of history has its own openings. So a seed keeps its history when another kind is added. */
const OPENINGS = { general: openings, backups: backupOpenings };
const NEED_JOBS = ['backups', 'backupSchedules'];
export type Kind = keyof typeof OPENINGS;

export function makeUp(seed: number, kind: Kind = 'general'): History {
  const random = new Random(seed);
  const options = OPENINGS[kind];
  const opening = options[random.weighted(Object.entries(options).map(([name, { weight }]) => [name, weight]))]!;
  const offered = Object.keys(families).filter((name) => kind === 'backups' || !NEED_JOBS.includes(name));
  const chosen = offered.filter(
    (name) => random.chance(FAMILY_CHANCES[name] ?? 0.3) || opening.families?.includes(name),
  );
  const weights = chosen.flatMap((name) => weightsOf(families[name]!));

  // Mostly the first object of a kind is picked, so that edits pile up on one volume.
  const action = (): Step => [random.weighted(weights), random.below(random.oneOf([1, 2, 12])), random.below(12)];
  const pause = (): Step => [random.weighted(weightsOf(pauses)), random.below(8), 0];
  const complete = ([name, first, second]: Opening['steps'][number]): Step => [
    name,
    first ?? random.below(10),
    second ?? random.below(12),
  ];
  const steps = opening.steps.map(complete);
  const pace = random.oneOf([0.1, 0.5, 1]);
  for (let left = 1 + random.below(8); left > 0; left--) {
    steps.push(action());
    if (random.chance(pace)) steps.push(pace === 1 && random.chance(0.5) ? ['rest', 0, 0] : pause());
  }
  if (opening.closing && random.chance(0.7)) steps.push(...opening.closing.map(complete));
  // A policy that has gone wrong shows only when the volume is let go.
  if (random.chance(0.7)) steps.push(['deleteClaim', 0, 0], ['deleteClaim', 1, 0]);
  if (random.chance(0.2)) steps.push(['rest', 0, 0], ['deleteVolume', 0, 0]);
  return { setup: { ...makeUpSetup(random, steps), ...opening.setup, seed }, steps };
}

function makeUpSetup(random: Random, steps: Step[]): Omit<Setup, 'seed'> {
  const skewed = random.chance(0.5);
  return {
    controllers: random.chance(0.2) ? 2 : 1,
    nodes: random.chance(0.05) ? 2 : 1,
    discovery: random.chance(0.2),
    ephemeral: random.chance(0.05),
    delay: random.chance(0.15),
    thin: false,
    jobs: false,
    disks: 1,
    csi: steps.some(([name]) => name === 'convert'),
    classPolicy: random.weighted(Object.entries({ Delete: 12, Retain: 7, Missing: 1 })),
    // A scan wakes everything on its node, and so would hide a missed wake-up.
    scanIntervalMs: steps.some(([name]) => SEEN_ONLY_BY_SCAN.includes(name)) ? 45_000 : 24 * HOUR_MS,
    skewsMs: Object.fromEntries(CLOCKS.map((name) => [name, skewed ? random.oneOf([-HOUR_MS, 0, HOUR_MS]) : 0])),
    protectNodes: random.chance(0.25),
  };
}

/** Plays the history and lets it come to rest. Then it brings back each link or disk that is away, for the same checks. */
export async function play({ setup, steps }: History, options = {}): Promise<World> {
  const world = new World(setup, options);
  try {
    for (const [name, first, second] of steps) {
      world.trace?.note('history', `${name} ${first} ${second}`);
      await actions[name]![1](world, first, second);
    }
    await checkAtRest(world);
    if (world.linkBroken) {
      world.linkBroken = false;
      await checkAtRest(world);
    }
    for (const machine of world.machines.filter(({ dead }) => !dead)) {
      const isWorking = (disk) => machine.agent && machine.disk === disk && world.store.get('Node', machine.name);
      for (const disk of machine.disks.filter((each) => each.volumes.size > 0 && !isWorking(each))) {
        world.plug(machine, disk);
        world.boot(machine);
        await checkAtRest(world);
      }
    }
  } catch (error) {
    world.referee.report((error as Error).stack!);
  }
  return world;
}

async function checkAtRest(world: World) {
  await world.rest(QUIET_MS);
  while (world.store.list('LocalBackup').some(({ status }) => status.phase === 'Preparing')) {
    const { lastChange } = world;
    await world.wait(SNAPSHOT_PATIENCE_MS);
    await world.rest(QUIET_MS);
    if (world.lastChange === lastChange) break;
  }
  world.referee.checkAtRest();
  // If one more pass over any key finds work, then something should have woken that key and did not.
  const before = world.lastChange;
  world.trace?.note('history', 'every key is added to its queue again');
  for (const process of world.processes) process.soon(() => process.resync());
  await world.wait(1000);
  const { change } = world.lastChange;
  if (world.lastChange !== before)
    world.referee.report(`a wake-up was missed: ${typeof change === 'string' ? change : describeChange(change)}`);
}

// Starts the real controller or agent in a simulated process.
import { Agent } from '../../src/agent/agent.ts';
import { sendHeartbeats } from '../../src/agent/node/heartbeat.ts';
import { CopyJobs } from '../../src/agent/replica/jobs.ts';
import { createView } from '../../src/agent/view.ts';
import { DEFAULT_TOPOLOGY_KEY } from '../../src/api/names.ts';
import { KeyedLock } from '../../src/concurrency/keyed-lock.ts';
import { RightOfWay } from '../../src/concurrency/right-of-way.ts';
import { runController } from '../../src/controller/index.ts';
import { Cache } from '../../src/kube/cache.ts';
import { EventRecorder } from '../../src/kube/events.ts';
import { WorkQueue } from '../../src/kube/queue.ts';
import { StorageError } from '../../src/storage/error.ts';
import type { Json } from '../lab/api.ts';
import { createClient } from './client.ts';
import type { Process } from './process.ts';
import { startTransfers } from './transfers.ts';
import type { World } from './world.ts';

/** Short, because each ten simulated seconds cost every agent a heartbeat. */
export const GRACE_MS = 60_000;
export const RETENTION_MS = 90_000;
export const DELAY_MS = 40_000;
export const SWITCH_TIMEOUT_MS = 20_000;
const NAMESPACE = 'system';
const JOBS = { image: 'operator', pullPolicy: 'Never', resources: {}, patienceMs: 30_000, perNode: 2 };

/** A simulated process ends by being dropped, as a killed one does, so nobody ever sends this signal. */
const neverAborted = () => new AbortController().signal;

/**
 * Stands in for src/runtime/role.ts, with the real caches and queues. That class also samples the real process for its
 * metrics and compares the CRDs' schemas, which would cost more than all the rest of a history.
 */
function createRole(world: World, process: Process): Json {
  const client: Json = createClient(process, world);
  const note = (message: string, fields?: object) => world.trace?.note(process.name, message, fields);
  const blame = (message: string) => world.referee.report(`${process.name} has a bug: ${message}`);
  const log = { debug() {}, info: note, warn: note, error: blame };
  const caches: Cache<Json>[] = [];
  const queues = new Map<WorkQueue, Set<string>>();
  process.resync = () => queues.forEach((keys, queue) => keys.forEach((key) => queue.add(key)));

  return {
    client,
    log,
    registry: { registerMetric() {} },
    cache(resource, options) {
      caches.push(new Cache(client, resource, { log, watchTimeoutMs: 60_000, ...options }));
      return caches.at(-1);
    },
    queue(name, concurrency, work, throttle) {
      const keys = new Set<string>();
      async function reconcile(key: string) {
        const pass = { began: world.referee.moment };
        keys.add(key);
        process.passes.add(pass);
        try {
          return await work(key);
        } catch (error) {
          if (error instanceof TypeError || error instanceof RangeError) blame(error.stack!);
          throw error;
        } finally {
          process.passes.delete(pass);
        }
      }
      const queue = new WorkQueue({ name, concurrency, throttle, reconcile, log });
      queues.set(queue, keys);
      return queue;
    },
    async load(signal) {
      for (const cache of caches) void cache.run(signal);
      await Promise.all(caches.map((cache) => cache.loaded));
      return true;
    },
    resume: () => queues.forEach((_, queue) => queue.resume()),
  };
}

/** With no election, two controllers both believe that they lead, as a deposed leader does for a while. */
export function startController(world: World, process: Process) {
  const settings = {
    namespace: NAMESPACE,
    nodeGraceMs: GRACE_MS,
    leakRetentionMs: RETENTION_MS,
    maxMissingNodes: { count: 1 },
    topologyKey: DEFAULT_TOPOLOGY_KEY,
    publishCapacity: false,
    protectNodes: world.setup.protectNodes,
    jobs: world.setup.jobs ? JOBS : undefined,
    leaderElect: false,
    leaseDurationMs: 15_000,
  };
  process.soon(() => void runController(createRole(world, process), settings, neverAborted()));
}

/** As runAgent does, but on a host that has no commands. */
export function startAgent(world: World, process: Process, nodeName: string) {
  const { scanIntervalMs } = world.setup;
  async function run() {
    const role = createRole(world, process);
    const { client, log } = role;
    const signal = neverAborted();
    const context: Json = {
      settings: { nodeName, namespace: NAMESPACE, scanIntervalMs, maxVolumes: 100, metadataOnly: false },
      client,
      log,
      events: new EventRecorder(client, { component: 'localvolume-agent' }, log),
      view: createView(role, nodeName),
      host: { run: () => Promise.reject(noCommands) },
      pools: new Map(),
      storageLock: new KeyedLock(),
      rightOfWay: new RightOfWay(),
      copies: new CopyJobs(),
    };
    context.transfers = startTransfers(world, process, context);
    context.csi = world.setup.csi ? { limitPods() {} } : undefined;
    new Agent(role, context);
    void sendHeartbeats(context, signal);
    await role.load(signal);
    role.resume();
  }
  process.soon(() => void run());
}

const noCommands = new StorageError('CommandFailed', 'the simulated host has no commands');

import { Counter } from '@prometheus-io/client';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { CONTROLLER_LEASE, PROVISIONER } from '../api/names.ts';
import { KeyedLock } from '../concurrency/keyed-lock.ts';
import { Election } from '../kube/election.ts';
import { EventRecorder } from '../kube/events.ts';
import { DELETION_THROTTLE, type Role } from '../runtime/role.ts';
import type { Context, Settings } from './context.ts';
import { reconcileAttributes } from './csi/attributes.ts';
import { reconcileContent } from './csi/content.ts';
import { reconcileDriver } from './csi/driver.ts';
import { Brake } from './deletion/brake.ts';
import { CRD_POLL, pollCrd } from './deletion/crd.ts';
import { reconcileLeak } from './deletion/leak.ts';
import { reconcileDeletion } from './deletion/reconcile.ts';
import { Stopwatch } from './deletion/stopwatch.ts';
import { reconcileTombstone, Tombstones } from './deletion/tombstones.ts';
import { createLiveReads } from './live-reads.ts';
import { registerMetrics } from './metrics.ts';
import { reconcileEvacuation } from './move/evacuation.ts';
import { noteLastUse } from './move/last-use.ts';
import { PodPolls } from './move/pod-polls.ts';
import { reconcileMove } from './move/reconcile.ts';
import { Heartbeats } from './node/heartbeats.ts';
import { Outages } from './node/outages.ts';
import { NodeProtection } from './node/protection.ts';
import { reconcileNode } from './node/reconcile.ts';
import { reconcileCapacity } from './pool/capacity.ts';
import { reconcilePool } from './pool/reconcile.ts';
import { Placement } from './provisioner/placement.ts';
import { reconcileClaim } from './provisioner/reconcile.ts';
import { UncreatedPVs } from './publish/uncreated.ts';
import { reconcileSnapshot } from './snapshot/reconcile.ts';
import { Triggers, type Queues } from './triggers.ts';
import { createView } from './view.ts';
import { reconcileVolume } from './volume/reconcile.ts';

export interface ControllerSettings extends Settings {
  leaderElect: boolean;
  leaseDurationMs: number;
}

/** Runs until the signal. A standby keeps its caches and collects work, so that it can take over at once. */
export async function runController(role: Role, settings: ControllerSettings, signal: AbortSignal): Promise<void> {
  const context = createContext(role, settings);
  const triggers = new Triggers(context, createQueues(role, context));
  let leading = false;
  const protection = settings.protectNodes ? new NodeProtection(role, context) : undefined;
  registerMetrics(context, role.registry, () => leading, protection);
  const onChange = (now: boolean) => {
    leading = context.tombstones.isLeading = now;
    if (leading) context.stopwatch.reset();
    if (!leading || signal.aborted) return void role.pause();
    role.resume();
    triggers.hurryUnboundClaims();
  };
  if (!(await role.load(signal))) return;

  const resign = new AbortController();
  const election = new Election(role.client, {
    lease: { namespace: settings.namespace, name: CONTROLLER_LEASE },
    identity: `${hostname()}_${randomUUID()}`,
    leaseDurationMs: settings.leaseDurationMs,
    log: role.log,
    onChange,
  });
  const campaign = settings.leaderElect ? election.run(resign.signal) : Promise.resolve(onChange(true));
  await once(signal, 'abort');
  // The Lease is handed over only when the work in progress has ended.
  await role.pause();
  resign.abort();
  await Promise.all([campaign, context.events.flush()]);
}

function createContext(role: Role, settings: Settings): Context {
  const { client, log, registry } = role;
  const view = createView(role, settings.namespace);
  const now = () => client.now();
  const heartbeats = new Heartbeats(view.agentLeases, now);
  return {
    settings,
    client,
    log,
    view,
    events: new EventRecorder(client, { component: 'localvolume-controller' }, log),
    live: createLiveReads(client, view),
    heartbeats,
    outages: new Outages(view, heartbeats, now),
    brake: new Brake(view, heartbeats, settings.maxMissingNodes),
    tombstones: new Tombstones(view),
    stopwatch: new Stopwatch(client, view, settings.namespace),
    uncreatedPVs: new UncreatedPVs(view),
    podPolls: new PodPolls(client),
    sweeps: new Counter({
      name: 'localvolume_finalizers_released_total',
      help: 'Finalizers that the sweeper released because no agent could finish the deletion.',
      registers: [registry],
    }),
    endedMoves: new Counter({
      name: 'localvolume_moves_ended_total',
      help: 'LocalMoves that have succeeded or failed.',
      labelNames: ['phase', 'reason'],
      registers: [registry],
    }),
  };
}

function createQueues(role: Role, context: Context): Queues {
  const placement = new Placement(context);
  // An object passes from one queue to another when it is deleted, and must not be worked on by both at once.
  const lock = new KeyedLock();
  const queues: Queues = {
    driver: role.queue('driver', 1, () => reconcileDriver(context)),
    contents: role.queue('contents', 4, (name) => reconcileContent(context, name)),
    attributes: role.queue('attributes', 4, (key) => reconcileAttributes(context, key)),
    crds: role.queue('crds', 1, (kind) => pollCrd(context, kind, queues), CRD_POLL),
    volumes: role.queue('volumes', 16, (key) => lock.run(key, () => reconcileVolume(context, key))),
    snapshots: role.queue('snapshots', 4, (key) => lock.run(key, () => reconcileSnapshot(context, key))),
    deletions: role.queue(
      'deletions',
      32,
      (key) => lock.run(key, () => reconcileDeletion(context, key)),
      DELETION_THROTTLE,
    ),
    leaks: role.queue('leaks', 32, (key) => reconcileLeak(context, key), DELETION_THROTTLE),
    tombstones: role.queue('tombstones', 4, (volumeID) => reconcileTombstone(context, volumeID)),
    stopwatch: role.queue('stopwatch', 1, () => context.stopwatch.save()),
    claims: role.queue('claims', 16, (key) => reconcileClaim(context, placement, key)),
    // New moves are planned one at a time, so that each sees the room that the others have taken.
    moves: role.queue('moves', 8, (name) =>
      context.view.moves.get(name)?.status?.volumes
        ? reconcileMove(context, name)
        : lock.run('', () => reconcileMove(context, name)),
    ),
    evacuations: role.queue('evacuations', 2, (name) => reconcileEvacuation(context, name)),
    pools: role.queue('pools', 2, (key) => reconcilePool(context, key)),
    nodes: role.queue('nodes', 4, (key) => reconcileNode(context, key)),
    // Making one volume changes its node's room three times in quick succession, and one write is enough for them all.
    capacity: role.queue('capacity', 4, (key) => reconcileCapacity(context, key), { intervalMs: 250, burst: 0 }),
  };
  noteLastUse(role, context);
  queues.driver.add(PROVISIONER);
  return queues;
}

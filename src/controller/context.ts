import type { Client } from '../kube/client.ts';
import { EventRecorder } from '../kube/events.ts';
import type { Log } from '../kube/types.ts';
import type { Role } from '../runtime/role.ts';
import { Brake } from './deletion/brake.ts';
import type { NodeLimit } from './deletion/judge-eviction.ts';
import type { JobSettings } from './job/view.ts';
import { createLiveReads, type LiveReads } from './live-reads.ts';
import { Heartbeats } from './node/heartbeats.ts';
import { Outages } from './node/outages.ts';
import { UncreatedPVs } from './publish/uncreated.ts';
import { Stopwatch } from './record/stopwatch.ts';
import { Tombstones } from './record/tombstones.ts';
import { createView, type View } from './view.ts';

export interface Settings {
  namespace: string;
  nodeGraceMs: number;
  leakRetentionMs: number;
  maxMissingNodes: NodeLimit;
  topologyKey: string;
  publishCapacity: boolean;
  protectNodes: boolean;
  /** Undefined if the controller may create no Jobs, and so makes no backups. */
  jobs?: JobSettings;
}

/** What every reconciler is given. A feature extends it with what only that feature needs. */
export interface Context {
  settings: Settings;
  client: Client;
  log: Log;
  events: EventRecorder;
  view: View;
  live: LiveReads;
  heartbeats: Heartbeats;
  outages: Outages;
  brake: Brake;
  tombstones: Tombstones;
  stopwatch: Stopwatch;
  uncreatedPVs: UncreatedPVs;
}

export function createContext(role: Role, settings: Settings, isLeading: () => boolean): Context {
  const { client, log } = role;
  const view = createView(role, settings.namespace, settings.jobs);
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
    tombstones: new Tombstones(view, isLeading),
    stopwatch: new Stopwatch(client, view, settings.namespace),
    uncreatedPVs: new UncreatedPVs(view),
  };
}

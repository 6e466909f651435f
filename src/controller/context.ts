import type { Counter } from '@prometheus-io/client';
import type { Client } from '../kube/client.ts';
import type { EventRecorder } from '../kube/events.ts';
import type { Log } from '../kube/types.ts';
import type { Brake } from './deletion/brake.ts';
import type { NodeLimit } from './deletion/judge-eviction.ts';
import type { Stopwatch } from './deletion/stopwatch.ts';
import type { Tombstones } from './deletion/tombstones.ts';
import type { LiveReads } from './live-reads.ts';
import type { PodPolls } from './move/pod-polls.ts';
import type { Heartbeats } from './node/heartbeats.ts';
import type { Outages } from './node/outages.ts';
import type { UncreatedPVs } from './publish/uncreated.ts';
import type { View } from './view.ts';

export interface Settings {
  namespace: string;
  nodeGraceMs: number;
  leakRetentionMs: number;
  maxMissingNodes: NodeLimit;
  topologyKey: string;
  publishCapacity: boolean;
  protectNodes: boolean;
}

/** What every reconciler is given. */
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
  podPolls: PodPolls;
  sweeps: Counter;
  endedMoves: Counter<'phase' | 'reason'>;
}

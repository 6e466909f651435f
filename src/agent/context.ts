import type { IOLimits } from '../api/publishing.ts';
import type { KeyedLock } from '../concurrency/keyed-lock.ts';
import type { RightOfWay } from '../concurrency/right-of-way.ts';
import type { CsiAddresses } from '../csi/plugin.ts';
import type { Client } from '../kube/client.ts';
import type { EventRecorder } from '../kube/events.ts';
import type { Log } from '../kube/types.ts';
import type { Host } from '../storage/host/host.ts';
import type { StoredVolume } from '../storage/inventory.ts';
import type { Pool } from './pool/pool.ts';
import type { CopyJobs } from './replica/jobs.ts';
import type { MoveAddresses, Transfers } from './replica/transfers.ts';
import type { View } from './view.ts';

export interface Settings {
  nodeName: string;
  namespace: string;
  scanIntervalMs: number;
  commandTimeoutMs: number;
  maxVolumes: number;
  nsenter: boolean;
  metadataOnly: boolean;
  moves?: MoveAddresses;
  csi?: CsiAddresses;
}

/** What every reconciler is given. */
export interface Context {
  settings: Settings;
  client: Client;
  log: Log;
  events: EventRecorder;
  view: View;
  host: Host;
  pools: Map<string, Pool>;
  /** This is keyed by volume ID, so that attaching storage and purging it never overlap. */
  storageLock: KeyedLock;
  /** The making of a volume is urgent, and scheduled snapshots give way to it. */
  rightOfWay: RightOfWay;
  copies: CopyJobs;
  /** Set if the agent takes part in moves. */
  transfers?: Transfers;
  /** Set if the agent serves CSI. */
  csi?: { limitPods(stored: StoredVolume, limits: IOLimits): Promise<void> };
}

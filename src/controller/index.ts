import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { CONTROLLER_LEASE } from '../api/names.ts';
import { Election } from '../kube/election.ts';
import type { Role } from '../runtime/role.ts';
import { setUpBackups } from './backup/setup.ts';
import type { Settings } from './context.ts';
import { setUpCsi } from './csi/setup.ts';
import { setUpDeletions } from './deletion/setup.ts';
import { setUpJobs } from './job/setup.ts';
import { Manager } from './manager.ts';
import { setUpMoves } from './move/setup.ts';
import { setUpNodes } from './node/setup.ts';
import { setUpPools } from './pool/setup.ts';
import { setUpProvisioner } from './provisioner/setup.ts';
import { setUpRecords } from './record/setup.ts';
import { setUpReplicas } from './replica/setup.ts';
import { setUpRestores } from './restore/setup.ts';
import { setUpSchedules } from './schedule/setup.ts';
import { setUpSnapshots } from './snapshot/setup.ts';
import { setUpVolumes } from './volume/setup.ts';

/** Each feature is a folder, whose setup function registers its queues, indexes, watches and metrics. */
const FEATURES = [
  setUpCsi,
  setUpVolumes,
  setUpSnapshots,
  setUpSchedules,
  setUpReplicas,
  setUpDeletions,
  setUpRecords,
  setUpProvisioner,
  setUpMoves,
  setUpRestores,
  setUpBackups,
  setUpJobs,
  setUpPools,
  setUpNodes,
];

export interface ControllerSettings extends Settings {
  leaderElect: boolean;
  leaseDurationMs: number;
}

/** Runs until the signal. A standby keeps its caches and collects work, so that it can take over at once. */
export async function runController(role: Role, settings: ControllerSettings, signal: AbortSignal): Promise<void> {
  const manager = new Manager(role, settings);
  for (const setUp of FEATURES) setUp(manager);
  const onChange = (isLeading: boolean) => manager.setLeading(isLeading, signal);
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
  await Promise.all([campaign, manager.context.events.flush()]);
}

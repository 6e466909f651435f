import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { KeyedLock } from '../concurrency/keyed-lock.ts';
import { RightOfWay } from '../concurrency/right-of-way.ts';
import { messageOf } from '../kube/errors.ts';
import { EventRecorder } from '../kube/events.ts';
import type { Role } from '../runtime/role.ts';
import { Host, LONGEST_COMMAND_MS } from '../storage/host/host.ts';
import { activateOwnedVolumes } from '../storage/index.ts';
import { Agent } from './agent.ts';
import type { Context, Settings } from './context.ts';
import { startCsi } from './node/csi.ts';
import { sendHeartbeats } from './node/heartbeat.ts';
import { observeCommands, registerPoolMetrics } from './node/metrics.ts';
import { groupSettings } from './pool/config.ts';
import { discoveryScope } from './pool/discovery.ts';
import { CopyJobs } from './replica/jobs.ts';
import { createAuthorizer } from './replica/serve.ts';
import { startTransfers } from './replica/transfers.ts';
import { registerUsageMetrics } from './space/metrics.ts';
import { createView } from './view.ts';

/** After the signal, passes that are under way may start further commands for this long. */
const FINISH_PASSES_MS = 10_000;
const FLUSH_EVENTS_MS = 10_000;

/** Says how long the agent may take to stop. The DaemonSet's grace period must be longer. */
export function agentShutdownMs(commandTimeoutMs: number): number {
  return FINISH_PASSES_MS + Math.max(commandTimeoutMs, LONGEST_COMMAND_MS) + FLUSH_EVENTS_MS;
}

/** Runs until the signal, and then until no command is running on the host. */
export async function runAgent(role: Role, settings: Settings, signal: AbortSignal): Promise<void> {
  const { client, log, registry } = role;
  const view = createView(role, settings.nodeName);
  const onCommand = observeCommands(registry, log, settings.nodeName);
  const context: Context = {
    settings,
    client,
    log,
    events: new EventRecorder(client, { component: 'localvolume-agent', host: settings.nodeName }, log),
    view,
    host: new Host({
      ...settings,
      onCommand,
      discovery: () => discoveryScope(view),
      groupSettings: (name) => groupSettings(view, settings.nodeName, name),
    }),
    pools: new Map(),
    storageLock: new KeyedLock(),
    rightOfWay: new RightOfWay(),
    copies: new CopyJobs(),
  };
  registerPoolMetrics(context, registry);
  registerUsageMetrics(context, registry);
  // Before anything that needs the API server: pods must get their data without it.
  activateOwnedVolumes(context.host).catch((error: unknown) =>
    log.warn('cannot activate every LV', { error: messageOf(error) }),
  );
  if (settings.moves) context.transfers = await startTransfers(settings.moves, createAuthorizer(context), signal);
  if (settings.csi) signal.addEventListener('abort', await startCsi(context, registry, settings.csi));
  new Agent(role, context);
  void sendHeartbeats(context, signal);
  if (await role.load(signal)) {
    role.resume();
    await once(signal, 'abort');
    await Promise.race([role.pause().then(() => context.copies.stopAll()), sleep(FINISH_PASSES_MS)]);
  }
  await context.host.stop();
  await Promise.race([context.events.flush(), sleep(FLUSH_EVENTS_MS)]);
}

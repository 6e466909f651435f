import { once } from 'node:events';
import { messageOf } from '../kube/errors.ts';
import { EventRecorder } from '../kube/events.ts';
import { KeyedLock } from '../concurrency/keyed-lock.ts';
import type { Role } from '../runtime/role.ts';
import { Host } from '../storage/host.ts';
import { activateOwnedVolumes } from '../storage/lvm/index.ts';
import { Agent } from './agent.ts';
import type { Context, Settings } from './context.ts';
import { sendHeartbeats } from './heartbeat.ts';
import { observeCommands, registerPoolMetrics } from './metrics.ts';
import { createView } from './view.ts';

/** Runs until the signal. */
export async function runAgent(role: Role, settings: Settings, signal: AbortSignal): Promise<void> {
  const { client, log, registry } = role;
  const context: Context = {
    settings,
    client,
    log,
    events: new EventRecorder(client, { component: 'localvolume-agent', host: settings.nodeName }, log),
    view: createView(role, settings.nodeName),
    host: new Host({ ...settings, onCommand: observeCommands(registry, log, settings.nodeName) }),
    pools: new Map(),
    storageLock: new KeyedLock(),
  };
  registerPoolMetrics(context, registry);
  // Before anything that needs the API server: pods must get their data without it.
  activateOwnedVolumes(context.host).catch((error: unknown) =>
    log.warn('cannot activate every LV', { error: messageOf(error) }),
  );
  new Agent(role, context);
  void sendHeartbeats(context, signal);
  if (!(await role.load(signal))) return;

  role.resume();
  await once(signal, 'abort');
  await role.pause();
  await context.events.flush();
}

// The LocalRestore that a command asks for: how it is made, watched and cleared away.
import { randomUUID } from 'node:crypto';
import { findCondition } from '../../api/conditions.ts';
import { derivedName } from '../../api/identity.ts';
import { DEFAULT_SWITCH_TIMEOUT } from '../../api/local-move.ts';
import { localRestores, type LocalRestore, type RestoreSpec } from '../../api/local-restore.ts';
import { Label } from '../../api/names.ts';
import { Cache } from '../../kube/cache.ts';
import type { Client } from '../../kube/client.ts';
import { isKindMissing } from '../../kube/errors.ts';
import { keyOf } from '../../kube/types.ts';
import { watchJobOf } from '../shared/backups.ts';
import type { Progress } from '../shared/progress.ts';

export interface Request {
  command: 'restore' | 'undelete' | 'abandon';
  namespace: string;
  name: string;
  spec: RestoreSpec;
  /** The same for each run of the same command line, so that a second run finds the restore of the first. */
  mark: string;
}

export function requestFor(command: Request['command'], namespace: string, fields: Partial<RestoreSpec>): Request {
  const defaults = {
    replace: false,
    planOnly: false,
    allowDifferentTimes: false,
    switchTimeout: DEFAULT_SWITCH_TIMEOUT,
  };
  const spec = { ...defaults, ...fields };
  // A restore of one name and source runs only once, so each run takes a new name.
  return {
    command,
    namespace,
    spec,
    name: derivedName(command, randomUUID()),
    mark: derivedName(command, JSON.stringify(spec)),
  };
}

export async function createRestore(client: Client, { namespace, name, spec, mark }: Request): Promise<LocalRestore> {
  try {
    return await client.create(localRestores, {
      metadata: { namespace, name, labels: { [Label.unreported]: mark } },
      spec,
    });
  } catch (error) {
    if (!isKindMissing(error)) throw error;
    throw new Error('the cluster has no LocalRestores. Upgrade the operator, or use the plugin of its release', {
      cause: error,
    });
  }
}

export function messageOfRestore(restore: LocalRestore): string {
  // The status of one that has just been let go ahead still tells the user to do that.
  const isOutdated = !restore.spec.planOnly && restore.status?.phase === 'Planned';
  return (
    (isOutdated ? undefined : findCondition(restore, 'Complete')?.message) ?? 'The controller has yet to take it up.'
  );
}

/** The cache's answer costs no request, so it can be asked for this often. */
const POLL_MS = 20;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/**
 * Waits until `isReached`, and returns the restore. It watches and does not poll, because the status of a large restore
 * is large. The time-out starts again whenever the restore gets further.
 */
export async function followRestore(
  client: Client,
  progress: Progress,
  first: LocalRestore,
  isReached: (restore: LocalRestore) => boolean,
): Promise<LocalRestore> {
  if (isReached(first)) return first;
  const { namespace, name, uid } = first.metadata;
  const cache = new Cache(client, localRestores, {
    namespace,
    fieldSelector: `metadata.name=${name}`,
    log: SILENT,
    watchTimeoutMs: 300_000,
  });
  const stop = new AbortController();
  const running = cache.run(stop.signal);
  let [latest, isListed, isGone] = [first, false, false];
  void cache.loaded.then(() => (isListed = true));
  cache.onChange((restore, { deleted }) => {
    if (restore.metadata.uid === uid) [latest, isGone] = [restore, deleted];
  });
  const readJob = first.spec.backup && watchJobOf(client, first.metadata);
  const poll = async () => {
    if (isReached(latest)) return undefined;
    if (isGone || (isListed && !cache.problem && cache.get(keyOf(first.metadata))?.metadata.uid !== uid))
      throw new Error(`LocalRestore ${keyOf(first.metadata)} was deleted meanwhile`);
    const { phase, progress: done, progressTime } = latest.status ?? {};
    const share = done && !['0%', '50%'].includes(done) ? ` (${done})` : '';
    const job = await readJob?.();
    return {
      state: [phase, done, progressTime, job?.state].join(),
      awaited: (isListed && cache.problem) || (job?.line ?? messageOfRestore(latest) + share),
    };
  };
  try {
    await progress.follow(poll, { pollMs: POLL_MS, tellsWait: true });
    return latest;
  } finally {
    stop.abort();
    await running;
  }
}

/** Deletes a restore that has changed nothing, since nobody needs it as a record. */
export async function discardIfUnstarted(client: Client, restore: LocalRestore | undefined): Promise<void> {
  const hasEnded = restore?.status?.phase === 'Failed' || restore?.status?.phase === 'Succeeded';
  if (restore && !restore.status?.startTime && (restore.spec.planOnly || hasEnded))
    await client.delete(localRestores, restore, { anyVersion: true });
}

import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../api/duration.ts';
import type { Client, Patch } from '../../kube/client.ts';
import { isConflict, isGone } from '../../kube/errors.ts';
import type { KubeObject, Resource } from '../../kube/types.ts';
import { Unfinished } from './exit.ts';
import { printMessage, styleFor } from './terminal.ts';

const FIRST_POLL_MS = 50;
const LAST_POLL_MS = 1000;
/** A step says what it waits for only after this long, so that quick steps print nothing. */
const QUIET_MS = 1000;
const FOLLOW_POLL_MS = 500;
const CONFLICT_ATTEMPTS = 8;

/** Lets a running step wait for the cluster, and tell the user about it on standard error. */
export class Progress {
  readonly #timeoutMs: number;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  note(text: string): void {
    printMessage(styleFor(process.stderr).dim(`      ${text}`));
  }

  /** Polls until `pending` returns undefined. Any text that it returns tells the user what is awaited. */
  async waitUntil(pending: () => Promise<string | undefined>): Promise<void> {
    const started = performance.now();
    let shown: string | undefined;
    for (let delayMs = FIRST_POLL_MS; ; delayMs = Math.min(delayMs * 1.5, LAST_POLL_MS)) {
      const awaited = await pending();
      if (awaited === undefined) return;
      const waitedMs = performance.now() - started;
      if (waitedMs >= this.#timeoutMs) {
        throw new Unfinished(`still waiting after ${formatDuration(this.#timeoutMs)}:`, awaited);
      }
      if (waitedMs >= QUIET_MS && awaited !== shown) this.note(`waiting: ${(shown = awaited)}`);
      await sleep(delayMs);
    }
  }

  /**
   * Polls until `poll` returns undefined. It is for work that may take hours, so the time-out starts again whenever
   * `state` changes. `awaited` goes into the error of a time-out, and with `tellsWait` it is shown as it changes.
   */
  async follow(
    poll: () => Promise<{ state: string; awaited: string } | undefined>,
    { pollMs = FOLLOW_POLL_MS, tellsWait = false } = {},
  ): Promise<void> {
    let [lastState, changedAt] = ['', performance.now()];
    let [shown, shownAt] = ['', performance.now()];
    for (let pending = await poll(); pending; pending = await poll()) {
      if (tellsWait && pending.awaited !== shown && performance.now() - shownAt >= QUIET_MS) {
        [shown, shownAt] = [pending.awaited, performance.now()];
        this.note(`waiting: ${shown}`);
      }
      if (pending.state !== lastState) [lastState, changedAt] = [pending.state, performance.now()];
      else if (performance.now() - changedAt >= this.#timeoutMs) {
        const stalled = `no progress for ${formatDuration(this.#timeoutMs)}`;
        throw new Unfinished(`${stalled}, and the operator goes on by itself.`, pending.awaited);
      }
      await sleep(pollMs);
    }
  }
}

/** Calls `pending` for every item, and returns what the first unfinished item waits for. */
export async function firstPending<T>(items: T[], pending: (item: T) => Promise<string | undefined>) {
  return (await Promise.all(items.map(pending))).find((awaited) => awaited !== undefined);
}

/** Retries `change` if someone else has changed or removed its object. So `change` must read the object itself. */
export async function retryOnConflict<T>(change: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await change();
    } catch (error) {
      if (!(isConflict(error) || isGone(error)) || attempt === CONFLICT_ATTEMPTS) throw error;
    }
    await sleep(FIRST_POLL_MS * attempt);
  }
}

/** Patches the object that the user was shown, and fails if another of the same name has replaced it. */
export function patchShown<T extends KubeObject>(
  client: Client,
  resource: Resource,
  shown: T,
  patch: Patch<NoInfer<T>>,
) {
  const { name, uid } = shown.metadata;
  return retryOnConflict(async () => {
    const live = (await client.get(resource, shown.metadata)) as T | undefined;
    if (live?.metadata.uid !== uid) throw new Error(`${resource.kind} ${name} has gone meanwhile`);
    return client.patch(resource, live, patch);
  });
}

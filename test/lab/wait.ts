import { setTimeout as sleep } from 'node:timers/promises';

/** Thrown inside `eventually` when waiting longer cannot help. */
export class Hopeless extends Error {}

/** Retries `check` until it stops throwing, and returns its result. At the deadline, rethrows its last error. */
export async function eventually<T>(check: () => T | Promise<T>, { timeout = 20_000, interval = 20 } = {}): Promise<T> {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (error instanceof Hopeless || Date.now() >= deadline) throw error;
    }
    await sleep(interval);
  }
}

/** Repeats `check` for a while and fails as soon as it throws: the way to show that something does not happen. */
export async function consistently(check: () => unknown, { duration = 2_000, interval = 100 } = {}) {
  const deadline = Date.now() + duration;
  while (Date.now() < deadline) {
    await check();
    await sleep(interval);
  }
  await check();
}

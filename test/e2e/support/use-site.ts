import { requireRoot } from '../../lab/root.ts';
import { site } from './site.ts';

export * from './site.ts';
export * from './workloads.ts';

let started: Promise<void> | undefined;

// Outside any `describe`, so it runs once, after the last file.
after('stop the cluster', () => site.stop());

/** Call it inside a `describe`. All files share one cluster; each leaves the operator running, and none of its pods. */
export function useSite(setUp?: () => Promise<unknown>) {
  before('start the cluster', async function () {
    requireRoot(this);
    try {
      await (started ??= site.start());
      await setUp?.();
    } catch (error) {
      await site.printState();
      throw error;
    }
  });

  afterEach('show the state after a failure', async function () {
    if (this.currentTest?.state === 'failed') await site.printState();
  });
}

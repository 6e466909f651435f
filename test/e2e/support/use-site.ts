import { requireRoot } from '../../lab/root.ts';
import { emptySite } from './empty.ts';
import { site, thisBuild } from './site.ts';

export * from './site.ts';
export * from './workloads.ts';

let started: Promise<void> | undefined;

// Outside any `describe`, so it runs once, after the last file.
after('stop the cluster', () => started && site.stop());

/**
 * Call it inside a `describe`, whose tests then find this build running, with no volumes but those of `setUp`.
 * With `installed: false` they find a cluster that has no trace of the operator, and may install any build.
 * All suites share one cluster, which is emptied after each, and replaced after one that fails.
 */
export function useSite(setUp?: () => Promise<unknown>, { installed = true } = {}) {
  let isSound = false;

  /** Runs a hook's work. If that fails, the cluster is in a state that nobody knows. */
  async function guarded(work: () => Promise<unknown>) {
    isSound = false;
    try {
      await work();
    } catch (error) {
      await site.printState();
      throw error;
    }
    isSound = true;
  }

  before('prepare the cluster', async function () {
    requireRoot(this);
    await guarded(async () => {
      await (started ??= site.start());
      if (installed) await (site.isInstalled ? site.untilRunning(thisBuild) : site.install());
      else if (site.isInstalled) await site.uninstallCompletely();
      await setUp?.();
    });
  });

  afterEach('show the state after a failure', async function () {
    if (this.currentTest?.state !== 'failed') return;
    isSound = false;
    await site.printState();
  });

  after('delete all volumes, and find no storage left', async () => {
    try {
      if (!isSound) return;
      await guarded(async () => {
        await emptySite();
        if (!installed) await site.uninstallCompletely();
      });
    } finally {
      if (!isSound) {
        started = undefined;
        await site.stop();
      }
    }
  });
}

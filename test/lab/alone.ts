// A mocha plugin that shows whether a test leans on another: `mocha --require ./test/lab/alone.ts`.
import { createHash } from 'node:crypto';

/** Mocha has no public way to move a hook. */
type Suite = Mocha.Suite & { getHooks(name: string): Mocha.Hook[] };

// Tests that would overlap take turns instead: see side-by-side.ts.
process.env.ONE_BY_ONE = 'true';

/** Backwards, or with SEED in an order that depends on the seed and the titles alone. */
function reorder(items: (Mocha.Suite | Mocha.Test)[]) {
  const { SEED } = process.env;
  const rank = (item: Mocha.Suite | Mocha.Test) =>
    createHash('sha1').update(`${SEED} ${item.fullTitle()}`).digest('hex');
  if (SEED) items.sort((one, other) => rank(one).localeCompare(rank(other)));
  else items.reverse();
}

function separateTests(suite: Suite) {
  if (!suite.root) {
    suite.getHooks('beforeEach').unshift(...suite.getHooks('beforeAll').splice(0));
    suite.getHooks('afterEach').push(...suite.getHooks('afterAll').splice(0));
  }
  reorder(suite.tests);
  reorder(suite.suites);
  for (const inner of suite.suites) separateTests(inner as Suite);
}

/**
 * Every `before` and `after` runs for each test, so no test finds what another has left in the cluster or on a disk.
 * The new order catches what they pass on in variables.
 */
export function mochaGlobalSetup(this: Mocha.Runner) {
  separateTests(this.suite as Suite);
}

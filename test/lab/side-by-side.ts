// Many tests spend their time waiting out a grace, or watching that nothing happens. These helpers let them wait together.
import type { Lab } from './lab.ts';
import type { LabNode } from './node.ts';
import { objectsOf } from './objects.ts';

/** Mocha does not tell a test which others were selected, so under a filter each runs only when it is reached. */
export const oneByOne = () =>
  Boolean(process.env.ONE_BY_ONE) || process.argv.some((arg) => /^(--f?grep|-[fg])\b/.test(arg));

/**
 * Returns an `it` whose tests all start when mocha reaches the first of them, which is charged with their time.
 * Each reports its own result, and none overlaps a plain `it`. Use it with `per: 'suite'`, for tests that leave alone
 * what they share, such as the controller.
 */
export function sideBySide() {
  const bodies: (() => Promise<unknown>)[] = [];
  let results: Promise<PromiseSettledResult<unknown>[]> | undefined;
  return (title: string, body: () => Promise<unknown>) => {
    const index = bodies.push(async () => body()) - 1;
    it(title, async function () {
      if (oneByOne()) return void (await body());
      this.timeout(this.timeout() * bodies.length);
      const result = (await (results ??= Promise.allSettled(bodies.map((each) => each()))))[index];
      if (result?.status === 'rejected') throw result.reason;
    });
  };
}

/** The shorthands make their volumes on `node`, and see only its LVs and its LeakedVolumes. */
export interface Own extends ReturnType<typeof objectsOf> {
  node: LabNode;
  /** A name for a volume and its claim that no other test uses. */
  db: string;
}

let nodeCount = 0;

/** Like `sideBySide`, and each test gets a new node, whose agent and disk it may break. */
export function onOwnNodes(lab: Lab) {
  const alongside = sideBySide();
  return (title: string, body: (own: Own) => Promise<unknown>) =>
    alongside(title, async () => {
      const name = `own-${++nodeCount}`;
      await body({ ...objectsOf(lab, name), db: `db-${name}`, node: await lab.addNode(name) });
    });
}

// Plays histories until the referee objects, and then makes that history as short as it can.
import { simulateGlobals } from './globals.ts';
import { makeUp, play, type History, type Kind } from './history.ts';
import { DEFAULT_SETUP } from './world.ts';

export interface Failure {
  seed: number;
  violation: string;
  trace: string;
}

/** What a violation says, apart from the names in it. */
export const ruleOf = (violation: string) =>
  violation.replace(/\S*(\d|one|two)\S*/g, '').replace(/(missed|\n)[^]*/, '$1');

async function shrink(history: History, rule: string): Promise<History> {
  let { setup, steps } = history;
  const stillFails = async (candidate: History) =>
    (await play(candidate)).referee.violations.some((violation) => ruleOf(violation) === rule);
  for (let index = steps.length - 1; index >= 0; index--) {
    const fewer = steps.toSpliced(index, 1);
    if (await stillFails({ setup, steps: fewer })) steps = fewer;
  }
  for (const key of ['skewsMs', 'controllers', 'nodes', 'ephemeral', 'protectNodes']) {
    const plainer = { ...setup, [key]: DEFAULT_SETUP[key] };
    if (plainer[key] !== setup[key] && (await stillFails({ setup: plainer, steps }))) setup = plainer;
  }
  return { setup, steps };
}

export async function explain(seed: number, violation: string, kind?: Kind): Promise<Failure> {
  const history = await shrink(makeUp(seed, kind), ruleOf(violation));
  const { trace } = await play(history, { traced: true });
  const end = trace!.lines.findIndex((line) => line.includes('REFEREE') && ruleOf(line).includes(ruleOf(violation)));
  const lines = trace!.lines.slice(0, end < 0 ? undefined : end + 1);
  return { seed, violation, trace: [JSON.stringify(history), ...lines].join('\n') };
}

/** Plays the histories of consecutive seeds, until one fails. */
export async function search(firstSeed: number, count: number, kind?: Kind) {
  const restore = simulateGlobals();
  const { stackTraceLimit } = Error;
  const reached = new Set<string>();
  let failure: Failure | undefined;
  let played = 0;
  while (played < count && !failure) {
    const seed = firstSeed + played++;
    // Most errors are conflicts, whose stacks cost time and tell nothing.
    Error.stackTraceLimit = 0;
    const { referee } = await play(makeUp(seed, kind));
    Error.stackTraceLimit = stackTraceLimit;
    for (const outcome of referee.reached) reached.add(outcome);
    const [violation] = referee.violations;
    if (violation) failure = await explain(seed, violation, kind);
  }
  restore();
  return { played, reached: [...reached], failure };
}

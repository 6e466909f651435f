// Every change is a plan: shown first, then confirmed, then carried out step by step.
import { createInterface } from 'node:readline/promises';
import type { ChangeFlags } from './command.ts';
import { Progress } from './progress.ts';
import { withSession, type Session } from './session.ts';
import { printMessage, styleFor, type Style } from './terminal.ts';

export interface Step {
  /** What the step does, in the imperative: "Delete claim db/data-0". */
  description: string;
  run: (progress: Progress) => Promise<unknown>;
}

/** A warning that does not apply is left falsy. */
export type Warnings = (string | false | undefined)[];

export interface Plan {
  title: string;
  /** What the user must know before saying yes. */
  warnings?: Warnings;
  /** If there are no steps, the outcome is printed and the user is not asked. */
  steps: Step[];
  /** Printed when every step is done. A function can tell what the steps have found. */
  outcome: string | (() => string);
  /** More fields for -o json and -o yaml. A step may add to them. */
  details?: object;
  /** Runs at the end, also after a dry run, a no or a failure. */
  cleanUp?: () => Promise<unknown>;
}

export function runPlan(flags: ChangeFlags, makePlan: (session: Session) => Promise<Plan>): Promise<void> {
  return withSession(flags, async (session) => {
    const plan = await makePlan(session);
    await confirmAndRun(session, flags, plan).finally(plan.cleanUp);
  });
}

async function confirmAndRun(session: Session, flags: ChangeFlags, plan: Plan): Promise<void> {
  const { title, steps, details } = plan;
  const warnings = (plan.warnings ?? []).flatMap((warning) => (warning ? [warning] : []));
  const summary = { title, warnings, steps: steps.map((step) => step.description), dryRun: flags.dryRun, ...details };
  if (steps.length > 0) {
    if (flags.dryRun)
      return session.print(summary, (style) => [...describe(summary, style), 'Dry run: nothing changed.']);
    printMessage(describe(summary, styleFor(process.stderr)).join('\n'));
    if (!flags.yes) await confirm();
  }
  const progress = new Progress(flags.timeout);
  for (const [index, step] of steps.entries()) {
    printMessage(`[${index + 1}/${steps.length}] ${linesOf(step.description)[0]?.replace(/:$/, '') ?? ''}`);
    await step.run(progress);
  }
  const outcome = typeof plan.outcome === 'string' ? plan.outcome : plan.outcome();
  session.print({ ...summary, ...details, outcome }, (style) => linesOf(outcome).map(style.good));
}

const linesOf = (text: string) => text.split('\n');

function describe(
  { title, warnings, steps }: { title: string; warnings: string[]; steps: string[] },
  style: Style,
): string[] {
  return [
    style.bold(title),
    ...steps.flatMap((step, index) => linesOf(`  ${index + 1}. ${step}`)),
    ...warnings.flatMap((warning) => linesOf(`Warning: ${warning}`)).map(style.warn),
    '',
  ];
}

async function confirm(): Promise<void> {
  if (!process.stdin.isTTY) throw new Error('nothing changed: there is no terminal to ask on, so pass --yes');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject the question.
  const answer = await terminal.question('Go ahead? [y/N] ').catch(() => {
    printMessage('');
    return '';
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('nothing changed: not confirmed');
}

import type { Command } from 'commander';
import { isForbidden } from '../../kube/errors.ts';
import { readingCommand } from '../shared/command.ts';
import { Exit } from '../shared/exit.ts';
import { withSession, type Session, type SessionFlags } from '../shared/session.ts';
import type { Style } from '../shared/terminal.ts';
import { targetOf, type Target } from '../shared/target.ts';
import { table, wrap } from '../shared/text.ts';
import type { Fault } from './chain.ts';
import { diagnose, type Diagnosis } from './diagnose.ts';
import { gather } from './gather.ts';
import { explainSnapshot } from './snapshot.ts';
import { explainToTenant, readTenantView } from './tenant.ts';

const VERDICT_MESSAGES = {
  Healthy: 'Nothing is broken.',
  Waiting: 'Nothing is broken; the links marked "wait" are not in use or not ready yet.',
  Foreign: "This storage is not one of localvolume's.",
};

export function addExplainCommand(program: Command): void {
  readingCommand(program, 'explain', {
    summary: 'Find why a volume does not work, and the command that mends it.',
    details: 'Follows pod, claim, PersistentVolume, LocalVolume, node and storage. Exits with 2 if a link is broken.',
    examples: {
      'Why does this pod not start?': 'explain pod/db-0 -n db',
      'Why is this claim Pending?': 'explain pvc/data-db-0 -n db',
      'Why does this volume not go?': 'explain scratch',
      'When was this snapshot taken, and does it work?': 'explain snapshot/nightly -n db',
    },
  })
    .argument(
      '<target>',
      "a LocalVolume's name, pv/NAME, pvc/NAME, pod/NAME or snapshot/NAME",
      targetOf('volume', 'claim', 'pod', 'snapshot'),
    )
    .action((target: Target, flags: SessionFlags) => withSession(flags, (session) => explain(session, target)));
}

async function explain(session: Session, target: Target): Promise<void> {
  const diagnoses = await diagnoseAll(session, target);
  const chains = diagnoses.map((diagnosis) => present(session, diagnosis));
  session.print({ chains }, (style) =>
    chains.flatMap((chain, index) => [...(index ? [''] : []), ...render(chain, style)]),
  );
  if (chains.some(({ verdict }) => verdict === 'Broken')) process.exitCode = Exit.attention;
}

async function diagnoseAll(session: Session, target: Target): Promise<Diagnosis[]> {
  try {
    if (target.kind === 'snapshot') return [await explainSnapshot(session, target.name)];
    return (await gather(session, target)).map(diagnose);
  } catch (error) {
    if (!isForbidden(error) || target.kind === 'volume') throw error;
    return explainToTenant(await readTenantView(session), target);
  }
}

function present(session: Session, { verdict, links, fault, note }: Diagnosis) {
  const withLines = (found?: Fault) =>
    found && {
      ...found,
      remedies: found.remedies.map(({ purpose, commands }) => ({
        purpose,
        commands: commands.map((args) => session.kubectl(args)),
      })),
    };
  return {
    verdict,
    links: links.map(({ kind, name, detail, waiting, fault: own }) => {
      const unbroken = waiting ? 'Waiting' : 'Ok';
      return { kind, name, state: own ? ('Broken' as const) : unbroken, detail } as const;
    }),
    fault: withLines(fault),
    note: withLines(note),
  };
}

function render({ verdict, links, fault, note }: ReturnType<typeof present>, style: Style): string[] {
  const marks = { Ok: style.good('ok'), Waiting: style.warn('wait'), Broken: style.bad('BROKEN') };
  const chain = table(links.map(({ state, kind, name, detail }) => [marks[state], kind, name, detail]));
  const advice = (found: typeof fault) =>
    (found?.remedies ?? []).flatMap(({ purpose, commands }) => [
      '',
      `${purpose}:`,
      ...commands.map((command) => `  ${style.command(command)}`),
    ]);
  const finding = verdict === 'Broken' ? (fault?.message ?? '') : VERDICT_MESSAGES[verdict];
  return [
    ...chain,
    '',
    ...wrap(finding).map(style.bold),
    ...advice(fault),
    ...(note ? ['', ...wrap(note.message), ...advice(note)] : []),
  ];
}

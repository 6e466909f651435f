import type { Command } from 'commander';
import { isForbidden } from '../../kube/errors.ts';
import { allNamespacesFlag, readingCommand } from '../shared/command.ts';
import { Exit } from '../shared/exit.ts';
import { withSession, type Session, type SessionFlags } from '../shared/session.ts';
import { readOverview } from './overview.ts';
import { render } from './render.ts';
import { summarize } from './summary.ts';
import { renderForTenant, summarizeForTenant } from './tenant.ts';

type Flags = SessionFlags & { allNamespaces?: boolean };

export function addStatusCommand(program: Command): void {
  readingCommand(program, 'status', {
    summary: 'Show the pools by node, the volumes by phase, what protects the claims, and what needs attention.',
    details: 'It covers every namespace unless -n names one, and exits with 2 if something needs attention.',
    examples: {
      'The whole cluster at a glance': 'status',
      'What protects each claim': 'status -n db',
      'For a script': 'status -o json',
    },
  })
    .addOption(allNamespacesFlag())
    .action((flags: Flags) => withSession(flags, (session) => showStatus(session, flags)));
}

async function showStatus(session: Session, flags: Flags): Promise<void> {
  const overview = await readOverview(session).catch((error: unknown) => {
    if (!isForbidden(error) || flags.allNamespaces) throw error;
  });
  const status = overview ? summarize(session, overview) : await summarizeForTenant(session);
  session.print(status, (style) =>
    'pools' in status ? render(status, style, session.scope !== undefined) : renderForTenant(status, style),
  );
  if (status.attention.length > 0) process.exitCode = Exit.attention;
}

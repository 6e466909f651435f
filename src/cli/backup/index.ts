import type { Command } from 'commander';
import { findCondition } from '../../api/conditions.ts';
import { localBackups, type LocalBackup } from '../../api/local-backup.ts';
import { describeBytes } from '../../api/quantity.ts';
import { keyOf } from '../../kube/types.ts';
import { chooseSecret, restoreCommand, runAsUserFlag, secretFlag, watchJobOf } from '../shared/backups.ts';
import { claimsOfInstant, stampedName } from '../shared/instant.ts';
import { changingCommand, noWaitFlag, type ChangeFlags } from '../shared/command.ts';
import { runPlan, type Plan } from '../shared/plan.ts';
import type { Progress } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { targetsOf, type Target } from '../shared/target.ts';
import { listOf } from '../shared/text.ts';

interface Flags extends ChangeFlags {
  secret?: string;
  allowLive: boolean;
  runAsUser?: number;
  wait: boolean;
}

export function addBackupCommand(program: Command): void {
  changingCommand(program, 'backup', {
    summary: "Back up one instant of a pod's claims to a restic repository.",
    details: 'Creates a LocalBackup, and follows it. The pod goes on running. Ctrl-C leaves the backup running too.',
    examples: {
      "A database's data and WAL": 'backup pod/db-0 -n db --secret restic',
      'A directory, which has no snapshots': 'backup pvc/uploads -n shop --allow-live',
    },
  })
    .argument('<target...>', 'pod/NAME or pvc/NAME', targetsOf('claim', 'pod'))
    .addOption(secretFlag())
    .option('--allow-live', 'read a directory or a whole disk while it is written to', false)
    .addOption(runAsUserFlag("that of the claims' pod"))
    .addOption(noWaitFlag())
    .action((targets: Target[], flags: Flags) => runPlan(flags, (session) => planBackup(session, targets, flags)));
}

async function planBackup(session: Session, targets: Target[], flags: Flags): Promise<Plan> {
  const { client, namespace } = session;
  const claimNames = await claimsOfInstant(session, targets);
  const { allowLive, runAsUser } = flags;
  const secretName = await chooseSecret(session, flags.secret);
  const metadata = { namespace, name: stampedName(session, targets) };
  const details: Record<string, unknown> = { name: metadata.name };
  let backup: LocalBackup | undefined;
  const create = async () =>
    (backup = await client.create(localBackups, { metadata, spec: { claimNames, secretName, allowLive, runAsUser } }));
  async function wait(progress: Progress) {
    backup &&= await follow(session, progress, backup);
    const { id, dataTime, bytesRead, bytesAdded } = backup?.status ?? {};
    Object.assign(details, { id, dataTime, bytesRead, bytesAdded });
  }
  return {
    title: `Back up ${listOf(
      'claim',
      claimNames.map((name) => keyOf({ namespace, name })),
    )} to the repository in Secret ${secretName}`,
    warnings: [allowLive && 'A claim that has no snapshots is read while it is written to, so its files may be torn.'],
    steps: [
      { description: `Create LocalBackup ${metadata.name}`, run: create },
      ...(flags.wait ? [{ description: 'Wait until its Job has sent the data', run: wait }] : []),
    ],
    outcome: () => describeOutcome(session, backup),
    details,
  };
}

async function follow({ client }: Session, progress: Progress, first: LocalBackup): Promise<LocalBackup> {
  const it = `LocalBackup ${keyOf(first.metadata)}`;
  const readJob = watchJobOf(client, first.metadata);
  let latest = first;
  const poll = async () => {
    const live = await client.get(localBackups, first.metadata);
    if (live?.metadata.uid !== first.metadata.uid) throw new Error(`${it} was deleted meanwhile`);
    latest = live;
    const { reason = '', message = 'The controller has yet to take it up.' } = findCondition(live, 'Complete') ?? {};
    if (live.status?.phase === 'Failed') throw new Error(`${it} has failed with ${reason}. ${message}`);
    if (live.status?.phase === 'Succeeded') return undefined;
    const job = await readJob();
    return { state: [reason, job?.state].join(), awaited: job?.line ?? message };
  };
  await progress.follow(poll, { pollMs: 200, tellsWait: true });
  return latest;
}

function describeOutcome(session: Session, backup: LocalBackup | undefined): string {
  const { id, bytesRead = 0, bytesAdded = 0 } = backup?.status ?? {};
  if (!backup || !id)
    return `It has begun. To see how it ends: ${session.kubectl(['localvolume', 'backups', '-n', session.namespace])}`;
  const restore = session.kubectl(restoreCommand(backup));
  return `Backed up as ${id}: ${describeBytes(bytesRead)} read, ${describeBytes(bytesAdded)} added.\nTo put it back: ${restore}`;
}

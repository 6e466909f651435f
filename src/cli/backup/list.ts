import type { Command } from 'commander';
import { findCondition } from '../../api/conditions.ts';
import { age } from '../../api/duration.ts';
import { scheduleOfBackup } from '../../api/local-backup.ts';
import { describeBytes } from '../../api/quantity.ts';
import { durationFlag, parsedFlag, parseName } from '../../runtime/flags.ts';
import { askController } from '../restore/plan.ts';
import { discardIfUnstarted, messageOfRestore, requestFor } from '../restore/request.ts';
import { listBackups } from '../shared/backups.ts';
import { allNamespacesFlag, readingCommand } from '../shared/command.ts';
import { requireSecret } from '../shared/secrets.ts';
import { withSession, type Session, type SessionFlags } from '../shared/session.ts';
import { targetOf, type Target } from '../shared/target.ts';
import { table } from '../shared/text.ts';

type Flags = SessionFlags & { allNamespaces?: boolean; secret?: string; timeout: number };

export function addBackupsCommand(program: Command): void {
  readingCommand(program, 'backups', {
    summary: 'List the latest runs of backups, or all that a repository holds.',
    details:
      'With --secret, a Job reads the repository, which takes the right to edit the namespace. That works in a new cluster too.',
    examples: { 'The latest runs': 'backups -n db', 'All that can be restored': 'backups -n db --secret restic' },
  })
    .argument('[claim]', 'pvc/NAME', targetOf('claim'))
    .addOption(allNamespacesFlag().conflicts('secret'))
    .addOption(parsedFlag('--secret <name>', 'list the repository of this Secret', parseName))
    .addOption(durationFlag('--timeout', 'how long the Job may take to start', '2m'))
    .action((target: Target | undefined, flags: Flags) =>
      withSession(flags, (session) =>
        flags.secret ? showRepository(session, target, flags.secret, flags) : showRuns(session, target, flags),
      ),
    );
}

async function showRuns(session: Session, target: Target | undefined, flags: Flags): Promise<void> {
  const { client, namespace } = session;
  const runs = (await listBackups(client, flags.allNamespaces ? undefined : namespace))
    .map((backup) => {
      const { metadata, spec, status = {} } = backup;
      const { reason, message } = findCondition(backup, 'Complete') ?? {};
      return {
        ...{ namespace: metadata.namespace ?? '', name: metadata.name, id: status.id, secretName: spec.secretName },
        time: status.dataTime ?? metadata.creationTimestamp,
        claims: status.claims?.map(({ name }) => name) ?? spec.claimNames ?? [],
        ...{
          bytesAdded: status.bytesAdded,
          schedule: scheduleOfBackup(backup),
          phase: status.phase ?? 'Pending',
          reason,
          message,
        },
      };
    })
    .filter(({ claims }) => !target || claims.includes(target.name))
    .sort((first, second) => second.time.localeCompare(first.time));
  session.print({ backups: runs }, (style) => {
    const [newest] = runs;
    const listAll = session.kubectl([
      'localvolume',
      'backups',
      '-n',
      newest?.namespace ?? namespace,
      '--secret',
      newest?.secretName ?? 'NAME',
    ]);
    const hint = `To list all that a repository holds: ${listAll}`;
    if (!newest)
      return ['There are no LocalBackups. To make one: kubectl localvolume backup pod/NAME --secret NAME', hint];
    const rows = runs.map((run) => [
      ...[run.namespace, run.name, run.id ?? '-', age(run.time, client.now()), run.claims.join(', ')],
      run.bytesAdded === undefined ? '-' : describeBytes(run.bytesAdded),
      run.phase === 'Succeeded'
        ? style.good(run.phase)
        : style.warn(`${run.phase}: ${run.reason ?? 'not taken up yet'}`),
    ]);
    const troubles = runs
      .filter(({ phase, message }) => phase !== 'Succeeded' && message)
      .map(({ name, message = '' }) => `${name}: ${message}`);
    return [...table([['NAMESPACE', 'NAME', 'ID', 'AGE', 'CLAIMS', 'ADDED', 'STATE'], ...rows]), '', ...troubles, hint];
  });
}

async function showRepository(
  session: Session,
  target: Target | undefined,
  secretName: string,
  flags: Flags,
): Promise<void> {
  const { client, namespace } = session;
  const planned = await askController(
    session,
    requestFor('restore', namespace, { backup: { secretName: await requireSecret(session, secretName) } }),
    flags.timeout,
  );
  await discardIfUnstarted(client, planned);
  if (!planned.status?.backups) throw new Error(messageOfRestore(planned));
  const backups = planned.status.backups.filter(({ claimNames }) => !target || claimNames.includes(target.name));
  session.print({ backups }, () => {
    const [newest] = backups;
    if (!newest) return ['The repository has no such backup.'];
    const rows = backups.map(({ id, time, claimNames, bytes, namespace: own = '-', schedule = '-' }) => [
      ...[id, time, age(time, client.now()), own, claimNames.join(', '), describeBytes(bytes), schedule],
    ]);
    const from = (newest.namespace ?? namespace) === namespace ? [] : ['--from-namespace', newest.namespace ?? ''];
    const restore = session.kubectl([
      'localvolume',
      'restore',
      '--from-backup',
      `backup/${newest.id}`,
      '--secret',
      secretName,
      ...from,
      '-n',
      namespace,
    ]);
    return [
      ...table([['ID', 'TAKEN', 'AGE', 'NAMESPACE', 'CLAIMS', 'SIZE', 'SCHEDULE'], ...rows]),
      '',
      `To put one back, such as the newest: ${restore}`,
    ];
  });
}

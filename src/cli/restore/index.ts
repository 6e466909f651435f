import type { Command } from 'commander';
import type { RestoreSpec } from '../../api/local-restore.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { volumeSnapshots } from '../../kube/csi-types.ts';
import { ignoreForbidden, ignoreMissingKind } from '../../kube/errors.ts';
import { changingCommand, type ChangeFlags } from '../shared/command.ts';
import { runPlan } from '../shared/plan.ts';
import type { Session } from '../shared/session.ts';
import { targetsOf, type Target } from '../shared/target.ts';
import { addBackupFlags, backupSourceOf, type BackupFlags } from './from-backup.ts';
import { planByController, planResumption } from './plan.ts';
import { requestFor } from './request.ts';

type Flags = ChangeFlags & BackupFlags & { allowDifferentTimes: boolean };

export function addRestoreCommand(program: Command): void {
  const command = changingCommand(program, 'restore', {
    summary: 'Put a snapshot or a backup back under the claim that it was taken of.',
    details:
      "Creates a LocalRestore, and follows it. The claim's pods are restarted. The snapshot or backup stays, and the replaced data is kept on record.",
    examples: {
      'See the steps first': 'restore nightly -n db --dry-run',
      "A database's data and log, by the name of their group": 'restore group/nightly -n db',
      'A VolumeSnapshot': 'restore volumesnapshot/before-upgrade -n db',
      'The latest backups, also in a new cluster': 'restore --from-backup --secret restic -n db',
    },
  })
    .argument(
      '[snapshots...]',
      'snapshot/NAME, group/NAME or volumesnapshot/NAME; a bare NAME is the first of those that exists. With --from-backup: backup/ID, pvc/NAME or pod/NAME',
      targetsOf('snapshot', 'group', 'volumeSnapshot', 'backup', 'claim', 'pod'),
    )
    .option('--allow-different-times', "take snapshots of one pod's claims that are not of one instant", false)
    .action((targets: Target[], flags: Flags) =>
      runPlan(flags, async (session) => {
        const isBackup = flags.fromBackup ?? targets.some(({ kind }) => kind === 'backup');
        const source = isBackup
          ? { backup: await backupSourceOf(session, targets, flags) }
          : await sourceOf(session, targets);
        const spec = { ...source, allowDifferentTimes: flags.allowDifferentTimes };
        const request = requestFor('restore', session.namespace, { ...spec, replace: true });
        return (await planResumption(session, request)) ?? planByController(session, request, flags);
      }),
    );
  addBackupFlags(command);
}

async function sourceOf({ client, namespace }: Session, targets: Target[]): Promise<Partial<RestoreSpec>> {
  if (targets.length === 0 || targets.some(({ kind }) => kind === 'claim' || kind === 'pod'))
    throw new Error('name a snapshot, which kubectl localvolume snapshots lists, or add --from-backup');
  const [snapshots, upstream = []] = await Promise.all([
    client.list(localSnapshots, { namespace }),
    client.list(volumeSnapshots, { namespace }).catch(ignoreForbidden).catch(ignoreMissingKind),
  ]);
  const membersOf = (name: string) => snapshots.filter(({ spec }) => spec.group?.name === name);
  const kindOf = ({ kind, name, isBare }: Target) => {
    if (!isBare || snapshots.some(({ metadata }) => metadata.name === name)) return kind;
    if (membersOf(name).length > 0) return 'group';
    return upstream.some(({ metadata }) => metadata.name === name) ? 'volumeSnapshot' : kind;
  };
  const namesOf = (kind: Target['kind']) => [
    ...new Set(targets.filter((it) => kindOf(it) === kind).map(({ name }) => name)),
  ];
  const [named, groups, volumeSnapshotNames] = [namesOf('snapshot'), namesOf('group'), namesOf('volumeSnapshot')];
  if (volumeSnapshotNames.length > 0) {
    if (named.length + groups.length === 0) return { volumeSnapshotNames };
    throw new Error('name either VolumeSnapshots, or LocalSnapshots and their groups');
  }
  // The controller says what is wrong with a group that lacks snapshots.
  const partial = groups.find((name) => membersOf(name).length !== membersOf(name)[0]?.spec.group?.size);
  if (partial ?? (groups.length === 1 && named.length === 0)) return { groupName: partial ?? groups[0] };
  return { snapshotNames: [...new Set([...named, ...groups.flatMap(membersOf).map(({ metadata }) => metadata.name)])] };
}

// The flags of `restore --from-backup`, and the source that they make.
import { Option, type Command } from 'commander';
import { timestampOf } from '../../api/conditions.ts';
import type { BackupSource } from '../../api/restored-backup.ts';
import { parsedFlag, parseName } from '../../runtime/flags.ts';
import { chooseSecret, runAsUserFlag, secretFlag } from '../shared/backups.ts';
import { claimNamesOfPod } from '../shared/instant.ts';
import type { Session } from '../shared/session.ts';
import type { Target } from '../shared/target.ts';

export interface BackupFlags {
  fromBackup?: true;
  secret?: string;
  before?: string;
  fromNamespace?: string;
  storageClass?: string;
  runAsUser?: number;
}

/** A time without a zone could mean the cluster's or the user's, and the two may be hours of data apart. */
function parseTime(text: string): string {
  const time = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?(Z|[-+]\d\d:\d\d)$/.test(text) ? Date.parse(text) : NaN;
  if (Number.isNaN(time))
    throw new Error('It must be a time with its zone, such as 2027-01-31T14:00Z or 2027-01-31T15:00+01:00');
  return timestampOf(time);
}

export function addBackupFlags(command: Command): void {
  command.addOption(
    new Option(
      '--from-backup',
      "take backups from a repository; with no argument, the latest of all the namespace's claims",
    ),
  );
  const ofBackups = [
    secretFlag(),
    parsedFlag('--before <time>', 'take the latest backups of this time or earlier', parseTime),
    parsedFlag('--from-namespace <name>', 'the namespace that was backed up, if it had another name', parseName),
    parsedFlag('--storage-class <name>', 'the class of the claims that are made; else the one they had', parseName),
    runAsUserFlag('the one that made the backup'),
  ];
  for (const option of ofBackups) command.addOption(option.implies({ fromBackup: true }));
}

const looksLikeID = ({ kind, name, isBare }: Target) =>
  kind === 'backup' || (isBare === true && /^[0-9a-f]{8,}$/.test(name));

export async function backupSourceOf(session: Session, targets: Target[], flags: BackupFlags): Promise<BackupSource> {
  const [id, secondID] = targets.filter(looksLikeID).map(({ name }) => name);
  if (secondID ?? (id && flags.before)) throw new Error('name one backup, or give --before');
  const claimNames = new Set<string>();
  for (const { kind, name, isBare } of targets.filter((target) => !looksLikeID(target))) {
    if (kind !== 'claim' && kind !== 'pod' && !isBare)
      throw new Error('--from-backup takes backup/ID, pvc/NAME and pod/NAME');
    for (const claimName of kind === 'pod' ? await claimNamesOfPod(session, name) : [name]) claimNames.add(claimName);
  }
  const { before, fromNamespace, storageClass: storageClassName, runAsUser } = flags;
  return {
    secretName: await chooseSecret(session, flags.secret),
    id,
    before,
    fromNamespace,
    storageClassName,
    runAsUser,
    claimNames: claimNames.size > 0 ? [...claimNames] : undefined,
  };
}

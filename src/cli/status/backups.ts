// The backups that were made by hand, and have failed. A schedule tells of its own.
import { findCondition } from '../../api/conditions.ts';
import { scheduleOfBackup, type LocalBackup } from '../../api/local-backup.ts';
import { hasJustFailed } from '../shared/failures.ts';
import type { Problem } from './problem.ts';

export function backupProblems(backups: LocalBackup[] = [], now: number): Problem[] {
  return backups.flatMap((backup) => {
    const { metadata } = backup;
    const { reason, message = '' } = findCondition(backup, 'Complete') ?? {};
    if (!reason || !hasJustFailed(backup, now) || scheduleOfBackup(backup) || isMadeGood(backup, backups)) return [];
    const command = ['localvolume', 'backups', '-n', metadata.namespace ?? ''];
    return { subject: `lbackup/${metadata.name}`, reason, message: `The backup has failed. ${message}`, command };
  });
}

/** Whether each of its claims has been backed up since. */
function isMadeGood({ metadata, spec }: LocalBackup, backups: LocalBackup[]): boolean {
  const later = backups.filter(
    (other) =>
      other.status?.phase === 'Succeeded' &&
      other.metadata.namespace === metadata.namespace &&
      other.metadata.creationTimestamp >= metadata.creationTimestamp,
  );
  const saved = new Set(later.flatMap(({ status }) => status?.claims?.map(({ name }) => name) ?? []));
  return spec.claimNames?.every((name) => saved.has(name)) ?? later.length > 0;
}

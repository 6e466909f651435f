import { Counter } from '@prometheus-io/client';
import pLimit from 'p-limit';
import type { Manager } from '../manager.ts';

export type BackupContext = ReturnType<typeof createBackupContext>;

export function createBackupContext({ role, context }: Manager) {
  return {
    ...context,
    planning: pLimit(1),
    endedBackups: new Counter({
      name: 'localvolume_backups_ended_total',
      help: 'LocalBackups that have succeeded, failed or been refused.',
      labelNames: ['phase', 'reason'],
      registers: [role.registry],
    }),
  };
}

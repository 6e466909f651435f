import { backupPhase, hasEnded, lastGoodBackup, type LocalBackup } from '../../api/local-backup.ts';
import { claimRefOf } from '../../binding/claims.ts';
import { keyOf } from '../../kube/types.ts';
import type { Sample } from '../../runtime/metrics.ts';
import type { Manager } from '../manager.ts';
import { addAll, onNodeChange } from '../watches.ts';
import { createBackupContext } from './context.ts';
import { reconcileBackup } from './reconcile.ts';

export function setUpBackups(manager: Manager): void {
  const context = createBackupContext(manager);
  const { view } = context;
  const queue = manager.role.queue('backups', 8, (key) => reconcileBackup(context, key));
  const unfinishedIn = view.backups.index((backup) => (hasEnded(backup) ? undefined : backup.metadata.namespace));
  const wake = (namespace = '') => addAll(queue, unfinishedIn(namespace));
  // The backup that has waited longest gets the next turn.
  const wakeAll = () => {
    const all = [...unfinishedIn.values()].flatMap(unfinishedIn);
    addAll(
      queue,
      all.sort((first, second) => first.metadata.creationTimestamp.localeCompare(second.metadata.creationTimestamp)),
    );
  };

  view.backups.onChange((backup, { previous, deleted }) => {
    queue.add(keyOf(backup.metadata));
    if (previous && !hasEnded(previous) && (deleted || hasEnded(backup))) wakeAll();
  });
  view.job.onChange(wake);
  view.claims.onChange(({ metadata }) => wake(metadata.namespace));
  view.volumes.onChange(({ spec }) => wake(spec.claimRef?.namespace));
  view.persistentVolumes.onChange((pv) => wake(claimRefOf(pv)?.namespace));
  view.restores.onChange(({ metadata }) => wake(metadata.namespace));
  view.moves.onChange(({ status }, { previous }) => status?.phase !== previous?.status?.phase && wakeAll());
  onNodeChange(context, wakeAll);
  registerBackupMetrics(manager);
}

function registerBackupMetrics({ context: { view }, gauge }: Manager): void {
  gauge('backups', 'LocalBackups in each phase.', ['phase'], () => {
    const groups = Object.groupBy(view.backups.list(), ({ status }: LocalBackup) => status?.phase ?? 'Pending');
    return backupPhase.options.map((phase) => [{ phase }, groups[phase]?.length ?? 0]);
  });
  const help = "The time of the data in a claim's last good backup.";
  gauge('backup_last_success_timestamp_seconds', help, ['namespace', 'claim'], () =>
    [...view.backupsIn.values()].flatMap((namespace) =>
      view.claimsIn(namespace).flatMap(({ metadata }): Sample<'namespace' | 'claim'>[] => {
        const time = lastGoodBackup(view.backupsOfClaim(keyOf(metadata)), metadata)?.status?.dataTime;
        return time ? [[{ namespace, claim: metadata.name }, Date.parse(time) / 1000]] : [];
      }),
    ),
  );
}

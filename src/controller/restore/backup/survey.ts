// The controller cannot read a repository, so a restore from a backup begins with a Job that does.
import { fails, type Finding } from '../../../api/conditions.ts';
import type { Answer } from '../../../api/job-task.ts';
import type { LocalRestore } from '../../../api/local-restore.ts';
import type { BackupSource } from '../../../api/restored-backup.ts';
import type { Context } from '../../context.ts';
import { followJob } from '../../job/follow.ts';

export type Survey = { answer: Answer<'Survey'> } | { finding: Finding; hasFailed: boolean };

/** The Job stays until the restore has ended. So a restore that goes ahead takes the backups that its plan has shown. */
export async function surveyRepository(context: Context, restore: LocalRestore, source: BackupSource): Promise<Survey> {
  const { secretName, id, before, claimNames, fromNamespace: namespace = restore.metadata.namespace ?? '' } = source;
  const question = { namespace, id, before, claimNames, allowDifferentTimes: restore.spec.allowDifferentTimes };
  const now = Date.parse(restore.metadata.creationTimestamp);
  const job = await followJob(context, {
    ...{ owner: restore, action: 'Survey' as const, id: JSON.stringify([secretName, question]) },
    plan: () => ({ secretName, task: { action: 'Survey', ...question, now } }),
  });
  if (job.state === 'Done') return job;
  return job.state === 'Failed'
    ? { finding: job.finding, hasFailed: true }
    : { finding: fails('ReadingRepository', `The repository is being read. ${job.finding.message}`), hasFailed: false };
}

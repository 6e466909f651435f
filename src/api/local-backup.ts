import * as z from 'zod';
import { conditionsField } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { MAX_GROUP_SIZE } from './local-snapshot.ts';
import { Label } from './names.ts';
import { labelSelector } from './selector.ts';

export const secretName = field.objectName("The Secret of this namespace that holds restic's environment.");

export const runAsUser = z
  .int()
  .min(0)
  .max(2 ** 31 - 1)
  .optional()
  .describe("The user that the Job runs as. Left out: that of the claims' pod.");

/** What a LocalBackup and a schedule of backups have in common. */
export const backupSettings = {
  secretName,
  allowLive: z
    .boolean()
    .default(false)
    .describe('Read a directory or a whole disk while it is written to. It has no snapshot, so files may be torn.'),
  runAsUser,
};

const id = (description: string) => z.int().optional().describe(description);

/** The part of a pod's security context that decides which files it can read and write. */
export const jobUser = z.object({
  runAsNonRoot: z.boolean().describe('False: it runs as root, with only the capabilities that files need.'),
  runAsUser: id('Its user.'),
  runAsGroup: id('Its group.'),
  fsGroup: id('The group that its volumes are given to.'),
  supplementalGroups: z.array(z.int()).max(64).optional().describe('Its other groups.'),
  seLinuxLevel: field.optionalString('Its SELinux level.', 256),
});

export type JobUser = z.output<typeof jobUser>;

const spec = z
  .object({
    claimNames: z
      .array(field.objectName('A claim.'))
      .min(1)
      .max(MAX_GROUP_SIZE)
      .meta({ description: 'The claims, which must be on one node.', 'x-kubernetes-list-type': 'set' })
      .optional(),
    selector: labelSelector.optional().describe('The same, by their labels.'),
    ...backupSettings,
  })
  .meta({
    description: 'The backup wanted. It cannot change.',
    ...field.rules(
      { rule: 'has(self.claimNames) != has(self.selector)', message: 'set exactly one of claimNames and selector' },
      { rule: 'self == oldSelf', message: 'a LocalBackup cannot change; create another' },
    ),
  });

const text = (description: string, maxLength = 253) => z.string().max(maxLength).describe(description);

const backedUpClaim = z.object({
  name: text('The claim.'),
  uid: text('Its UID.', 64),
  volumeName: text('Its LocalVolume.'),
  volumeID: text('Its storage.', 129),
  size: text('The size that its volume asked for.', 64),
  snapshotName: text('The LocalVolume and the claim of its temporary snapshot. Left out: it is read live.').optional(),
});

export const backupPhase = z.enum(['Pending', 'Preparing', 'Running', 'Succeeded', 'Failed']);

const status = z.object({
  phase: backupPhase
    .optional()
    .describe('The snapshots are taken while it is Preparing, and read while it is Running.'),
  claims: z.array(backedUpClaim).max(MAX_GROUP_SIZE).optional().describe('The claims that it is of.'),
  nodeName: text('Their node.').optional(),
  user: jobUser.optional().describe('Whom its Job runs as.'),
  id: text('Once it has succeeded: what a LocalRestore names it by.', 64).optional(),
  dataTime: field.time('It has all that was written up to this time.').optional(),
  bytesRead: z.int().optional().describe('The size of the files that were new or had changed, and of Block volumes.'),
  bytesAdded: z.int().optional().describe('How much it has added to the repository.'),
  completionTime: field.time('When it succeeded or failed.').optional(),
  conditions: conditionsField('Complete: True once it has succeeded. Until then, what it does or waits for.'),
});

const schema = z
  .object({ spec, status: field.pendingStatus(status, 'How far it is.') })
  .describe('Backs up one instant of some claims to a restic repository. Deleting it deletes no backup.');

export type LocalBackup = Stored<typeof schema>;
export type BackupStatus = z.output<typeof status>;
export type BackedUpClaim = z.output<typeof backedUpClaim>;

export const localBackups = define({
  kind: 'LocalBackup',
  shortNames: ['lbackup'],
  namespaced: true,
  schema,
  columns: [
    { name: 'Phase', jsonPath: '.status.phase' },
    { name: 'ID', jsonPath: '.status.id' },
    { name: 'Data time', jsonPath: '.status.dataTime' },
    conditionColumn('Reason', 'Complete', 'reason'),
    conditionColumn('Message', 'Complete', 'message'),
  ],
});

export const hasEnded = ({ status }: LocalBackup) => status?.phase === 'Succeeded' || status?.phase === 'Failed';

export const scheduleOfBackup = ({ metadata }: LocalBackup) => metadata.labels?.[Label.schedule];

/** One that failed before it was planned is known only by the names in its spec. */
export function isBackupOf({ spec, status }: LocalBackup, claim: { name: string; uid?: string }): boolean {
  return status?.claims?.some(({ uid }) => uid === claim.uid) ?? spec.claimNames?.includes(claim.name) ?? false;
}

/** Returns the latest backup of this very claim that has succeeded. `backups` are those of the claim's namespace. */
export function lastGoodBackup(backups: LocalBackup[], claim: { name: string; uid?: string }): LocalBackup | undefined {
  return backups
    .filter((backup) => backup.status?.phase === 'Succeeded' && isBackupOf(backup, claim))
    .sort((first, second) => (first.status?.dataTime ?? '').localeCompare(second.status?.dataTime ?? ''))
    .at(-1);
}

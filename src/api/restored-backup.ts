// The fields of a LocalRestore whose source is a backup.
import * as z from 'zod';
import * as field from './fields.ts';
import { claimTemplate } from './leaked-volume.ts';
import { jobUser, runAsUser, secretName } from './local-backup.ts';

export const MAX_LISTED_BACKUPS = 200;

const text = (description: string, maxLength = 253) => z.string().max(maxLength).describe(description);

export const backupSource = z
  .object({
    secretName,
    id: field
      .text('One backup.', 64, '^[0-9a-f]{8,}$', "must be a backup's ID, such as 4f2a91c0, in quotes")
      .optional(),
    before: field.time('The latest backups whose data is of this time or earlier.').optional(),
    claimNames: z
      .array(field.objectName('A claim.'))
      .min(1)
      .max(2000)
      .meta({ description: 'Only these claims.', 'x-kubernetes-list-type': 'set' })
      .optional(),
    fromNamespace: field.objectName('The namespace that was backed up, if it had another name.').optional(),
    storageClassName: field.objectName('The class of the claims that are made. Left out: the one they had.').optional(),
    runAsUser: runAsUser.describe('The user that the Job runs as. Left out: the one that made the backup.'),
  })
  .meta({
    description: 'Backups in a restic repository. With neither id nor before: the latest of each claim.',
    ...field.rules({ rule: '!has(self.id) || !has(self.before)', message: 'set id or before, and not both' }),
  });

export type BackupSource = z.output<typeof backupSource>;

export const heldBackup = z.object({
  id: text('Its ID.', 64),
  time: field.time('It has all that was written up to this time.'),
  namespace: text('Its namespace. Left out: plain restic has made it.').optional(),
  schedule: text('The schedule that made it.').optional(),
  claimNames: z.array(text('A claim.')).max(16).describe('Its claims.'),
  bytes: z.int().describe('The size of its files and Block volumes.'),
});

export type HeldBackup = z.output<typeof heldBackup>;

/** Says where a repository has the data of one claim. */
export const claimInBackup = z.object({
  id: text("The backup's ID.", 64),
  snapshotID: z
    .string()
    .max(64)
    .regex(/^[0-9a-f]+$/)
    .describe("restic's snapshot of this claim."),
  path: text('Its path in that snapshot.', 512),
  volumeMode: field.volumeMode.describe('What it was.'),
  sizeBytes: z.int().positive().describe('The least size of a volume that holds it.'),
  since: field.time('When its data began, on this claim or an earlier one.'),
  top: z
    .object({
      uid: z.int().describe('Its user.'),
      gid: z.int().describe('Its group.'),
      mode: z.int().describe('Its mode.'),
    })
    .optional()
    .describe("The filesystem's top directory."),
});

export type ClaimInBackup = z.output<typeof claimInBackup>;

export const restoredBackup = claimInBackup
  .extend({
    user: jobUser.describe('Whom the Job runs as.'),
    claim: claimTemplate
      .extend({
        storageClassName: text('Its class.'),
        accessModes: z.array(field.accessMode).max(3).describe('Its access modes.'),
      })
      .optional()
      .describe('The claim to make, if it is gone.'),
    filledID: field.optionalString('The storage that has been filled and verified.', 129),
  })
  .describe('The backup that has the data.');

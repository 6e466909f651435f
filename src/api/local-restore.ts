import * as z from 'zod';
import { conditionsField } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { derivedName } from './identity.ts';
import { DEFAULT_SWITCH_TIMEOUT, switchTimeout } from './local-move.ts';
import { FINALIZER } from './names.ts';
import { backupSource, heldBackup, MAX_LISTED_BACKUPS, restoredBackup } from './restored-backup.ts';

/** The status has an entry for each claim and snapshot, and must stay within what etcd takes. */
export const MAX_RESTORED = 2000;
/** The most warnings, pods and deleted records that the status lists. */
export const MAX_LISTED = { warnings: 50, pods: 100, deleted: 500 };

const names = (description: string, item: string, meta = {}) =>
  z
    .array(z.string().min(1).max(253).describe(item))
    .min(1)
    .max(MAX_RESTORED)
    .meta({ description, 'x-kubernetes-list-type': 'set', ...meta })
    .optional();

/** The API server would otherwise drop a list that was left blank, and the controller must see it to refuse it. */
const KEEP_NULL = { nullable: true };

const deleted = z.object({
  claimNames: names('The deleted claims.', 'A claim.', KEEP_NULL),
  snapshotNames: names('The deleted LocalSnapshots and VolumeSnapshots.', 'A snapshot.', KEEP_NULL),
  recordNames: names(
    'LeakedVolumes: to pick among several of one name, or to go back to replaced data.',
    'A record.',
    KEEP_NULL,
  ),
});

const SOURCES = ['snapshotNames', 'volumeSnapshotNames', 'groupName', 'deleted', 'backup'] as const;

const spec = z
  .object({
    snapshotNames: names('LocalSnapshots, each to be put back under its claim.', 'A LocalSnapshot.'),
    volumeSnapshotNames: names('VolumeSnapshots, each to be put back under its claim.', 'A VolumeSnapshot.'),
    groupName: field.objectName('A group of LocalSnapshots, all to be put back under their claims.').optional(),
    deleted: deleted.optional().describe('Deleted claims and snapshots. With no name in it: all of the namespace.'),
    backup: backupSource.optional(),
    replace: z.boolean().default(false).describe('It may change the data under a claim, and delete its pods.'),
    planOnly: z.boolean().default(false).describe('Only fill in the status. Set it to false to go ahead.'),
    allowDifferentTimes: z
      .boolean()
      .default(false)
      .describe('Claims that are used together may get snapshots that were not taken at one instant.'),
    switchTimeout: switchTimeout.default(DEFAULT_SWITCH_TIMEOUT),
  })
  .meta({
    description: 'The restore wanted. Deleting it before the switch calls it off.',
    ...field.rules({
      rule: `[${SOURCES.map((name) => `has(self.${name})`).join(', ')}].exists_one(isSet, isSet)`,
      message: `set exactly one of ${SOURCES.join(', ')}`,
    }),
  });

const text = (description: string, maxLength = 253) => z.string().max(maxLength).describe(description);

const restoredClaim = z.object({
  name: text('The claim.'),
  action: z
    .enum(['Replace', 'Bind', 'Create'])
    .describe('Its volume is switched to the data; it has no volume, and gets one; or it is gone, and is made again.'),
  source: text('Where the data comes from, in words.', 512),
  dataTime: field.time('When the snapshot or backup was taken, or the data went on record.'),
  volumeName: text('The LocalVolume and PersistentVolume that serve it afterwards.'),
  replacedRecord: text('The LeakedVolume that keeps what the claim held before.').optional(),
  recordName: text('The LeakedVolume that has the data.').optional(),
  snapshot: z
    .object({ namespace: text('Its namespace.'), name: text('Its name.'), volumeID: text('Its storage.', 129) })
    .optional()
    .describe('The LocalSnapshot that has the data.'),
  backup: restoredBackup.optional(),
  nodeName: text('The node that the data is on afterwards.'),
  poolName: text('Its pool there.'),
  volumeID: field.optionalString(
    "The storage that the claim gets. For a snapshot's copy it is set at the commit.",
    129,
  ),
  claimUID: field.optionalString("The claim's UID. For one that is made again it is set at the commit.", 64),
  fromVolumeID: field.optionalString('The storage that the claim leaves.', 129),
  reclaimPolicy: field.deletionPolicy.optional().describe('Once committed: the reclaim policy of a new volume.'),
  key: z
    .object({
      secretRef: z.object({ namespace: text('Its namespace.'), name: text('Its name.') }).describe('Its Secret.'),
      fingerprint: field.keyFingerprint,
    })
    .optional()
    .describe('For encrypted data: the key that must open it.'),
});

const undeletedSnapshot = z.object({
  name: text('The LocalSnapshot or VolumeSnapshot.'),
  recordName: text('The LeakedVolume that has its data.'),
  volumeID: text('Its storage.', 129),
  key: restoredClaim.shape.key,
});

const deletedData = z.object({
  kind: z.enum(['claim', 'snapshot']).describe('What the data belonged to.'),
  name: text('Its name.'),
  record: text('The LeakedVolume.'),
  reason: text("The record's reason.", 32),
  nodeName: text('Its node.'),
  poolName: text('Its pool.'),
  size: text('Its size.', 64),
  deleted: field.time('When it went on record.'),
  deletionPolicy: field.deletionPolicy.describe('Delete: it is being purged.'),
  purgeAfter: field.time('When it is purged. Left out: it is kept for good.').optional(),
  reachable: z.boolean().describe('Its node, its agent and its disk are there.'),
});

export const restorePhase = z.enum(['Pending', 'Planned', 'Preparing', 'Switching', 'Succeeded', 'Failed']);

const list = <Item extends z.ZodType>(item: Item, most: number, description: string) =>
  z.array(item).max(most).optional().describe(description);

const status = z.object({
  phase: restorePhase.optional().describe('Pods run while it is Preparing, and are stopped while it is Switching.'),
  claims: list(restoredClaim, MAX_RESTORED, 'The claims that get data.'),
  snapshots: list(undeletedSnapshot, MAX_RESTORED, 'The snapshots that are undeleted.'),
  pods: list(
    text('A pod.'),
    MAX_LISTED.pods,
    'The first of the pods that are deleted, as they were when it was planned.',
  ),
  warnings: list(text('A warning.', 4096), MAX_LISTED.warnings, 'What to know before going ahead.'),
  deleted: list(deletedData, MAX_LISTED.deleted, "Under planOnly with `deleted`: the namespace's newest records."),
  backups: list(heldBackup, MAX_LISTED_BACKUPS, 'Under planOnly with `backup`: the newest that the repository holds.'),
  plannedFor: field.optionalString('Stands for the name and the source that the plan was made for.', 64),
  committed: z.boolean().optional().describe('All of the data is ready, and the restore only goes forward.'),
  progress: field.optionalString('How much of the present phase is done.', 16),
  startTime: field.time('When it went ahead. Until then it has changed nothing.').optional(),
  progressTime: field.time('When it last got further.').optional(),
  pauseTime: field.time('When no pod could start with the claims any more.').optional(),
  completionTime: field.time('When it succeeded or failed.').optional(),
  conditions: conditionsField('Complete: True once it has succeeded. Until then, what it does or waits for.'),
});

const schema = z
  .object({ spec, status: field.pendingStatus(status, 'The plan, and how far it is.') })
  .describe(
    'Gives claims of its namespace the data of snapshots or backups, or their deleted data. It runs only once.',
  );

export type LocalRestore = Stored<typeof schema>;
export type RestoreSpec = z.output<typeof spec>;
export type RestoreStatus = z.output<typeof status>;
export type RestoredClaim = z.output<typeof restoredClaim>;
export type UndeletedSnapshot = z.output<typeof undeletedSnapshot>;
export type DeletedData = z.output<typeof deletedData>;

export const localRestores = define({
  kind: 'LocalRestore',
  shortNames: ['lrestore'],
  namespaced: true,
  schema,
  rules: [...SOURCES, 'replace', 'planOnly', 'allowDifferentTimes'].map((name) => ({
    rule: `!has(oldSelf.status) || !has(oldSelf.status.startTime) || ${field.celUnchanged(`spec.${name}`)}`,
    message: `${name} cannot change once the restore has gone ahead; create a LocalRestore of another name`,
    fieldPath: `.spec.${name}`,
  })),
  columns: [
    { name: 'Phase', jsonPath: '.status.phase' },
    { name: 'Progress', jsonPath: '.status.progress' },
    conditionColumn('Reason', 'Complete', 'reason'),
    conditionColumn('Message', 'Complete', 'message'),
  ],
});

/** Whether the restore has gone ahead, and has yet to end. */
export function isAtWork({ status }: LocalRestore): boolean {
  return status?.phase === 'Preparing' || status?.phase === 'Switching';
}

/** Returns the record of deleted or kept data that the claim gets. A backup's data is on record only in passing. */
export const undeletedRecordOf = ({ backup, recordName }: RestoredClaim) => (backup ? undefined : recordName);

/** Whether the restore is to go ahead, and has yet to learn which claims its repository holds. */
export function isSurveying({ spec, status }: LocalRestore): boolean {
  return spec.backup !== undefined && !spec.planOnly && (status?.phase ?? 'Pending') === 'Pending';
}

/** Returns the claims that a restore has made before it failed, for as long as it may still delete them. */
export function claimsToRemove({ metadata, status }: LocalRestore): RestoredClaim[] {
  const isCleaningUp = status?.phase === 'Failed' && status.startTime && metadata.finalizers?.includes(FINALIZER);
  return isCleaningUp ? (status.claims ?? []).filter(({ action }) => action === 'Create') : [];
}

/**
 * Returns the note that the restore leaves on its volumes. It stands for the restore's name and source and for no UID,
 * so the same manifest has the same note when GitOps or a backup brings it back.
 */
export function noteOf({ metadata, spec }: { metadata: { namespace?: string; name: string }; spec: RestoreSpec }) {
  const { claimNames, snapshotNames, recordNames } = spec.deleted ?? {};
  const lists = [spec.snapshotNames, spec.volumeSnapshotNames, claimNames, snapshotNames, recordNames];
  const source = [spec.groupName ?? '', ...lists.map((each) => each?.toSorted().join() ?? '')];
  const { id, before, claimNames: backedUp, fromNamespace } = spec.backup ?? {};
  if (spec.backup) source.push(JSON.stringify([id, before, backedUp?.toSorted(), fromNamespace]));
  return derivedName(metadata.name, metadata.namespace ?? '', metadata.name, ...source);
}

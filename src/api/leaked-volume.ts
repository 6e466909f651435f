import * as z from 'zod';
import { conditionsField, findCondition } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { Annotation } from './names.ts';
import { publishing } from './publishing.ts';
import { toBytes } from './quantity.ts';
import { hasReason } from './reasons.ts';
import { blockUse } from './usage.ts';
import { successor, type Successor } from './volume-move.ts';

const volumeTemplate = z.object({
  storageClassName: z.string().max(253).describe('Its class.'),
  accessModes: z.array(field.accessMode).max(3).describe('Its access modes.'),
  fsType: field.fsType.optional().describe('The filesystem that it asked for.'),
  mountOptions: z.array(z.string().max(256)).max(32).optional().describe('Its mount options.'),
  disk: field.optionalString('In a discovery pool: its entry.', 255),
  reclaimPolicy: field.deletionPolicy.describe("Its PersistentVolume's last reclaim policy."),
  followsPolicy: z.boolean().describe('Its deletionPolicy followed that, as on a provisioned volume.'),
});

export const claimTemplate = z.object({
  size: field.optionalString('The size that it asked for.', 64),
  labels: z.record(z.string(), z.string()).optional().describe('Its labels.'),
  annotations: z.record(z.string(), z.string()).optional().describe('Its annotations, less those about its binding.'),
  omitted: field.optionalString('Names the labels and annotations that were too large to keep.', 1024),
});

const spec = z
  .object({
    nodeName: field.objectName('The node whose disks hold the storage.'),
    poolName: field.objectName('Its pool.'),
    volumeID: field.volumeID('Its identity. Create a LocalVolume with it to recover the data.').min(1),
    size: field.quantity('Its size.', { allowZero: true }),
    reason: z
      .enum(['NodeRemoved', 'StorageMissing', 'Retained', 'Unreferenced', 'Deleted', 'Moved'])
      .describe(
        'Deleted after its Node was gone, while its disk was away, or under Retain; found with no owner; deleted with a delay; or left behind by a move.',
      ),
    deletionPolicy: field.deletionPolicy.describe('Delete destroys the storage as soon as an agent can reach it.'),
    purgeAfter: field
      .time('With reason Deleted or Moved: when it is purged. Remove it to keep the data for good.')
      .optional(),
    formerOwner: z
      .object({
        kind: field.ownerKind
          .optional()
          .describe('Its kind. Left out: a snapshot if it has a namespace, else a volume.'),
        name: z.string().max(253).describe('Its name.'),
        namespace: field.optionalString('Its namespace, if it was a LocalSnapshot.', 63),
        uid: z.string().max(64).describe('Its UID. Storage that names another owner is not destroyed.'),
      })
      .optional()
      .describe('The object that the storage belonged to.'),
    formerClaim: z.object(field.namespacedName).optional().describe('The claim that last used it.'),
    namespaceUID: field.optionalString('The UID of the namespace that used it, which alone can have it back.', 64),
    replacedBy: field.optionalString('The LocalRestore that gave its claim other data.', 253),
    restores: field.restoreNotes,
    successor: successor.optional().describe('For what a move has left behind: the volume that has the newer data.'),
    volumeMode: field.volumeMode.optional().describe('What the storage was made as.'),
    diskID: field.optionalString('For a discovered device: its WWN or serial number.', 4096),
    mountOptions: volumeTemplate.shape.mountOptions.describe("The volume's mount options."),
    volumeTemplate: volumeTemplate.optional().describe('For deleted or replaced data: the LocalVolume to make again.'),
    claimTemplate: claimTemplate.optional().describe('For deleted or replaced data: the claim to make again.'),
    publishing: publishing.optional().describe('If the volume was published through CSI: how.'),
    keyFingerprint: field.keyFingerprint,
    ephemeral: z.boolean().optional().describe('Its pool is ephemeral: no alert is raised while the disk is away.'),
  })
  .meta({
    description: 'The record. Only deletionPolicy and purgeAfter are meant to change.',
    ...field.rules(
      ...field.immutable('nodeName', 'poolName', 'volumeID', 'size', 'reason'),
      ...field.immutable('formerOwner', 'formerClaim', 'volumeMode', 'ephemeral'),
      {
        rule: "!has(self.purgeAfter) || self.reason in ['Deleted', 'Moved']",
        message:
          'only a record with reason Deleted or Moved takes a purgeAfter; to purge another, set deletionPolicy to Delete',
        fieldPath: '.purgeAfter',
      },
    ),
  });

const status = z.object({
  servedBy: field.servedBy,
  blocks: blockUse.optional(),
  conditions: conditionsField(
    'Reachable, Superseded and DeletionApproved from the controller; StorageReady and InUse from the agent.',
  ),
});

const schema = z
  .object({ spec, status: status.optional().describe('Empty until an agent has looked for the storage.') })
  .describe('Storage that exists, or may exist, with no LocalVolume. Deleting the record never touches the data.');

export type LeakedVolume = Stored<typeof schema>;
export type LeakedVolumeSpec = z.output<typeof spec>;

export const leakedVolumes = define({
  kind: 'LeakedVolume',
  shortNames: ['lleak'],
  namespaced: false,
  schema,
  selectableFields: [
    '.spec.nodeName',
    '.spec.formerClaim.namespace',
    '.spec.successor.claim.namespace',
    '.status.servedBy',
  ],
  columns: [
    { name: 'Node', jsonPath: '.spec.nodeName' },
    { name: 'Pool', jsonPath: '.spec.poolName' },
    { name: 'Size', jsonPath: '.spec.size' },
    { name: 'Reason', jsonPath: '.spec.reason' },
    { name: 'Policy', jsonPath: '.spec.deletionPolicy' },
    { name: 'Former owner', jsonPath: '.spec.formerOwner.name' },
    { name: 'Purge after', jsonPath: '.spec.purgeAfter' },
    { name: 'Former claim', jsonPath: '.spec.formerClaim.name', priority: 1 },
    { name: 'Volume ID', jsonPath: '.spec.volumeID', priority: 1 },
    conditionColumn('Waiting for', 'DeletionApproved', 'message'),
  ],
});

export function isRecord(object: { kind: string }): object is LeakedVolume {
  return object.kind === leakedVolumes.kind;
}

/** Whether the record waits out the delay of a deletion or a move, or has done so. Such a record is no leak. */
export function isDeletedRecord(record: LeakedVolume): boolean {
  return record.spec.reason === 'Deleted' || (record.spec.reason === 'Moved' && !isLastCopy(record));
}

/** Whether this older copy is kept because the newer one is lost, or was lost for a time. */
export function isLastCopy(record: LeakedVolume): boolean {
  return hasReason(findCondition(record, 'Superseded'), 'NewerCopyLost', 'NewerCopyReturned');
}

/** If the record is an older copy that a move has left behind, returns the volume that got the newer data. */
export function successorOf({ spec }: LeakedVolume): Successor | undefined {
  // Version 0.2.0 wrote no successor. A kept source's former owner is the volume that has moved. A copy that it swept
  // names only itself, so no newer data is found for it, and it is kept.
  const { kind, name = '' } = spec.formerOwner ?? {};
  const isSweptCopy = spec.reason === 'NodeRemoved' && !kind && !spec.formerClaim && name.startsWith('copy-of-');
  return spec.successor ?? (spec.reason === 'Moved' || isSweptCopy ? spec.formerOwner : undefined);
}

/**
 * Whether the namespace with this UID may have the record's data back. A namespace that was made anew under the same name
 * may belong to other people, so that takes an administrator's word.
 */
export function isOpenTo({ metadata, spec }: LeakedVolume, namespaceUID: string | undefined): boolean {
  const given = metadata.annotations?.[Annotation.restoreTo]?.trim();
  return Boolean(namespaceUID) && (spec.namespaceUID === namespaceUID || given === namespaceUID);
}

/** Whether the agent has last found the storage whole. What a switch has left behind is, though no pod can have it. */
export function isWhole(record: LeakedVolume): boolean {
  const storageReady = findCondition(record, 'StorageReady');
  return storageReady?.status === 'True' || hasReason(storageReady, 'MovedAway');
}

/** Records written by 0.2.0 have mount options only in their volume template. */
export const mountOptionsOf = ({ spec }: LeakedVolume) => spec.mountOptions ?? spec.volumeTemplate?.mountOptions;

export function isKeptForGood({ spec }: LeakedVolume): boolean {
  return spec.deletionPolicy === 'Retain' && spec.purgeAfter === undefined;
}

/** Returns since when a record under Delete has waited for its purge, or else when it was created. */
export function purgeBeganAt({ metadata }: LeakedVolume): number {
  return Date.parse(metadata.annotations?.[Annotation.purgeBegan] ?? '') || Date.parse(metadata.creationTimestamp);
}

/** A volume that is abandoned bears the annotation too, until its record takes that over. */
export function isAcknowledged({ metadata }: Pick<LeakedVolume, 'metadata'>): boolean {
  return metadata.annotations?.[Annotation.acknowledged] !== undefined;
}

/**
 * Whether the leak alert counts this record. It does not if the record is acknowledged, if its disk is ephemeral and
 * away, or if the data is retained on purpose or for a deletion's delay.
 */
export function isUnattended(record: LeakedVolume, reachable: boolean): boolean {
  const isTrue = (type: 'DeletionApproved' | 'InUse') => findCondition(record, type)?.status === 'True';
  if (isDeletedRecord(record) || isAcknowledged(record) || (record.spec.ephemeral && !reachable)) return false;
  if (record.spec.reason !== 'Retained' || isLastCopy(record)) return true;
  // Retained data counts only when someone has asked to purge it and the purge is held up.
  return record.spec.deletionPolicy === 'Delete' && (!isTrue('DeletionApproved') || isTrue('InUse'));
}

/**
 * Whether this owner already has a record that keeps its data for good. A release that was interrupted leaves one, and
 * a user may rely on it.
 */
export function recordRetains({ metadata }: { metadata: { uid: string } }, records: LeakedVolume[]): boolean {
  return records.some((record) => record.spec.formerOwner?.uid === metadata.uid && isKeptForGood(record));
}

/** Returns what the record's data books in its pool: its blocks where those have been counted, and otherwise its size. */
export function bookedByRecord({ spec, status }: LeakedVolume): number {
  return status?.blocks?.bookedBytes ?? toBytes(spec.size);
}

import * as z from 'zod';
import { conditionsField, findCondition } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { Annotation } from './names.ts';

const spec = z
  .object({
    nodeName: field.objectName('The node whose disks hold the storage.'),
    poolName: field.objectName('Its pool.'),
    volumeID: field.volumeID('Its identity. Create a LocalVolume with it to recover the data.').min(1),
    size: field.quantity('Its size.', { allowZero: true }),
    reason: z
      .enum(['NodeRemoved', 'StorageMissing', 'Retained', 'Unreferenced'])
      .describe('Deleted after its Node was gone, while its disk was away, or under Retain; or found with no owner.'),
    deletionPolicy: field.deletionPolicy.describe('Delete destroys the storage as soon as an agent can reach it.'),
    formerOwner: z
      .object({
        name: z.string().max(253).describe('Its name.'),
        namespace: z.string().max(63).optional().describe('Its namespace, if it was a LocalSnapshot.'),
        uid: z.string().max(64).describe('Its UID. Storage that names another owner is not destroyed.'),
      })
      .optional()
      .describe('The LocalVolume or LocalSnapshot that the storage belonged to.'),
    formerClaim: z.object(field.namespacedName).optional().describe('The claim that last used it.'),
    volumeMode: field.volumeMode.optional().describe('What the storage was made as.'),
    ephemeral: z.boolean().optional().describe('Its pool is ephemeral: no alert is raised while the disk is away.'),
  })
  .meta({
    description: 'The record. Only deletionPolicy can change.',
    ...field.rules(
      ...field.immutable('nodeName', 'poolName', 'volumeID', 'size', 'reason'),
      ...field.immutable('formerOwner', 'formerClaim', 'volumeMode', 'ephemeral'),
    ),
  });

const status = z.object({
  servedBy: field.servedBy,
  conditions: conditionsField(
    'Reachable and DeletionApproved from the controller; StorageReady and InUse from the agent.',
  ),
});

const schema = z
  .object({ spec, status: status.optional().describe('Empty until an agent has looked for the storage.') })
  .describe('Storage that exists, or may exist, with no LocalVolume. Deleting the record never touches the data.');

export type LeakedVolume = Stored<typeof schema>;
export type LeakedVolumeSpec = z.output<typeof spec>;

export const leakedVolumes = define({
  kind: 'LeakedVolume',
  plural: 'leakedvolumes',
  shortNames: ['lleak'],
  namespaced: false,
  schema,
  selectableFields: ['.spec.nodeName', '.status.servedBy'],
  columns: [
    { name: 'Node', jsonPath: '.spec.nodeName' },
    { name: 'Pool', jsonPath: '.spec.poolName' },
    { name: 'Size', jsonPath: '.spec.size' },
    { name: 'Reason', jsonPath: '.spec.reason' },
    { name: 'Policy', jsonPath: '.spec.deletionPolicy' },
    { name: 'Former owner', jsonPath: '.spec.formerOwner.name' },
    { name: 'Former claim', jsonPath: '.spec.formerClaim.name', priority: 1 },
    { name: 'Volume ID', jsonPath: '.spec.volumeID', priority: 1 },
    conditionColumn('Waiting for', 'DeletionApproved', 'message'),
  ],
});

export function isAcknowledged({ metadata }: LeakedVolume): boolean {
  return metadata.annotations?.[Annotation.acknowledged] !== undefined;
}

/**
 * Whether the leak alert counts this record. It does not if the record is acknowledged, if its disk is ephemeral and
 * away, or if the data is retained on purpose.
 */
export function isUnattended(leak: LeakedVolume, reachable: boolean): boolean {
  const isTrue = (type: 'DeletionApproved' | 'InUse') => findCondition(leak, type)?.status === 'True';
  if (isAcknowledged(leak) || (leak.spec.ephemeral && !reachable)) return false;
  if (leak.spec.reason !== 'Retained') return true;
  // Retained data counts only when someone has asked to purge it and the purge is held up.
  return leak.spec.deletionPolicy === 'Delete' && (!isTrue('DeletionApproved') || isTrue('InUse'));
}

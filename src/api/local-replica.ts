import * as z from 'zod';
import { conditionsField } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { publishing } from './publishing.ts';
import { copyOrder, copyProgress, successor } from './volume-move.ts';

const source = z
  .object({
    snapshot: z.object(field.namespacedName).describe('The LocalSnapshot.'),
    volumeID: z.string().max(129).describe('Its storage. A later snapshot of the same name is not copied.'),
    copyAcrossNodes: z.boolean().optional().describe('The snapshot is on another node, or in another pool.'),
    restore: z
      .object({ ...field.namespacedName, uid: z.string().max(64).describe('Its UID.') })
      .describe('The LocalRestore that needs the copy.'),
  })
  .describe('For a restore: it is a copy of this snapshot, made once.');

const spec = z
  .object({
    volume: successor.meta({
      description: 'The volume that it is for. Without a source it follows that volume, which has the newer data.',
      ...field.rules(...field.immutable('name', 'uid', 'volumeID')),
    }),
    source: source.optional(),
    nodeName: field.objectName('The Node whose disks hold the replica.'),
    poolName: field.objectName('The LocalPool that the storage comes from.'),
    size: field.quantity('The least size.'),
    volumeMode: field.volumeMode.describe("The volume's mode."),
    fsType: field.fsType.optional().describe("The filesystem on the volume's device, if any."),
    encryption: publishing.shape.encryption.describe('If the volume is encrypted: where its key is kept.'),
    deletionPolicy: field.deletionPolicy.default('Delete').describe('What deleting this object does to the data.'),
  })
  .meta({
    description: 'The replica wanted. The controller writes this, and only deletionPolicy is meant to be changed.',
    ...field.rules(...field.immutable('nodeName', 'poolName', 'size', 'volumeMode', 'fsType', 'source')),
  });

const status = z.object({
  ...field.storageStatus,
  phase: field.phase.optional().describe('Pending until it is deleted, since no pod can have it.'),
  copy: copyProgress.optional().describe("The agent's progress."),
  copyOrder: copyOrder.optional().describe('What the controller asks of the agent.'),
  conditions: conditionsField(
    'Ready, NodePresent, Superseded and DeletionApproved from the controller; StorageReady and InUse from the agent.',
  ),
});

const schema = z
  .object({ spec, status: field.pendingStatus(status, 'What the controller and the agent have seen.') })
  .describe('Storage that follows a LocalVolume, or copies a snapshot for it. No pod can have it until a switch.');

export type LocalReplica = Stored<typeof schema>;

export const localReplicas = define({
  kind: 'LocalReplica',
  shortNames: ['lreplica'],
  namespaced: false,
  schema,
  selectableFields: ['.spec.nodeName', '.spec.poolName'],
  columns: [
    { name: 'Volume', jsonPath: '.spec.volume.name' },
    { name: 'Node', jsonPath: '.spec.nodeName' },
    { name: 'Pool', jsonPath: '.spec.poolName' },
    { name: 'Capacity', jsonPath: '.status.capacity' },
    { name: 'Step', jsonPath: '.status.copy.step' },
    conditionColumn('Reason', 'Ready', 'reason'),
    conditionColumn('Message', 'Ready', 'message'),
  ],
});

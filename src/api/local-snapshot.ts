import * as z from 'zod';
import { conditionsField } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { Label } from './names.ts';
import { publishing } from './publishing.ts';
import { blockUse } from './usage.ts';

export const MAX_GROUP_SIZE = 16;

const group = z
  .object({
    name: field.objectName('The same in all of them, and in no other snapshot of the namespace.'),
    size: z.int().min(1).max(MAX_GROUP_SIZE).describe('How many they are. None is taken until all exist.'),
  })
  .describe('Take it at one instant with other snapshots, whose claims are on the same node.');

const spec = z
  .object({
    claimName: field.objectName('The claim to take a snapshot of, in this namespace. Its pool must be thin.'),
    group: group.optional(),
    deletionPolicy: field.deletionPolicy.default('Delete').describe('What deleting this object does to the data.'),
    nodeName: field.objectName("The source's node. The controller fills it in.").optional(),
    poolName: field.objectName("The source's pool. The controller fills it in.").optional(),
    volumeID: field
      .volumeID('Leave empty for a new snapshot. When set, a kept snapshot of this namespace is attached.')
      .optional(),
  })
  .meta({
    description: 'The snapshot wanted. Only deletionPolicy can change.',
    ...field.rules(
      ...field.immutable('claimName', 'group'),
      ...field.immutableOnceSet('nodeName', 'poolName', 'volumeID'),
      {
        rule: "!has(self.volumeID) || self.volumeID == '' || (has(self.nodeName) && has(self.poolName))",
        message: 'volumeID needs nodeName and poolName',
        fieldPath: '.volumeID',
      },
    ),
  });

const status = z.object({
  ...field.storageStatus,
  sourceVolumeID: field.optionalString("The claim's storage, as the controller has verified it.", 129),
  group: z
    .object({
      sourceVolumeID: z.string().max(129).describe("The claim's storage, as the controller has verified it."),
      memberUIDs: z.array(z.string().max(64)).max(MAX_GROUP_SIZE).describe('All snapshots of the group.'),
    })
    .optional()
    .describe('The group that it is taken with, as the controller has verified it.'),
  request: z
    .object({
      claimUID: z.string().max(64).describe('The claim that it is to be taken of, and of no other.'),
      claimedSize: z.string().max(32).describe('The size that was asked for there, which is enough to restore it.'),
      storageClassName: field.optionalString("The claim's class, with which a restore makes it again.", 253),
      accessModes: z.array(field.accessMode).max(3).optional().describe("The claim's access modes."),
      time: field.time('When it was asked for, or its claim and group were first there. It fails ten minutes later.'),
    })
    .optional()
    .describe('What was asked for, as the controller has verified it.'),
  schedule: z
    .object({
      uid: z.string().max(64).describe("The schedule's UID."),
      terms: z.string().max(512).describe('Its keep, schedule and timeZone at the time.'),
      run: z.int().describe('The number of the run.'),
      expired: z.boolean().optional().describe('It has expired under those same terms, and so gets no deletionDelay.'),
    })
    .optional()
    .describe('The LocalSnapshotSchedule that it was taken for, as the controller has verified it.'),
  blocks: blockUse.optional(),
  namespaceUID: field.optionalString('While kept data is being attached: the UID of this namespace.', 64),
  encryption: publishing.shape.encryption.describe("Where its source's key was kept."),
  creationTime: z
    .string()
    .meta({ format: 'date-time', description: "The moment whose data it holds, by its node's clock." })
    .optional(),
  conditions: conditionsField(
    'Ready, NodePresent and DeletionApproved from the controller; StorageReady and InUse from the agent.',
  ),
});

const schema = z
  .object({ spec, status: status.optional().describe('What the controller and the agent have seen.') })
  .describe('A thin snapshot of a claim, on the same disks. A claim restores it through dataSourceRef.');

export type LocalSnapshot = Stored<typeof schema>;

export const localSnapshots = define({
  kind: 'LocalSnapshot',
  shortNames: ['lsnap'],
  namespaced: true,
  schema,
  rules: [field.agreesWithStatus],
  selectableFields: ['.spec.nodeName', '.spec.poolName'],
  columns: [
    { name: 'Claim', jsonPath: '.spec.claimName' },
    { name: 'Node', jsonPath: '.spec.nodeName' },
    { name: 'Capacity', jsonPath: '.status.capacity' },
    { name: 'Group', jsonPath: '.spec.group.name', priority: 1 },
    { name: 'Taken', jsonPath: '.status.creationTime' },
    { name: 'Phase', jsonPath: '.status.phase' },
    conditionColumn('Reason', 'Ready', 'reason'),
    conditionColumn('Message', 'Ready', 'message'),
  ],
});

/** Returns NAMESPACE/NAME of the snapshot's group, if it has one. */
export function groupKeyOf({ metadata, spec }: LocalSnapshot): string | undefined {
  return spec.group && `${metadata.namespace ?? ''}/${spec.group.name}`;
}

/** Returns the ID of the storage that the controller has pinned the snapshot to. A group's members have it in `group`. */
export function sourceIDOf({ status }: LocalSnapshot): string | undefined {
  return status?.sourceVolumeID ?? status?.group?.sourceVolumeID;
}

/** Returns the name of the schedule that may expire the snapshot, if there is one. */
export function scheduleNameOf({ metadata }: LocalSnapshot): string | undefined {
  return metadata.labels?.[Label.schedule];
}

/** Whether its schedule has let the snapshot go under the terms that it was taken under, and nobody has objected since. */
export function hasExpired(snapshot: LocalSnapshot): boolean {
  return snapshot.status?.schedule?.expired === true && scheduleNameOf(snapshot) !== undefined;
}

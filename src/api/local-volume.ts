import * as z from 'zod';
import { conditionsField } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { DEFAULT_POOL } from './names.ts';
import { attributesClass, publishing, publishingRules } from './publishing.ts';
import { volumeUsage } from './usage.ts';
import { MAX_SAVED_METADATA, moveStatusFields, placeRules } from './volume-move.ts';
import { volumeSource } from './volume-source.ts';

const claimRef = z
  .object({
    ...field.namespacedName,
    uid: field.optionalString('Filled in at the first binding. Remove it to bind another claim.', 64),
  })
  .meta({
    description: 'The one claim that may use the volume. The first binding is noted here; change it to rebind.',
    ...field.rules({
      rule:
        '(self.name == oldSelf.name && self.__namespace__ == oldSelf.__namespace__) || ' +
        '!has(self.uid) || !has(oldSelf.uid) || self.uid != oldSelf.uid',
      message: 'remove uid when naming another claim',
    }),
  });

const importSpec = z
  .object({
    logicalVolume: field.text(
      "The LV's name in the pool's volume group, before the import.",
      127,
      String.raw`^[A-Za-z0-9_+][-A-Za-z0-9_+.]*$`,
      'must be the name of an LV, without its volume group',
    ),
    formerPV: field.optionalString(
      'The manifest of the PersistentVolume that this volume replaced, as JSON, for an undo.',
      32_768,
    ),
    undo: z
      .enum(['Withdraw', 'Untag'])
      .optional()
      .describe('Withdraw: publish no PersistentVolume. Untag: also take our tags off the LV, which is final.'),
  })
  .meta({
    description: 'Take over an existing LV as it is. kubectl localvolume import writes this.',
    ...field.rules(...field.immutable('logicalVolume', 'formerPV'), {
      rule: "!has(oldSelf.undo) || oldSelf.undo != 'Untag' || (has(self.undo) && self.undo == 'Untag')",
      message: 'Untag is final; delete this volume and import the LV again',
      fieldPath: '.undo',
    }),
  });

const mountOption = field.text(
  'One option.',
  256,
  String.raw`^[A-Za-z0-9_]\S*$`,
  'must be one mount option such as noatime, with no space or leading "-"',
);

const spec = z
  .object({
    nodeName: field.objectName('The Node whose disks hold the volume.'),
    size: field.quantity('The least size. It can be raised, and lowered again down to what is allocated.'),
    poolName: field.objectName('The LocalPool that the storage comes from.').default(DEFAULT_POOL),
    volumeMode: field.volumeMode.default('Filesystem').describe('Whether pods get a filesystem or a raw device.'),
    fsType: field.fsType.optional().describe('The filesystem to make on a device; ext4 when left out.'),
    mkfsOptions: z.array(z.string().min(1).max(256)).max(32).optional().describe('Arguments for mkfs, one an item.'),
    mountOptions: z.array(mountOption).max(32).optional().describe('Options for the next time that it is mounted.'),
    accessModes: z
      .array(field.accessMode)
      .min(1)
      .max(3)
      .default(['ReadWriteOnce'])
      .describe('ReadWriteOnce or ReadWriteOncePod. The Many modes need a shared pool, or for ReadOnlyMany CSI.'),
    storageClassName: field.nameOrEmpty('The class of its PersistentVolume.').default(''),
    claimRef: claimRef.optional(),
    deletionPolicy: field.deletionPolicy.default('Delete').describe('What deleting this object does to the data.'),
    ...publishing.shape,
    attributesClass: attributesClass.optional(),
    source: volumeSource.optional(),
    import: importSpec.optional(),
    disk: z.string().min(1).max(255).optional().describe('In a discovery pool: the entry that the volume stands for.'),
    volumeID: field
      .volumeID('Leave empty for new storage. When set, that storage is attached as it is: never created or formatted.')
      .optional(),
    restores: field.restoreNotes,
    temporaryFor: z
      .object({
        kind: z.enum(['LocalBackup', 'LocalRestore']).describe('Its kind.'),
        ...field.namespacedName,
        uid: z.string().max(64).describe('Its UID.'),
      })
      .optional()
      .describe('The backup or restore whose Job uses the volume. When that ends, it is deleted with no delay.'),
  })
  .meta({
    description: 'The volume wanted. Its place, modes, class, source and filesystem cannot change.',
    ...field.rules(
      ...field.immutable('volumeMode', 'fsType', 'mkfsOptions'),
      ...field.immutable('accessModes', 'storageClassName', 'source', 'temporaryFor'),
      ...publishingRules,
      // "import" is a reserved word in CEL.
      { rule: 'has(self.__import__) == has(oldSelf.__import__)', message: 'import is immutable', fieldPath: '.import' },
      {
        rule: '!has(self.__import__) || !(has(self.source) || has(self.disk) || has(self.mkfsOptions))',
        message: 'an imported volume takes no source, disk or mkfsOptions',
        fieldPath: '.import',
      },
      {
        rule:
          "!has(self.__import__) || self.deletionPolicy == 'Retain' || " +
          "(has(self.volumeID) && self.volumeID != '' && !has(self.__import__.undo))",
        message: 'must be Retain until the LV has been imported, and during an undo',
        fieldPath: '.deletionPolicy',
      },
      {
        rule: "self.volumeMode != 'Block' || !(has(self.fsType) || has(self.mkfsOptions) || has(self.mountOptions))",
        message: 'a Block volume takes no fsType, mkfsOptions or mountOptions',
        fieldPath: '.volumeMode',
      },
      {
        rule: "size(self.accessModes) == 1 || !('ReadWriteOncePod' in self.accessModes)",
        message: 'ReadWriteOncePod cannot be combined with another mode',
        fieldPath: '.accessModes',
      },
    ),
  });

/** The 256 KiB that Kubernetes allows an object's annotations, less room for those that Kubernetes adds. */
export const MAX_CLAIM_COPY = 240 * 1024;

const status = z.object({
  ...field.storageStatus,
  path: field.optionalString('The device or directory on the node.', 4096),
  diskID: field.optionalString('For a discovered device: its WWN or serial number.', 4096),
  importedName: field.optionalString('The name that its LV had before it was imported.', 253),
  sizeEnforced: z.boolean().optional().describe('False when a pod can write past the size: a directory with no quota.'),
  usage: volumeUsage.optional(),
  growUpTo: field.optionalString(
    'The size up to which its claim grows by itself, from its class or its annotation.',
    32,
  ),
  claim: field.optionalString('The claim that spec.claimRef names, as NAMESPACE/NAME.', 320),
  claimCopy: field.optionalString(
    "Under a deletionDelay: the claim's size, labels and annotations as JSON, for an undelete.",
    MAX_CLAIM_COPY,
  ),
  boundClaim: z
    .object({
      uid: z.string().max(64).describe("The claim's UID."),
      seenBy: z.string().max(64).describe("This object's UID then, so that a restored status proves nothing."),
      namespaceUID: field.optionalString("The UID of the claim's namespace.", 64),
    })
    .optional()
    .describe('The claim that the volume was last seen bound to.'),
  savedMetadata: field.optionalString(
    'While it is being published anew: what the next PersistentVolume takes over from the last, as JSON.',
    MAX_SAVED_METADATA,
  ),
  ...moveStatusFields,
  conditions: conditionsField(
    'Ready, NodePresent and DeletionApproved from the controller; StorageReady, InUse, Degraded on RAID, and FilesystemFault once there has been one, from the agent.',
  ),
});

const schema = z
  .object({ spec, status: field.pendingStatus(status, 'What the controller and the agent have seen.') })
  .describe("Storage on one node's disks, published as a PersistentVolume of the same name.");

export type LocalVolume = Stored<typeof schema>;
export type LocalVolumeSpec = z.output<typeof spec>;
export type ImportSpec = z.output<typeof importSpec>;
export type ClaimRef = z.output<typeof claimRef>;

const newSize = field.celQuantity('self.spec.size');

export const localVolumes = define({
  kind: 'LocalVolume',
  shortNames: ['lvol'],
  namespaced: false,
  schema,
  rules: [
    ...placeRules,
    // After a switch, the status names the former storage until the next agent has reported.
    { ...field.agreesWithStatus, rule: `${field.agreesWithStatus.rule} || has(self.status.move)` },
    {
      rule:
        '!has(oldSelf.status) || !has(oldSelf.status.capacity) || ' +
        `!${newSize}.isLessThan(${field.celQuantity('oldSelf.spec.size')}) || ` +
        `!${newSize}.isLessThan(quantity(oldSelf.status.capacity))`,
      message: 'size cannot go below what is allocated (status.capacity)',
      fieldPath: '.spec.size',
    },
  ],
  selectableFields: ['.spec.nodeName', '.spec.poolName', '.spec.volumeID', '.status.servedBy'],
  columns: [
    { name: 'Node', jsonPath: '.spec.nodeName' },
    { name: 'Pool', jsonPath: '.spec.poolName' },
    { name: 'Capacity', jsonPath: '.status.capacity' },
    { name: 'Phase', jsonPath: '.status.phase' },
    conditionColumn('Reason', 'Ready', 'reason'),
    { name: 'Claim', jsonPath: '.status.claim' },
    { name: 'Policy', jsonPath: '.spec.deletionPolicy' },
    { name: 'Publish', jsonPath: '.spec.publish', priority: 1 },
    { name: 'Path', jsonPath: '.status.path', priority: 1 },
    conditionColumn('Message', 'Ready', 'message'),
  ],
});

/**
 * Whether this is the copy of a move that version 0.2.0 began, which had no LocalReplicas. It is neither filled nor
 * published, and controller/replica/legacy.ts ends it.
 */
export function isLegacyCopy({ spec }: LocalVolume): boolean {
  return spec.source?.moveName !== undefined;
}

/** Whether the volume only serves a Job of a backup or a restore. */
export function isTemporary({ spec }: { spec: Pick<LocalVolumeSpec, 'temporaryFor'> }): boolean {
  return spec.temporaryFor !== undefined;
}

/** Whether the volume is a backup's snapshot of another, and so holds nothing that the other has not had. */
export function isTemporarySnapshot(volume: LocalVolume): boolean {
  return isTemporary(volume) && volume.spec.source?.instant !== undefined;
}

/** Whether the volume is in a move that version 0.2.0 began, so that its `copyName` is that of a LocalVolume. */
export function isLegacyMove({ status }: LocalVolume): boolean {
  return status?.move?.copyName?.startsWith('copy-of-') ?? false;
}

/** Whether the volume is in a move or a restore, and its spec already names the new storage. */
export function hasSwitched({ spec, status }: LocalVolume): boolean {
  return status?.move !== undefined && spec.volumeID !== status.move.from.volumeID;
}

/** Whether the volume's move may yet switch it to this replica. */
export function awaitsReplica(volume: LocalVolume | undefined, replicaName: string): boolean {
  const move = volume?.status?.move;
  return volume !== undefined && move?.copyName === replicaName && move.stage !== 'Returning' && !hasSwitched(volume);
}

/** Whether the volume's move has asked for its storage to be fenced. */
export function wantsFence(volume: LocalVolume): boolean {
  const stage = volume.status?.move?.stage;
  return (stage === 'Fencing' || stage === 'Switching') && !hasSwitched(volume);
}

/** Whether the volume's move keeps it from having a PersistentVolume. */
export function isWithheld(volume: LocalVolume): boolean {
  return volume.status?.move?.stage === 'Stopping' || wantsFence(volume);
}

/**
 * Whether a move or a restore has the volume. One that has been called off hands it back only once it can be published,
 * so that does not count for a volume whose storage is gone.
 */
export function isEnlisted(volume: LocalVolume): boolean {
  const stage = volume.status?.move?.stage;
  return stage !== undefined && !(stage === 'Returning' && isLostOrOrphaned(volume));
}

/** Joins lists of restores' notes, the oldest first. */
export function withRestoreNotes(...lists: (string[] | undefined)[]): string[] {
  return [...new Set(lists.flatMap((notes) => notes ?? []))].slice(-field.MAX_RESTORE_NOTES);
}

/** Whether the volume's storage or its Node is gone, for now or for good. */
export function isLostOrOrphaned({ status }: LocalVolume): boolean {
  return status?.phase === 'Lost' || status?.phase === 'Orphaned';
}

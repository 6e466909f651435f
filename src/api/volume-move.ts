// The fields that switches and copies across nodes use, in LocalVolumes and LocalReplicas.
import * as z from 'zod';
import { celUnchanged, keyFingerprint, namespacedName, optionalString, type Rule } from './fields.ts';

const place = z.object({
  nodeName: z.string().max(253).describe('Its node.'),
  poolName: z.string().max(253).describe('Its pool.'),
  volumeID: z.string().max(129).describe('Its ID.'),
});

export const MAX_SAVED_METADATA = 65_536;

const plainName = {
  namespace: z.string().max(253).describe('Its namespace.'),
  name: z.string().max(253).describe('Its name.'),
};

/** A move takes all of this along. In a restore it belongs to the data, and so changes with it. */
const traits = z.object({
  disk: optionalString('In a discovery pool: its entry.', 255),
  mountOptions: z.array(z.string().max(256)).max(32).optional().describe('Its mount options.'),
  secretRef: z.object(plainName).optional().describe('If it is encrypted: the Secret that opens it.'),
  keyFingerprint,
});

const restore = z.object({
  namespace: z.string().max(253).describe('The namespace of the LocalRestore.'),
  note: z.string().max(64).describe('What the switch adds to spec.restores.'),
  incoming: traits
    .extend({
      recordName: optionalString('The LeakedVolume that has it, if it is deleted data.', 253),
      retain: z.boolean().optional().describe('It was being kept, so the volume turns Retain.'),
      restores: z.array(z.string().max(64)).max(256).optional().describe("That record's notes of restores."),
    })
    .optional()
    .describe('The data that it is switched to.'),
  replaced: traits
    .extend({
      reason: z.enum(['Deleted', 'Retained', 'NodeRemoved', 'StorageMissing']).describe('The reason of its record.'),
      size: z.string().max(32).describe('Its size.'),
      diskID: optionalString('For a discovered device: its WWN or serial number.', 4096),
    })
    .optional()
    .describe('The data that it leaves, for the record.'),
});

const move = z.object({
  name: z.string().max(253).describe('The LocalMove or LocalRestore.'),
  uid: z.string().max(64).describe('Its UID.'),
  stage: z
    .enum(['Copying', 'Stopping', 'Fencing', 'Switching', 'Returning'])
    .describe('From Stopping until the switch, it has no PersistentVolume. Returning: that is called off.'),
  restore: restore.optional().describe('Set if it is a LocalRestore.'),
  copyName: optionalString('The LocalReplica that it is to be switched to, unless the data is on record.', 253),
  from: place.describe('The storage that it leaves.'),
  to: place.optional().describe('The storage that it is switched to.'),
  fence: optionalString('The fence under which that was verified.', 64),
  savedMetadata: optionalString(
    'What the next PersistentVolume takes over from the last, as JSON.',
    MAX_SAVED_METADATA,
  ),
});

const fence = z.string().max(64);

export const copyProgress = z.object({
  step: z
    .enum(['Filling', 'Checking', 'CaughtUp', 'Verified'])
    .describe('The first pass; comparing checksums; little is left; it equals the fenced source.'),
  offset: z.int().optional().describe('Where a first pass over a device resumes.'),
  bytesDone: z.int().describe('How much of the present pass is done.'),
  bytesTotal: z.int().describe('How much the present pass has to go through.'),
  bytesSent: z.int().describe('How much has been sent in all.'),
  bytesPerSecond: z.int().optional().describe('The present rate of the pass.'),
  fence: fence.optional().describe('The fence under which it was verified.'),
});

export const copyOrder = z.object({
  bytesPerSecond: z.int().optional().describe('The most to copy in a second.'),
  refreshSeconds: z.int().optional().describe('While many moves wait: the least time between two passes.'),
  fence: fence.optional().describe('The source is fenced, so the last pass can begin.'),
});

export const successor = z.object({
  name: z.string().max(253).describe('The LocalVolume.'),
  uid: z.string().max(64).describe('Its UID.'),
  volumeID: optionalString('The storage that it had then.', 129),
  claim: z.object(namespacedName).optional().describe('The claim that it had then.'),
});

export const moveStatusFields = {
  move: move.optional().describe('Set while a LocalMove or a LocalRestore has the volume.'),
  fence: fence.optional().describe('Names the fence that the agent has put on the storage, for a switch.'),
  copy: copyProgress.optional().describe("On a restore or a clone across nodes: the agent's progress."),
  // The agents of version 0.2.0 are not ready under a CRD that lacks a field of theirs.
  copyOrder: copyOrder.omit({ refreshSeconds: true }).optional().describe('Only an earlier release wrote this.'),
  usedWith: z
    .array(z.string().max(253))
    .max(64)
    .optional()
    .describe('The other claims of its last pod, which move with it.'),
};

export type VolumeMove = z.output<typeof move>;
export type RestoreSwitch = z.output<typeof restore>;
/** The volume whose data is at least as new as that of a replica or a kept source. */
export type Successor = z.output<typeof successor>;
export type CopyProgress = z.output<typeof copyProgress>;

/** Names the procedure that has the volume, for messages. */
export function describeProcedure({ name, restore }: VolumeMove): string {
  return restore ? `LocalRestore ${restore.namespace}/${name}` : `LocalMove ${name}`;
}

const PLACE = ['nodeName', 'poolName', 'volumeID'];
const ANNOUNCED = [
  'has(oldSelf.status) && has(oldSelf.status.move) && has(oldSelf.status.move.to) && has(self.spec.volumeID)',
  "oldSelf.status.move.stage == 'Switching'",
  ...PLACE.map((name) => `self.spec.${name} == oldSelf.status.move.to.${name}`),
].join(' && ');

const unlessAnnounced = (name: string, unchanged: string, message: string): Rule => ({
  rule: `${unchanged} || (${ANNOUNCED})`,
  message,
  fieldPath: `.spec.${name}`,
});

/** A volume's place changes only to the one that the controller has announced in its status. */
export const placeRules: Rule[] = [
  ...['nodeName', 'poolName'].map((name) =>
    unlessAnnounced(
      name,
      `self.spec.${name} == oldSelf.spec.${name}`,
      `${name} is immutable; a LocalMove changes it, and takes the data along`,
    ),
  ),
  unlessAnnounced(
    'volumeID',
    "!has(oldSelf.spec.volumeID) || oldSelf.spec.volumeID == '' || " +
      '(has(self.spec.volumeID) && self.spec.volumeID == oldSelf.spec.volumeID)',
    'volumeID is immutable once it is set',
  ),
  unlessAnnounced('disk', celUnchanged('spec.disk'), 'disk is immutable'),
  {
    // With no PersistentVolume, nothing would make the new claim wait for the old one to go.
    rule:
      "!has(oldSelf.status) || !has(oldSelf.status.move) || !(oldSelf.status.move.stage in ['Fencing', 'Switching']) || " +
      '!has(oldSelf.spec.claimRef) || !has(oldSelf.spec.claimRef.uid) || ' +
      '(has(self.spec.claimRef) && self.spec.claimRef == oldSelf.spec.claimRef)',
    message:
      'claimRef cannot change while a LocalMove or a LocalRestore switches the volume; try again when that has ended',
    fieldPath: '.spec.claimRef',
  },
];

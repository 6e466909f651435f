import * as z from 'zod';
import * as field from './fields.ts';

export const volumeSource = z
  .object({
    volumeName: field.objectName('A LocalVolume to clone.').optional(),
    snapshot: z.object(field.namespacedName).optional().describe('A LocalSnapshot to restore.'),
    copyAcrossNodes: z
      .boolean()
      .optional()
      .describe('Fetch the data from the agent of a source on any node, or in any pool. It needs moves.enabled.'),
    changeVolumeMode: z.boolean().optional().describe('Allow another volumeMode than the source has.'),
    instant: z
      .object({
        volumeID: z.string().max(129).describe("The source's storage. Any other is not copied."),
        volumeNames: z
          .array(z.string().max(253))
          .max(16)
          .describe('All LocalVolumes that are cut at this instant, this one too.'),
      })
      .optional()
      .describe('It is a temporary snapshot for a backup, which thick storage can have too.'),
    moveName: field.optionalString("Only an earlier release wrote this, on a move's copy.", 253),
  })
  .meta({
    description: 'Start as a copy of thin storage, which lies in the same pool on the same node unless told.',
    ...field.rules({
      rule: 'has(self.volumeName) != has(self.snapshot)',
      message: 'set exactly one of volumeName and snapshot',
    }),
  });

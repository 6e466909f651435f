import * as z from 'zod';
import { conditionsField } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import { parseDuration } from './duration.ts';
import * as field from './fields.ts';
import { lvm } from './pool-lvm.ts';
import { effectiveLimits, type WithAttributes } from './publishing.ts';
import { labelSelector } from './selector.ts';

function hostPath(description: string) {
  const message = 'must be an absolute path below "/", with no "." or ".." part and no trailing "/"';
  return field.text(description, 512, String.raw`^(/\.?[^/.\x00-\x1f][^/\x00-\x1f]*)+$`, message);
}

const directory = z
  .object({
    path: hostPath('The directory on the host. Immutable.'),
    shared: z.boolean().default(false).describe('The same filesystem is mounted here on every node. Immutable.'),
  })
  .meta({ description: 'Directories below a path.', ...field.rules(...field.immutable('path', 'shared')) });

const discovery = z
  .object({
    path: hostPath('The directory whose entries are mount points or links to disks. Immutable.'),
    storageClassName: field.nameOrEmpty('The class of the volumes found from now on.').default(''),
    accessModes: z
      .array(z.enum(['ReadWriteOnce', 'ReadWriteOncePod']))
      .min(1)
      .max(1)
      .optional()
      .describe('The one access mode of the volumes found from now on; ReadWriteOnce when left out.'),
  })
  .meta({ description: 'One volume for each disk found.', ...field.rules(...field.immutable('path')) });

export const MAX_DELETION_DELAY = '365d';

const DELAY_FORM = '^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$';
// CEL's durations have no days, so those are taken off the front and counted apart.
const DELAY_DAYS = "(self.contains('d') ? int(self.split('d')[0]) : 0)";
const DELAY_REST = "duration('0s' + self.substring(self.indexOf('d') + 1)).getSeconds()";

const deletionDelay = z
  .string()
  .max(32)
  .meta({
    description: 'For how long deleted data can be undeleted, such as 90m, 24h or 7d. Left out or 0s: not at all.',
    ...field.rules(
      {
        rule: `self != '' && self.matches(r'${DELAY_FORM}')`,
        message:
          'must be a duration in whole days, hours, minutes or seconds, such as 7d, 24h or 1h30m, with no sign or space',
      },
      {
        rule: `!self.matches(r'${DELAY_FORM}') || ${DELAY_DAYS} * 86400 + ${DELAY_REST} <= ${parseDuration(MAX_DELETION_DELAY) / 1000}`,
        message: `must be at most ${MAX_DELETION_DELAY}; to keep data for good, use the policy Retain`,
      },
    ),
  });

const spec = z
  .object({
    nodeSelector: labelSelector.optional().describe('The nodes that get new volumes. Empty is every node.'),
    lvm: lvm.optional(),
    directory: directory.optional(),
    discovery: discovery.optional(),
    reserve: field.quantity('Space on each node that is never handed out.', { allowZero: true }).default('0'),
    wipe: z
      .enum(['Zero', 'Discard', 'Signatures'])
      .default('Zero')
      .describe('How a device is cleaned. Only Zero promises that the next volume cannot read this one.'),
    deletionDelay: deletionDelay.optional(),
    keptDataPercent: z
      .int()
      .min(0)
      .max(100_000)
      .optional()
      .describe(
        "What a namespace's snapshots and its deleted and replaced data may book here, as a percentage of its storage quota; 200 when left out.",
      ),
    holdDeletion: z.boolean().default(false).describe('Start no deletion and destroy nothing; during a restore, say.'),
    ephemeral: z
      .boolean()
      .default(false)
      .describe('The disks die with their node, so a claim whose node is gone is deleted after the grace.'),
  })
  .meta({
    description: 'Where the storage is, and how it is treated.',
    ...field.rules(
      {
        rule: '[has(self.lvm), has(self.directory), has(self.discovery)].exists_one(set, set)',
        message: 'set exactly one of lvm, directory and discovery',
      },
      {
        rule: 'has(self.lvm) == has(oldSelf.lvm) && has(self.directory) == has(oldSelf.directory)',
        message: 'a pool cannot change between lvm, directory and discovery',
      },
      {
        rule: '!self.ephemeral || !has(self.directory) || !self.directory.shared',
        message: 'a shared directory outlives its nodes, so it cannot be ephemeral',
        fieldPath: '.ephemeral',
      },
    ),
  });

const status = z.object({
  type: z.enum(['Thick', 'Thin', 'Directory', 'Shared', 'Discovery']).optional().describe('The kind of storage.'),
  nodes: z.int().optional().describe('How many selected nodes have the storage and a live agent.'),
  servedBy: field.servedBy,
  identity: z.string().optional().describe("In a shared pool: the filesystem's marker, which every node must see."),
  waitingNodes: z
    .array(
      z.object({ name: z.string().describe('The node.'), heldBy: z.string().describe('The node whose mark it sees.') }),
    )
    .optional()
    .describe("Nodes that see another node's mark on the volume group, and so leave it alone."),
  conditions: conditionsField('Ready: whether some node can make volumes, or the pool still waits for its first node.'),
});

const schema = z
  .object({ spec, status: status.optional().describe('The pool over all nodes. Each LocalNode has the details.') })
  .describe('Where storage may come from on each node.');

export type LocalPool = Stored<typeof schema>;

export const localPools = define({
  kind: 'LocalPool',
  shortNames: ['lpool'],
  namespaced: false,
  schema,
  columns: [
    { name: 'Type', jsonPath: '.status.type' },
    { name: 'Nodes', jsonPath: '.status.nodes', type: 'integer' },
    conditionColumn('Ready', 'Ready', 'status'),
    conditionColumn('Reason', 'Ready', 'reason'),
    { name: 'Delay', jsonPath: '.spec.deletionDelay', priority: 1 },
    { name: 'Hold', jsonPath: '.spec.holdDeletion', type: 'boolean' },
    conditionColumn('Message', 'Ready', 'message'),
  ],
});

export function isShared(pool: LocalPool | undefined): boolean {
  return pool?.spec.directory?.shared === true;
}

export function deletionDelayMs(pool: LocalPool | undefined): number {
  return parseDuration(pool?.spec.deletionDelay ?? '0s');
}

export function poolType({ spec }: LocalPool): NonNullable<z.output<typeof status>['type']> {
  if (spec.lvm) return spec.lvm.thin ? 'Thin' : 'Thick';
  if (spec.directory) return spec.directory.shared ? 'Shared' : 'Directory';
  return 'Discovery';
}

/** Says why the pool can never hold such a volume, or returns undefined if it can. */
export function poolRefusal(
  pool: LocalPool,
  wanted: WithAttributes & {
    accessModes?: string[];
    volumeMode: string;
    source?: { copyAcrossNodes?: boolean; instant?: object };
  },
): string | undefined {
  const name = pool.metadata.name;
  if (!pool.spec.lvm && (wanted.encryption ?? effectiveLimits(wanted)))
    return `Encryption and IO limits need an LVM pool, and pool ${name} is not one.`;
  // Backup tools ask for ReadOnlyMany, and the node plugin can enforce it.
  const isServed = (mode: string) => !mode.endsWith('Many') || (mode === 'ReadOnlyMany' && wanted.publish === 'CSI');
  const many = wanted.accessModes?.find((mode) => !isServed(mode));
  if (many && !isShared(pool)) {
    return `${many} needs a shared directory pool, and pool ${name} is local to each node. Use ReadWriteOnce.`;
  }
  if (wanted.volumeMode === 'Block' && pool.spec.directory) {
    return `Pool ${name} holds directories, which cannot be Block volumes. Use Filesystem, or an LVM pool.`;
  }
  const { source } = wanted;
  if (!source || pool.spec.lvm?.thin) return undefined;
  if (source.copyAcrossNodes ?? source.instant)
    return pool.spec.lvm ? undefined : `A restore or a clone needs an LVM pool, and pool ${name} is not one.`;
  return `Snapshots and clones need a thin pool, and pool ${name} is not one.`;
}

export function locationOf({ spec }: LocalPool): string {
  return spec.lvm?.volumeGroup ?? spec.directory?.path ?? spec.discovery?.path ?? '';
}

import * as z from 'zod';
import { conditionsField } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import { volumeMode } from './fields.ts';

const disk = z.object({
  name: z.string().describe('The discovery entry, or the stable device path.'),
  state: z
    .enum(['Offered', 'Taken', 'Rejected'])
    .describe('Offered disks are about to become volumes, or to join the group.'),
  reason: z.string().optional().describe('Why it was rejected.'),
  size: z.string().optional().describe('Its size.'),
  volumeMode: volumeMode.optional().describe('What a volume on it would be.'),
  diskID: z.string().optional().describe('The WWN or serial number of a device that a discovery pool offers.'),
});

const member = z.object({
  name: z.string().describe('Its stable name, or the one that it last had.'),
  uuid: z.string().describe('The UUID of its physical volume.'),
  path: z.string().optional().describe("The kernel's name for it, while it is plugged in."),
  state: z
    .enum(['Active', 'Missing', 'Retiring'])
    .describe('A missing disk that is being retired is Retiring, and has no path.'),
  size: z.string().describe('Its size.'),
  used: z.string().describe('How much of it LVs have.'),
  moved: z.string().optional().describe('How much of that the present step of its retirement has copied.'),
  wipedPercent: z.number().optional().describe('How much of its free space has been wiped, while that is under way.'),
  unused: z.string().optional().describe('By how much it has grown without the group using that; see lvm.extend.'),
  message: z.string().optional().describe('Why its retirement waits, or why it takes no volumes.'),
  volumes: z
    .array(z.string())
    .optional()
    .describe(
      'The volumes, snapshots (NAMESPACE/NAME) and replicas (LocalReplica NAME) that lie on it. Left out in a group of one disk.',
    ),
  awaitedBy: z
    .array(z.string())
    .optional()
    .describe('Those of them that wait, as this disk may have writes that their other RAID legs lack.'),
  otherWritesOf: z
    .array(z.string())
    .optional()
    .describe('Those of them that have gone on without this disk, although it has writes that their other legs lack.'),
});

const pool = z.object({
  name: z.string().describe('The LocalPool.'),
  health: z
    .enum(['Healthy', 'Degraded', 'Missing', 'Unknown'])
    .describe('Degraded: present, with a problem. Missing: not on this node. Unknown: the disks could not be read.'),
  message: z.string().optional().describe('What is wrong.'),
  observedGeneration: z
    .int()
    .optional()
    .describe("The pool's generation at the last scan, while it has lvm.add or lvm.retire for this node."),
  location: z.string().describe('The volume group or the path.'),
  identity: z.string().optional().describe("The volume group's UUID or the directory's marker, as last seen."),
  size: z.string().optional().describe('The size of the storage.'),
  free: z.string().optional().describe('What new volumes can get, after the reserve and the overcommit limit.'),
  largestVolume: z.string().optional().describe('The largest one volume that fits.'),
  limit: z.string().optional().describe('In a thin pool: the setting that bounds that.'),
  nearLimit: z.string().optional().describe('In a thin pool: why schedules add no more snapshots, if they do not.'),
  thin: z
    .object({
      dataPercent: z.int().describe('How much of the data area is written.'),
      metadataPercent: z.int().describe('How much of the metadata area is used.'),
      pressure: z
        .enum(['NearlyFull', 'Full'])
        .optional()
        .describe('Writes are about to fail for lack of space, or do. Each claim in the pool is told.'),
    })
    .optional()
    .describe('The real use of a thin pool.'),
  raid: z
    .object({
      degradedVolumes: z.int().describe('The volumes that work, but lack a leg or their checksums.'),
      syncPercent: z
        .int()
        .optional()
        .describe('How far the slowest rebuild or synchronisation is, while there is one.'),
      scrubMismatches: z.int().describe('The sectors in which the last scrubs found legs to differ.'),
      integrityMismatches: z
        .int()
        .describe('The reads that have failed their checksum since the volumes were activated.'),
    })
    .optional()
    .describe("The state of the RAID under the pool's volumes."),
  group: z
    .object({
      disks: z.array(z.string()).describe('Its disks, as last seen.'),
      members: z.array(member).optional().describe('The same in detail.'),
      sequence: z.int().optional().describe("The sequence number of LVM's metadata at the last scan."),
      heldBy: z.string().optional().describe('The other node that has marked it, so that this one changes nothing.'),
    })
    .optional()
    .describe('The volume group of an LVM pool.'),
  disks: z.array(disk).optional().describe('The disks that were taken or rejected.'),
  failedChecks: z
    .array(z.object({ name: z.string().describe('The check.'), message: z.string().describe('What to mend.') }))
    .optional()
    .describe('What the pool needs of the host and does not find.'),
});

const status = z.object({
  agentVersion: z.string().optional().describe("The agent's version."),
  metadataOnly: z.boolean().optional().describe('The agent activates, wipes and formats nothing.'),
  tools: z.record(z.string(), z.string()).optional().describe("The versions of the host's tools."),
  moves: z
    .object({
      address: z.string().max(300).describe('Where other agents reach it, as HOST:PORT.'),
      publicKey: z.string().max(1024).describe('Its key until it restarts, as base64 of the SubjectPublicKeyInfo.'),
    })
    .optional()
    .describe('Set if the agent takes part in moves.'),
  csi: z.boolean().optional().describe('The agent serves the CSI node plugin.'),
  temporarySnapshots: z.boolean().optional().describe('The agent takes the snapshots that backups read.'),
  unusedDisks: z
    .array(
      z.object({
        name: z.string().describe('Its stable name.'),
        path: z.string().describe("The kernel's name for it."),
        size: z.string().describe('Its size.'),
      }),
    )
    .optional()
    .describe('The disks on which udev sees nothing, if the node has an LVM pool.'),
  summary: z.string().optional().describe('The pools in one line.'),
  pools: z.array(pool).optional().describe('Each pool that selects this node or has storage on it.'),
  conditions: conditionsField('StorageReady: whether every pool is healthy and every host check passes.'),
});

const schema = z
  .object({ status: status.optional().describe("The agent's latest report.") })
  .describe('What the agent sees on the Node of the same name.');

export type LocalNode = Stored<typeof schema>;
export type MemberReport = z.output<typeof member>;
export type PoolReport = z.output<typeof pool>;

export const localNodes = define({
  kind: 'LocalNode',
  shortNames: ['lnode'],
  namespaced: false,
  schema,
  columns: [
    conditionColumn('Healthy', 'StorageReady', 'status'),
    { name: 'Pools', jsonPath: '.status.summary' },
    { name: 'Version', jsonPath: '.status.agentVersion', priority: 1 },
    conditionColumn('Message', 'StorageReady', 'message'),
  ],
});

export function poolReport(node: LocalNode | undefined, poolName: string): PoolReport | undefined {
  return node?.status?.pools?.find((report) => report.name === poolName);
}

/** Whether the agent found the pool's volume group or directory on its node. */
export function isPresent(report: PoolReport | undefined): boolean {
  return report?.health === 'Healthy' || report?.health === 'Degraded';
}

/** Says why no pod on this node can use a volume that is published through CSI, if so. */
export function whyNoCSI(nodeName: string, node: LocalNode | undefined): string | undefined {
  return node?.status?.csi ? undefined : `The agent on node ${nodeName} serves no CSI. Set csi.enabled in the chart.`;
}

/** Says why the node's agent can neither fill a LocalReplica nor serve one, if it is too old for that. */
export function whyNoReplicas(nodeName: string, node: LocalNode | undefined): string | undefined {
  // The agents of both 0.1.0 and 0.2.0 report this version.
  if (node?.status?.agentVersion !== '0.1.0') return undefined;
  return `The agent on node ${nodeName} is of an earlier release, which knows no LocalReplicas. Upgrade it.`;
}

/**
 * Whether room has changed by under 1%. Reporting that can wait, because the agent checks the real room when it
 * allocates.
 */
export function isSlightChange(beforeBytes: number, afterBytes: number): boolean {
  return beforeBytes === afterBytes || Math.abs(afterBytes - beforeBytes) < beforeBytes / 100;
}

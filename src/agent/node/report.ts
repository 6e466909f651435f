import { fails, holds, withFindings } from '../../api/conditions.ts';
import { parseVolumeID } from '../../api/identity.ts';
import { isSlightChange, localNodes, poolReport, type LocalNode, type PoolReport } from '../../api/local-node.ts';
import { locationOf } from '../../api/local-pool.ts';
import { attachedID } from '../../api/owner.ts';
import { describeBytes, toBytes, toQuantity } from '../../api/quantity.ts';
import { sameJSON, updateStatus } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { VERSION } from '../../runtime/version.ts';
import { toolVersions } from '../../storage/index.ts';
import type { PoolPresent, UnusedDisk } from '../../storage/inventory.ts';
import type { Context } from '../context.ts';
import { describeUnreadable } from '../pool/locate.ts';
import type { Pool } from '../pool/pool.ts';
import { nearVolumeLimit, volumeLimitProblem } from './volume-limit.ts';

const LONGEST_DELAY_MS = 10_000;

/** Keeps this node's LocalNode in step with what the pools have read. */
export class NodeReport {
  readonly #context: Context;
  #written?: LocalNode;
  #readAt = 0;
  #delayedSince?: number;
  #tools?: Record<string, string>;
  #unusedDisks: UnusedDisk[] = [];

  constructor(context: Context) {
    this.#context = context;
  }

  /** Returns the pool's entry in the LocalNode, which tells a restarted agent what identity the disks had. */
  async lastReport(poolName: string): Promise<PoolReport | undefined> {
    return poolReport(await this.#current(), poolName) ?? this.#reportFromVolumes(poolName);
  }

  /**
   * Takes a directory or discovery pool's identity from its volumes, for when the LocalNode was deleted with its Node.
   * Without it, the directory beneath a missing mount would be set up as a new pool.
   */
  #reportFromVolumes(name: string): PoolReport | undefined {
    const { view } = this.#context;
    const pool = view.pools.get(name);
    const owners = view.owners().filter(({ spec }) => spec.poolName === name);
    const volumeID = owners.map(attachedID).find(Boolean);
    if (!pool || pool.spec.lvm || !volumeID) return undefined;
    return { name, health: 'Unknown', location: locationOf(pool), identity: parseVolumeID(volumeID).poolIdentity };
  }

  /** This is separate from `write`, so that a tool that hangs cannot hold up the report. */
  async readToolVersions(): Promise<void> {
    this.#tools = await toolVersions(this.#context.host);
  }

  async findUnusedDisks({ capabilities: { maintenance } }: Pool): Promise<void> {
    if (maintenance) this.#unusedDisks = await maintenance.findUnusedDisks();
  }

  async write(): Promise<Requeue> {
    const { client, view, pools, settings } = this.#context;
    const node = await this.#current();
    const [full, crowded] = [volumeLimitProblem(this.#context), nearVolumeLimit(this.#context)];
    const reports = view.pools.list().flatMap((resource) => {
      const pool = pools.get(resource.metadata.name);
      if (!pool) return poolReport(node, resource.metadata.name) ?? [];
      return view.isSelectedBy(resource) || pool.identity
        ? describePool(pool, settings.nodeName, { full, crowded })
        : [];
    });
    reports.sort((first, second) => first.name.localeCompare(second.name));
    const delayMs = this.#delayFor(node.status?.pools ?? [], reports);
    if (delayMs > 0) return delayMs;
    this.#delayedSince = undefined;
    const problems = reports.flatMap(({ name, message, failedChecks = [] }) =>
      [message, ...failedChecks.map((check) => check.message)].flatMap((text) => (text ? `Pool ${name}: ${text}` : [])),
    );
    const StorageReady =
      problems.length > 0 ? fails('PoolProblem', problems.join(' ')) : holds('Healthy', 'Every pool is healthy.');
    const unusedDisks = this.#unusedDisks.map(({ sizeBytes, ...disk }) => ({ ...disk, size: toQuantity(sizeBytes) }));
    this.#written = undefined;
    this.#written = await updateStatus(client, localNodes, node, {
      agentVersion: VERSION,
      metadataOnly: settings.metadataOnly,
      tools: this.#tools,
      moves: this.#context.transfers?.endpoint ?? null,
      csi: this.#context.csi ? true : null,
      temporarySnapshots: true,
      unusedDisks: unusedDisks.length > 0 ? unusedDisks : null,
      summary: reports.map(summarize).join(', ') || 'none',
      pools: reports,
      conditions: withFindings(node, { StorageReady }, client.now()),
    });
    return settings.scanIntervalMs;
  }

  /** Returns how long the write can still be put off. That is 0 unless only the free space has changed, and only slightly. */
  #delayFor(before: PoolReport[], after: PoolReport[]): number {
    const rest = (report: PoolReport) => ({
      ...report,
      free: undefined,
      largestVolume: undefined,
      group: {
        ...report.group,
        members: report.group?.members?.map((member) => ({ ...member, used: undefined, volumes: undefined })),
      },
    });
    const isSlight = (field: 'free' | 'largestVolume') =>
      after.every((report, index) => isSlightChange(toBytes(before[index]?.[field] ?? 0), toBytes(report[field] ?? 0)));
    const isRestAlike = sameJSON(before.map(rest), after.map(rest));
    if (sameJSON(before, after) || !isRestAlike || !isSlight('free') || !isSlight('largestVolume')) return 0;
    this.#delayedSince ??= performance.now();
    return this.#delayedSince + Math.min(LONGEST_DELAY_MS, this.#context.settings.scanIntervalMs) - performance.now();
  }

  /** Returns the LocalNode, which is read again once in each scan interval in case it was deleted or restored. */
  async #current(): Promise<LocalNode> {
    const { client, settings } = this.#context;
    if (this.#written && performance.now() - this.#readAt < settings.scanIntervalMs) return this.#written;
    const metadata = { name: settings.nodeName };
    this.#readAt = performance.now();
    this.#written = undefined;
    return (this.#written =
      (await client.get(localNodes, metadata)) ?? (await client.create(localNodes, { metadata })));
  }
}

function summarize({ name, health, free = '0', size = '0', thin }: PoolReport): string {
  if (health === 'Missing' || health === 'Unknown') return `${name}: ${health}`;
  const [left, total] = [describeBytes(toBytes(free)), describeBytes(toBytes(size))];
  // An overcommitted thin pool can give more than its size.
  if (thin) return `${name}: ${left} left to give (${thin.dataPercent}% of ${total} written)`;
  return `${name}: ${left} free of ${total}`;
}

function describeGroup(
  { reading, identity, groupDisks, members, scanned }: Pool,
  nodeName: string,
): PoolReport['group'] {
  const holder = reading.present ? reading.group?.holder : undefined;
  const sequence = scanned?.identity === identity ? scanned?.sequence : undefined;
  return groupDisks && { disks: groupDisks, members, sequence, heldBy: holder === nodeName ? undefined : holder };
}

function describePool(pool: Pool, nodeName: string, node: { full?: string; crowded?: string }): PoolReport {
  const { reading, name, identity, setUpProblem, upkeepProblem, failedChecks } = pool;
  const unreadable = reading.present ? reading.unreadable.map(describeUnreadable) : [];
  const message =
    [...new Set([setUpProblem, reading.problem, upkeepProblem, node.full, ...unreadable])].filter(Boolean).join(' ') ||
    undefined;
  const common = {
    name,
    location: locationOf(pool.resource),
    identity,
    observedGeneration: pool.scannedGeneration,
    message,
    failedChecks,
    group: describeGroup(pool, nodeName),
  };
  if (reading.present === undefined) return { ...common, health: 'Unknown' };

  const disks = reading.disks.map(({ sizeBytes, ...disk }) => ({
    ...disk,
    size: sizeBytes ? toQuantity(sizeBytes) : undefined,
  }));
  if (!reading.present) return { ...common, health: 'Missing', disks };
  return { ...common, health: message ? 'Degraded' : 'Healthy', ...describeSpace(reading, node), disks };
}

function describeSpace(reading: PoolPresent, node: { full?: string; crowded?: string }) {
  const { thin, raid } = reading;
  const percent = (used: number, total: number) => Math.floor((100 * used) / (total || 1));
  return {
    size: toQuantity(reading.sizeBytes),
    free: toQuantity(reading.availableBytes),
    largestVolume: toQuantity(node.full ? 0 : reading.largestVolumeBytes),
    limit: reading.limit,
    nearLimit: thin && (reading.nearLimit ?? node.crowded),
    thin: thin && {
      dataPercent: percent(thin.dataUsedBytes, thin.dataBytes),
      metadataPercent: percent(thin.metadataUsedBytes, thin.metadataBytes),
      pressure: thin.pressure,
    },
    raid: raid && { ...raid, syncPercent: raid.syncPercent && Math.floor(raid.syncPercent) },
  };
}

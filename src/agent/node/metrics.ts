import { basename } from 'node:path';
import { Counter, Histogram, type Registry } from '@prometheus-io/client';
import type { Log } from '../../kube/types.ts';
import { sampledGauge } from '../../runtime/metrics.ts';
import { commandName, type HostOptions } from '../../storage/host/host.ts';
import type { PoolPresent } from '../../storage/inventory.ts';
import type { Context } from '../context.ts';
import type { Pool } from '../pool/pool.ts';

/** Times and counts the commands that the agent runs. */
export function observeCommands(registry: Registry, log: Log, node: string): HostOptions['onCommand'] {
  const common = { labelNames: ['node', 'operation'], registers: [registry] };
  const durations = new Histogram({
    ...common,
    name: 'localvolume_operation_duration_seconds',
    help: 'How long each command on the host took.',
    buckets: [0.025, 0.1, 0.25, 1, 2.5, 10, 60],
  });
  const errors = new Counter({
    ...common,
    name: 'localvolume_operation_errors_total',
    help: 'Commands that failed or timed out.',
  });
  return ({ argv, seconds, failure }) => {
    const labels = { node, operation: basename(commandName(argv)) };
    durations.observe(labels, seconds);
    errors.inc(labels, failure ? 1 : 0);
    log.debug('ran a command', { argv, seconds, failure });
  };
}

export function registerPoolMetrics({ pools, view, settings }: Context, registry: Registry): void {
  const perPool = (name: string, help: string, valueOf: (pool: Pool) => number | undefined) =>
    sampledGauge(registry, `localvolume_${name}`, help, ['node', 'pool'], () =>
      [...pools.values()].flatMap((pool) => {
        const value = pool.identity || view.isSelectedBy(pool.resource) ? valueOf(pool) : undefined;
        return value === undefined ? [] : [[{ node: settings.nodeName, pool: pool.name }, value]];
      }),
    );
  const present = (name: string, help: string, valueOf: (inventory: PoolPresent) => number | undefined) =>
    perPool(name, help, ({ reading }) => (reading.present ? valueOf(reading) : undefined));

  perPool('pool_present', "Whether the pool's storage was found at the last reading.", ({ reading }) =>
    reading.present ? 1 : 0,
  );
  perPool('pool_degraded', 'Whether the pool has a fault other than being full.', (pool) => {
    const { reading } = pool;
    if (!reading.present) return undefined;
    return Number(Boolean(pool.setUpProblem ?? pool.upkeepProblem ?? (reading.problem && !reading.full)));
  });
  perPool('pool_failed_checks', 'Host checks that fail.', ({ failedChecks }) => failedChecks.length);
  perPool(
    'inventory_age_seconds',
    'The age of the last good inventory.',
    (pool) => (Date.now() - pool.lastGoodReadingAt) / 1000,
  );
  present('pool_size_bytes', "The size of the pool's storage.", (pool) => pool.sizeBytes);
  perPool('pool_free_bytes', 'What new volumes can still get. Discovery pools have none.', ({ reading, resource }) =>
    reading.present && !resource.spec.discovery ? reading.availableBytes : undefined,
  );
  for (const [name, [help, valueOf]] of Object.entries(INVENTORY_GAUGES)) present(name, help, valueOf);
}

const INVENTORY_GAUGES: Record<string, [help: string, valueOf: (inventory: PoolPresent) => number | undefined]> = {
  pool_unreadable_volumes: ['Storage with our mark that this release cannot read.', (pool) => pool.unreadable.length],
  thin_data_size_bytes: ["The size of the thin pool's data area.", ({ thin }) => thin?.dataBytes],
  thin_data_used_bytes: ['How much of it is written.', ({ thin }) => thin?.dataUsedBytes],
  thin_booked_bytes: ['The most that it can come to hold.', ({ thin }) => thin?.bookedBytes],
  thin_metadata_size_bytes: ["The size of the thin pool's metadata area.", ({ thin }) => thin?.metadataBytes],
  thin_metadata_used_bytes: ['How much of it is used.', ({ thin }) => thin?.metadataUsedBytes],
  vg_metadata_size_bytes: ["The size of the volume group's metadata area.", (pool) => pool.groupMetadata?.sizeBytes],
  vg_metadata_free_bytes: ['How much of it is free.', (pool) => pool.groupMetadata?.freeBytes],
  pool_missing_disks: [
    'The disks that the volume group lacks.',
    ({ group }) => group?.members.filter(({ path }) => !path).length,
  ],
  pool_retiring_bytes: [
    'What has yet to leave the disks that are being retired.',
    ({ group }) =>
      group?.members.reduce(
        (total, { state, usedBytes, movedBytes = 0 }) => total + (state === 'Retiring' ? usedBytes - movedBytes : 0),
        0,
      ),
  ],
  raid_degraded_volumes: ['Volumes that work, but lack a leg or their checksums.', ({ raid }) => raid?.degradedVolumes],
  raid_sync_ratio: [
    'How far the slowest rebuild is.',
    ({ raid }) => (raid?.syncPercent === undefined ? undefined : raid.syncPercent / 100),
  ],
  raid_scrub_mismatches: [
    'The sectors in which the last scrubs found legs to differ.',
    ({ raid }) => raid?.scrubMismatches,
  ],
  raid_integrity_mismatches: ['The reads that have failed their checksum.', ({ raid }) => raid?.integrityMismatches],
  thin_growth_blocked: [
    'Whether a thin pool that grows by itself needs to, and cannot.',
    ({ thin }) => thin && Number(thin.cannotGrow ?? 0),
  ],
};

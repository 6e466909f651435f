import type { Registry } from '@prometheus-io/client';
import { sampledGauge, type Sample } from '../../runtime/metrics.ts';
import type { FilesystemUsage } from '../../storage/host/tasks/directories.ts';
import type { StoredVolume } from '../../storage/inventory.ts';
import type { Context } from '../context.ts';
import { volumesIn } from './volumes.ts';

const LABELS = ['node', 'pool', 'namespace', 'claim', 'volume'] as const;

type ValueOf = (usage: FilesystemUsage | undefined, stored: StoredVolume) => number | undefined;

/** A figure that is not known has no series, so that nothing takes it for a full volume. */
const GAUGES: Record<string, [help: string, valueOf: ValueOf]> = {
  used_bytes: ["What a mounted volume's files take.", (usage) => usage?.usedBytes],
  available_bytes: ['What a pod can still write to it.', (usage) => usage?.freeBytes],
  capacity_bytes: ['The size of its filesystem.', (usage) => usage?.totalBytes],
  inodes: ['Its inodes.', (usage) => (usage?.totalInodes ? usage.totalInodes : undefined)],
  inodes_used: [
    'How many of them are taken.',
    (usage) => (usage?.totalInodes ? usage.totalInodes - usage.freeInodes : undefined),
  ],
  thin_bytes: ['What a volume maps of its thin pool, alone or with its snapshots.', (_, stored) => stored.thinBytes],
};

export function registerUsageMetrics(context: Context, registry: Registry): void {
  const samples = (valueOf: ValueOf) =>
    [...context.pools.values()].flatMap((pool) =>
      volumesIn(context, pool).flatMap(({ volume: { metadata, spec }, stored }): Sample<(typeof LABELS)[number]>[] => {
        const value = valueOf(pool.usage.get(stored.key), stored);
        const { namespace = '', name: claim = '' } = spec.claimRef ?? {};
        const place = { node: context.settings.nodeName, pool: pool.name };
        return value === undefined ? [] : [[{ ...place, namespace, claim, volume: metadata.name }, value]];
      }),
    );
  for (const [name, [help, valueOf]] of Object.entries(GAUGES))
    sampledGauge(registry, `localvolume_volume_${name}`, help, [...LABELS], () => samples(valueOf));
}

import type { PoolPresent, StoredVolume } from '../backend.ts';
import type { DirectoryRecord } from '../files/format.ts';
import type { HostFiles, Space } from '../files/host-files.ts';
import { MountUse } from '../files/mount-use.ts';
import type { OpenPool } from '../files/pool-root.ts';
import type { Listing } from '../files/records.ts';
import type { Fs } from '../files/threads.ts';
import { hasProjectQuota, isEnforced } from './quota.ts';

/** Sizes are promises: neither more than the filesystem has left to promise, nor more than it has free. */
export function availableBytes(space: Space, records: DirectoryRecord[], reserveBytes: number): number {
  const promised = records.reduce((sum, record) => sum + record.sizeBytes, 0);
  return Math.max(0, Math.min(space.totalBytes - promised, space.freeBytes) - reserveBytes);
}

export function whyReadOnly({ mount }: OpenPool): string | undefined {
  return mount.options.includes('ro') ? `The filesystem at ${mount.mountPoint} is read-only.` : undefined;
}

export async function describeVolumes(
  files: HostFiles,
  pool: OpenPool,
  { records, unreadable, strays }: Listing<DirectoryRecord>,
  shared: boolean,
): Promise<Pick<PoolPresent, 'volumes' | 'unreadable'>> {
  const pathOf = (key: string) => `${pool.home}/${key}`;
  const keys = [...records.map(({ key }) => key), ...strays];
  const quota = hasProjectQuota(pool.mount);
  const seen = await files.run(
    lookAt,
    keys.map((key) => files.host.file(pathOf(key))),
    quota,
  );
  const use = new MountUse(pool.mounts);
  const volumes = records.map((record, index): StoredVolume => {
    const { poolIdentity, key, poolName, owner, state, sizeBytes } = record;
    const path = pathOf(key);
    const { holders, nestedMounts } = use.of(pool.mount, path);
    const { problem, limitBytes = Infinity, ...nature } = seen[index] ?? {};
    return {
      ...{ poolIdentity, key, poolName, owner, state, sizeBytes, path, nestedMounts },
      volumeMode: 'Filesystem',
      active: true,
      sizeEnforced: record.projectID !== undefined && isEnforced(limitBytes, sizeBytes),
      // Other nodes' mounts cannot be seen from here.
      holders: shared && holders.length === 0 ? undefined : holders,
      ...(problem && state === 'ready' && { unavailable: `${path} ${problem}`, ...nature }),
    };
  });
  const unrecorded = strays
    .filter((_, index) => !seen[records.length + index]?.problem)
    .map((key) => ({ name: pathOf(key), key, problem: `the directory has no record (${key}.json)` }));
  return { volumes, unreadable: [...unreadable, ...unrecorded] };
}

type Sight = Pick<StoredVolume, 'unexamined' | 'dataGone'> & { problem?: string; limitBytes?: number };

function lookAt(fs: Fs, paths: string[], quota: boolean): Sight[] {
  return paths.map((path) => {
    try {
      const stat = fs.lstatSync(path, { throwIfNoEntry: false });
      if (!stat) return { problem: 'is gone', dataGone: true };
      if (!stat.isDirectory()) return { problem: 'is no longer a directory' };
      const space = quota ? fs.statfsSync(path) : undefined;
      return { limitBytes: space && space.blocks * space.bsize };
    } catch (error) {
      return { problem: `cannot be read: ${(error as Error).message}`, unexamined: true };
    }
  });
}

// Finds out whether the filesystem of a volume can still be written to. It writes nothing itself.
import { devicesStackedOn, kernelNameOf } from '../host/devices.ts';
import { HostFiles } from '../host/files.ts';
import type { Host } from '../host/host.ts';
import { readAllMounts } from '../host/kubelet.ts';
import { deviceNumber, type Mount } from '../host/mounts.ts';
import type { FilesystemUsage } from '../host/tasks/directories.ts';
import { textUnlessGone, unlessGone } from '../host/unless-gone.ts';
import type { StoredVolume } from '../inventory.ts';

export type FilesystemHealth =
  /** Nothing has it mounted for writing, so it cannot be measured. */
  | { state: 'NotMounted' }
  /** `cause` completes the sentence "Its filesystem …". */
  | { state: 'Failed'; cause: string }
  /** `hostMount` is where the host's tools find a filesystem that has a device of its own. */
  | { state: 'Mounted'; usage: FilesystemUsage; hostMount?: string };

const NOT_MOUNTED: FilesystemHealth = { state: 'NotMounted' };

/** Reads the mount tables once, and returns the function that examines the filesystem of one of the pool's volumes. */
export async function probeFilesystems(host: Host, poolName: string) {
  const files = new HostFiles(host, `A filesystem in pool ${poolName}`);
  const mounts = Map.groupBy(await readAllMounts(host), ({ device }) => device);
  // All the directories of a pool are on one device, which is examined once.
  const failures = new Map<string, Promise<string | undefined>>();
  const failureOn = (device: string) => {
    const failure = failures.get(device) ?? failureOf(host, mounts.get(device)?.[0]);
    failures.set(device, failure);
    return failure;
  };
  return async ({ path, fsType, holders }: StoredVolume): Promise<FilesystemHealth> => {
    // Most LVs of a large pool may be closed, and looking at each would cost a call to a thread.
    if (fsType && holders?.length === 0) return NOT_MOUNTED;
    const location = await files.locate(path);
    if (location.kind === 'directory') return measure(files, failureOn, host.file(location.path));
    if (location.kind !== 'device') return NOT_MOUNTED;
    const own = deviceNumber(location.rdev);
    // An encrypted volume is mounted through a device on top of its own.
    const devices = [own, ...(await devicesStackedOn(host, own)).map(({ device }) => device)];
    const mount = devices.flatMap((device) => mounts.get(device) ?? [])[0];
    if (mount?.options[0] !== 'rw') return NOT_MOUNTED;
    const health = await measure(files, failureOn, mount.seenAt, mount.device);
    const isOnHost = mount.seenAt === host.file(mount.mountPoint);
    return health.state === 'Mounted' && isOnHost ? { ...health, hostMount: mount.mountPoint } : health;
  };
}

async function measure(
  files: HostFiles,
  failureOn: (device: string) => Promise<string | undefined>,
  path: string,
  expectedDevice?: string,
): Promise<FilesystemHealth> {
  try {
    const { usage, dev } = await files.run('measureMount', path);
    const device = deviceNumber(dev);
    // It was unmounted meanwhile, so the figures are those of the filesystem beneath.
    if (device !== (expectedDevice ?? device)) return NOT_MOUNTED;
    const cause = await failureOn(device);
    return cause ? { state: 'Failed', cause } : { state: 'Mounted', usage };
  } catch (error) {
    const { code } = ((error as Error).cause ?? {}) as NodeJS.ErrnoException;
    // This is how xfs answers once it has shut itself down.
    if (code === 'EIO') return { state: 'Failed', cause: 'has shut down after an error' };
    if (code === 'ENOENT') return NOT_MOUNTED;
    throw error;
  }
}

/** `first` is the oldest mount of the device. */
async function failureOf(host: Host, first: Mount | undefined): Promise<string | undefined> {
  // On recent kernels an ext4 that refuses all writes still shows `rw`, and only this count gives it away.
  if (first?.fsType === 'ext4' && (await ext4Errors(host, first.device)) > 0)
    return 'has met errors since it was last checked, and may refuse all writes';
  // The first option is the mount's own. A later `ro` is the filesystem's, which was writable when it was mounted.
  return first?.options[0] === 'rw' && first.options.includes('ro') ? 'has turned read-only' : undefined;
}

async function ext4Errors(host: Host, device: string): Promise<number> {
  const name = (await unlessGone(kernelNameOf(host, device))) ?? '';
  return Number(await textUnlessGone(host.file(`/sys/fs/ext4/${name}/errors_count`)));
}

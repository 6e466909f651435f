import type { HostFiles } from '../files/host-files.ts';
import type { Fs } from '../files/threads.ts';

export interface BlockDevice {
  /** The kernel's name for it, which can change at any boot. */
  node: string;
  /** What tells it from any other device, best first. Empty if nothing does. */
  ids: string[];
  partitions: string[];
  sizeBytes: number;
  readOnly: boolean;
}

/** `number` is `major:minor`. Undefined for a filesystem that is on no block device. */
export function readBlockDevice(files: HostFiles, number: string): Promise<BlockDevice | undefined> {
  return files.run(readSysfs, files.host.file(`/sys/dev/block/${number}`));
}

/** Whether two IDs name one device, or a disk and a partition of it. */
export function overlap(a: string, b: string): boolean {
  return a === b || a.startsWith(`${b} partition@`) || b.startsWith(`${a} partition@`);
}

function readSysfs(fs: Fs, device: string): BlockDevice | undefined {
  const read = (path: string) => {
    try {
      return fs.readFileSync(path, 'utf8').trim();
    } catch (error) {
      // The second and third are how a driver says that the hardware has no such number.
      if (['ENOENT', 'ENXIO', 'EINVAL'].includes((error as NodeJS.ErrnoException).code ?? '')) return '';
      throw error;
    }
  };
  const name = /^DEVNAME=(.+)$/m.exec(read(`${device}/uevent`))?.[1];
  if (!name) return undefined;
  const start = read(`${device}/start`);
  const disk = start ? `${device}/..` : device;
  const backingFile = read(`${disk}/loop/backing_file`);
  const ids = Object.entries({
    wwid: read(`${disk}/wwid`) || read(`${disk}/device/wwid`),
    dm: read(`${disk}/dm/uuid`),
    md: read(`${disk}/md/uuid`),
    serial: read(`${disk}/serial`) || read(`${disk}/device/serial`),
    loop: backingFile && `${backingFile}@${read(`${disk}/loop/offset`)}`,
  });
  return {
    node: `/dev/${name}`,
    ids: ids.filter(([, id]) => id).map(([kind, id]) => `${kind}:${id}${start && ` partition@${start}`}`),
    partitions: fs.readdirSync(device).filter((entry) => fs.existsSync(`${device}/${entry}/start`)),
    sizeBytes: Number(read(`${device}/size`)) * 512,
    readOnly: read(`${device}/ro`) === '1',
  };
}

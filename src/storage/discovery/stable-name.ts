import { posix } from 'node:path';
import type { StorageRef } from '../backend.ts';
import type { HostFiles } from '../files/host-files.ts';
import type { Disk } from './probe.ts';

const UDEV_LINKS = '/dev/disk/by-id';
/** For devices that udev does not name. /dev is empty after a boot, so a link cannot outlive the names it relies on. */
const OWN_LINKS = '/dev/disk/by-localvolume';
const BEST_NAME = /^(wwn-|nvme-eui\.|nvme-uuid\.|dm-uuid-|md-uuid-)/;
/** These come from what a pod writes to the disk, or can be given to another disk. */
const UNSTABLE_NAME = /^(lvm-pv-uuid-|dm-name-|md-name-)/;

export async function stableName({ files, location }: Disk, { poolIdentity, key }: StorageRef): Promise<string> {
  const names = (await files.list(UDEV_LINKS)).filter((name) => !UNSTABLE_NAME.test(name));
  for (const name of [...names.filter((name) => BEST_NAME.test(name)), ...names]) {
    const { kind, rdev } = await files.locate(`${UDEV_LINKS}/${name}`);
    if (kind === 'device' && rdev === location.rdev) return `${UDEV_LINKS}/${name}`;
  }
  return `${OWN_LINKS}/${poolIdentity}-${key}`;
}

export function isOwnLink(path: string): boolean {
  return posix.dirname(path) === OWN_LINKS;
}

export async function link({ files, device }: Disk, path: string): Promise<void> {
  const target = posix.relative(OWN_LINKS, device.node);
  await files.run('replaceLink', files.host.file(OWN_LINKS), posix.basename(path), target);
}

export async function unlink(files: HostFiles, path: string): Promise<void> {
  await files.run('removeLink', files.host.file(path));
}

// What the kernel says of block devices. A `device` is given as `major:minor`.
import { readdir, readFile, readlink, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import type { Host } from './host.ts';
import { deviceNumber } from './mounts.ts';
import { listUnlessGone, textUnlessGone, unlessGone } from './unless-gone.ts';

export const SECTOR_BYTES = 512;

/** Returns `major:minor` of the block device at a path as this process sees it, if there is one. */
export async function blockDeviceAt(path: string): Promise<string | undefined> {
  const stats = await unlessGone(stat(path, { bigint: true }));
  return stats?.isBlockDevice() ? deviceNumber(stats.rdev) : undefined;
}

/** Returns `major:minor` of each partition of a device. */
export async function partitionsOf(host: Host, device: string): Promise<string[]> {
  const directory = host.file(`/sys/dev/block/${device}`);
  const entries = (await unlessGone(readdir(directory, { withFileTypes: true }))) ?? [];
  const numbers = entries
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => textUnlessGone(`${directory}/${name}/dev`));
  return (await Promise.all(numbers)).filter(Boolean);
}

export async function sizeOfDevice(host: Host, device: string): Promise<number> {
  return Number(await readFile(host.file(`/sys/dev/block/${device}/size`), 'utf8')) * SECTOR_BYTES;
}

/** Returns a text that changes when the device is made anew, as by a reboot or a new activation of an LV. */
export async function activationOf(host: Host, device: string): Promise<string> {
  const bootID = await readFile('/proc/sys/kernel/random/boot_id', 'utf8');
  return `${bootID.trim()}:${(await stat(host.file(`/sys/dev/block/${device}`))).ino}`;
}

/**
 * Returns the kernel's count of a device's reads, and a text that changes with each write, discard and activation. That
 * text is undefined while a write is under way, as the kernel may have counted it already.
 */
export async function countsOf(host: Host, device: string): Promise<{ reads?: string; writes?: string }> {
  const numbersIn = async (name: string) =>
    (await readFile(host.file(`/sys/dev/block/${device}/${name}`), 'utf8')).trim().split(/\s+/);
  const [activation, counts] = [await activationOf(host, device), await numbersIn('stat')];
  const [, writesUnderWay] = await numbersIn('inflight');
  return { reads: counts[0], writes: writesUnderWay === '0' ? [activation, counts[6], counts[13]].join() : undefined };
}

/** Returns the kernel's name for a device, such as `dm-3`. */
export async function kernelNameOf(host: Host, device: string): Promise<string> {
  return basename(await readlink(host.file(`/sys/dev/block/${device}`)));
}

/** Returns the devices that are built on top of this one, as a LUKS device is on its LV. */
export async function devicesStackedOn(host: Host, device: string): Promise<{ device: string; path: string }[]> {
  const directory = host.file(`/sys/dev/block/${device}/holders`);
  const describe = async (name: string) => {
    const mapped = await textUnlessGone(`${directory}/${name}/dm/name`);
    return {
      device: await textUnlessGone(`${directory}/${name}/dev`),
      path: mapped ? `/dev/mapper/${mapped}` : `/dev/${name}`,
    };
  };
  return Promise.all((await listUnlessGone(directory)).map(describe));
}

const MiB = 2 ** 20;

/** Throws unless both ends of a disk can be read. To wipefs and blkid, a disk that fails every read can look blank. */
export async function requireReadable(host: Host, path: string, sizeBytes: number): Promise<void> {
  for (const skip of [0, Math.max(Math.ceil(sizeBytes / MiB) - 1, 0)]) {
    const range = [`bs=${MiB}`, `skip=${skip}`, 'count=1'];
    await host.run(['dd', `if=${host.file(path)}`, 'of=/dev/null', ...range, 'status=none'], { fromImage: true });
  }
}

const BLKID = { foundNothing: 2, foundSeveral: 8 };

/**
 * Asks blkid what a device holds, and returns its KEY=VALUE lines. It also finds `None` on a device that it cannot open,
 * and then gives a `failure`.
 */
export async function probeSignatures(host: Host, path: string) {
  const argv = ['blkid', '--probe', '--output', 'export', host.file(path)];
  const { code, stdout, stderr } = await host.run(argv, { fromImage: true, expectedCodes: Object.values(BLKID) });
  const found = code === BLKID.foundNothing ? 'None' : code === BLKID.foundSeveral ? 'Several' : 'One';
  return { found, lines: stdout, failure: found === 'None' ? stderr.trim() : '' } as const;
}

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

/**
 * Returns a text that changes with each write or discard, and when the device is made anew. It returns undefined while a
 * write is under way, as the kernel may have counted that already.
 */
export async function writesTo(host: Host, device: string): Promise<string | undefined> {
  const directory = host.file(`/sys/dev/block/${device}`);
  const numbersIn = async (name: string) => (await readFile(`${directory}/${name}`, 'utf8')).trim().split(/\s+/);
  const [{ ino }, counts] = [await stat(directory), await numbersIn('stat')];
  const [, writesUnderWay] = await numbersIn('inflight');
  return writesUnderWay === '0' ? [ino, counts[6], counts[13]].join() : undefined;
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

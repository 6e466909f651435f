// A disk that is unplugged and comes back is a new device. LVM finds it by its label and reports all
// to be well, but an LV that stayed active still maps to the dead device, and gives only errors.
import pLimit from 'p-limit';
import type { Host } from '../../host/host.ts';
import { listUnlessGone, textUnlessGone } from '../../host/unless-gone.ts';
import { legOf, type RaidArray } from '../group/arrays.ts';
import type { LogicalVolume } from '../group/report.ts';

const READS_AT_ONCE = 8;

/**
 * Returns the UUIDs of those LVs whose disks are there, and that map to a device which is not, or to a
 * thin pool or an array that the kernel has given up.
 */
export async function findStale(host: Host, lvs: LogicalVolume[]): Promise<Set<string>> {
  // The links are not read all at once, so a device that LVM is just changing can look dead for a moment.
  const suspects = await staleAmong(host, lvs);
  return new Set((await staleAmong(host, suspects)).map((lv) => lv.uuid));
}

async function staleAmong(host: Host, lvs: LogicalVolume[]): Promise<LogicalVolume[]> {
  const listings = new Map<string, Promise<string[]>>();
  const list = (path: string) => {
    const listing = listings.get(path) ?? listUnlessGone(host.file(`/sys/class/block/${path}`));
    listings.set(path, listing);
    return listing;
  };
  // The kernel links a mapped device and those beneath it both ways. When one of those goes, only the link down stays.
  const deadParts = async (name: string): Promise<boolean[]> => {
    const isDead = async (part: string) => {
      if (!(await list(`${part}/holders`)).includes(name)) return true;
      const below = await deadParts(part);
      return below.includes(true) && !(below.includes(false) && (await isRedundant(host, part)));
    };
    return Promise.all((await list(`${name}/slaves`)).map(isDead));
  };
  const isStale = async (lv: LogicalVolume) => {
    if (lv.raidHasStopped || (lv.thinPool && lv.health === 'F')) return true;
    const dead = await deadParts(`dm-${lv.device.split(':')[1] ?? ''}`);
    // RAID goes on with the legs that it has left.
    return dead.includes(true) && !(lv.redundant && dead.includes(false));
  };
  const candidates = lvs.filter((lv) => lv.active && lv.health !== 'p');
  const answers = await pLimit(READS_AT_ONCE).map(candidates, isStale);
  return candidates.filter((_, index) => answers[index]);
}

/** Returns the legs that map to a device which is gone, by their array's UUID. RAID notices that only at its next write. */
export async function findDeadLegs(host: Host, arrays: RaidArray[]): Promise<Map<string, number[]>> {
  const path = (name: string) => host.file(`/sys/class/block/${name}`);
  const list = (name: string) => listUnlessGone(path(name));
  const hasDeadPart = async (name: string): Promise<boolean> => {
    for (const part of await list(`${name}/slaves`))
      if (!(await list(`${part}/holders`)).includes(name) || (await hasDeadPart(part))) return true;
    return false;
  };
  const deadLegsOf = async ({ uuid, active, kernelName, layer }: RaidArray): Promise<[string, number[]]> => {
    const legs = new Set<number>();
    const [device] = layer ? await list(`${kernelName}/slaves`) : [kernelName];
    for (const part of active && device ? await list(`${device}/slaves`) : []) {
      // As in `findStale`, the second look rules out a device that LVM is just changing.
      if (!(await hasDeadPart(part)) || !(await hasDeadPart(part))) continue;
      const leg = legOf(await textUnlessGone(path(`${part}/dm/name`)));
      if (leg !== undefined) legs.add(leg);
    }
    return [uuid, [...legs]];
  };
  const entries = await pLimit(READS_AT_ONCE).map(arrays, deadLegsOf);
  return new Map(entries.filter(([, legs]) => legs.length > 0));
}

/** Says whether a layer beneath an LV may outlive one of its parts, as RAID and multipath do. */
async function isRedundant(host: Host, name: string): Promise<boolean> {
  const directory = host.file(`/sys/class/block/${name}`);
  const read = (file: string) => textUnlessGone(`${directory}/${file}`);
  if (!(await read('dm/uuid')).startsWith('LVM-')) return true;
  const parts = await listUnlessGone(`${directory}/slaves`);
  const names = await Promise.all(parts.map((part) => read(`slaves/${part}/dm/name`)));
  return names.some((part) => /_[rm]image_\d+$/.test(part));
}

// Speaks to a thin pool in the kernel, for what LVM has no command for, or is too slow at.
import { mappedName } from '../group/naming.ts';
import type { LogicalVolume } from '../group/report.ts';
import type { VolumeGroup } from '../group/volume-group.ts';

/** Returns the device-mapper name of one part of the LV's thin pool. */
export function poolPart(group: VolumeGroup, { thinPool = '' }: LogicalVolume, suffix: string): string {
  return mappedName(group, thinPool) + suffix;
}

export function messagePool(group: VolumeGroup, lv: LogicalVolume, text: string): Promise<unknown> {
  return group.host.run(['dmsetup', 'message', poolPart(group, lv, '-tpool'), '0', text]);
}

/** Returns the number by which the pool knows each of these LVs. */
export async function thinIDs(group: VolumeGroup, lvs: LogicalVolume[]): Promise<(string | undefined)[]> {
  const args = ['lvs', '--noheadings', '--separator', ' ', '--options', 'lv_uuid,thin_id', group.name];
  const rows = (await group.query(args)).split('\n').map((line) => line.trim().split(' '));
  const ids = new Map(rows.map(([uuid, id]) => [uuid, id]));
  return lvs.map(({ uuid }) => ids.get(uuid));
}

/** Asks the kernel how full a thin pool is, which takes no lock and reads no disk. An inactive pool gives no figures. */
export async function readPoolStatus(group: VolumeGroup, thinPool: string) {
  const command = ['dmsetup', 'status', '--noflush', `${mappedName(group, thinPool)}-tpool`];
  const { stdout } = await group.host.run(command, { expectedCodes: [1] });
  const [metadataPercent, dataPercent] = [...stdout.matchAll(/ (\d+)\/(\d+)/g)].map(
    ([, used, all]) => (100 * Number(used)) / Number(all),
  );
  return { metadataPercent, dataPercent };
}

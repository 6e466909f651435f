// lvcreate makes no RAID or thin LV without device-mapper, but vgcfgrestore takes the metadata of one.
import { readFile, writeFile } from 'node:fs/promises';
import type { LoopDisk } from './loop.ts';
import type { VolumeGroup } from './volume-group.ts';

/**
 * Adds five disks to an empty group, and returns them. Then it adds the LVs `linear`, `mirror`, `raid0`, `raid1`,
 * `raid10`, `raid5` and `raid6`, and `thin` in a thin pool `pool` on raid1. Leg N of each is on disk N.
 */
export async function restoreLayouts(group: VolumeGroup): Promise<LoopDisk[]> {
  const disks: LoopDisk[] = [];
  for (let count = 0; count < 5; count++) disks.push(await group.system.addDisk(128 * 2 ** 20));
  await group.lvm('vgextend', group.name, ...disks.map(({ device }) => device));

  const sections: string[] = [];
  const nextExtent = disks.map(() => 0);
  const add = (name: string, visible: boolean, extents: number, segment: string) => {
    const id = crypto.randomUUID().replaceAll('-', '');
    const status = `["READ", "WRITE"${visible ? ', "VISIBLE"' : ''}]`;
    const segments = `segment_count = 1\nsegment1 {\nstart_extent = 0\nextent_count = ${extents}\n${segment}\n}`;
    sections.push(`${name} {\nid = "${id}"\nstatus = ${status}\nflags = []\n${segments}\n}`);
    return `"${name}"`;
  };
  const linear = (name: string, disk: number, visible = false) =>
    add(name, visible, 1, `type = "striped"\nstripe_count = 1\nstripes = ["pv${disk + 1}", ${nextExtent[disk]!++}]`);
  const raid = (name: string, type: string, legs: number, extents: number, visible = true) => {
    const parts = Array.from({ length: legs }, (_, leg) => [
      ...(type === 'raid0' ? [] : [linear(`${name}_rmeta_${leg}`, leg)]),
      linear(`${name}_rimage_${leg}`, leg),
    ]).join();
    const layout =
      type === 'raid0'
        ? `stripe_count = ${legs}\nraid0_lvs = [${parts}]`
        : `device_count = ${legs}\nregion_size = 1024\nraids = [${parts}]`;
    return add(name, visible, extents, `type = "${type}"\n${type === 'raid1' ? '' : 'stripe_size = 128\n'}${layout}`);
  };

  linear('linear', 0, true);
  const images = [0, 1].map((leg) => `${linear(`mirror_mimage_${leg}`, leg)}, 0`).join();
  add('mirror', true, 1, `type = "mirror"\nmirror_count = 2\nregion_size = 1024\nmirrors = [${images}]`);
  raid('raid0', 'raid0', 2, 2);
  raid('raid1', 'raid1', 2, 1);
  raid('raid10', 'raid10', 4, 2);
  raid('raid5', 'raid5', 3, 2);
  raid('raid6', 'raid6', 5, 3);
  const [data, metadata] = ['tdata', 'tmeta'].map((part) => raid(`pool_${part}`, 'raid1', 2, 1, false));
  const settings = 'transaction_id = 1\nchunk_size = 128\nzero_new_blocks = 1';
  add('pool', true, 1, `type = "thin-pool"\nmetadata = ${metadata}\npool = ${data}\n${settings}`);
  add('thin', true, 1, 'type = "thin"\nthin_pool = "pool"\ntransaction_id = 0\ndevice_id = 1');

  const file = `${group.system.directory}/layouts`;
  await group.lvm('vgcfgbackup', '--file', file, group.name);
  const volumes = `logical_volumes {\n${sections.join('\n')}\n}\n}\n`;
  await writeFile(file, (await readFile(file, 'utf8')).replace(/\}\s*$/, volumes));
  await group.lvm('vgcfgrestore', '--force', '--yes', '--file', file, group.name);
  return disks;
}

// What a measure would be if the operator's own code took no time.
import { availableParallelism } from 'node:os';
import type { Lab } from '../lab/lab.ts';
import type { VolumeGroup } from '../lab/volume-group.ts';
import { timeToBindOne } from './binder.ts';
import { processorMs } from './profile.ts';
import * as rig from './rig.ts';

const WITHOUT_FILES = ['--config', 'backup/archive=0 backup/backup=0'];

/** A provisioner that keeps no record. Three of a volume's four commands cannot overlap: each needs the last one's exit code. */
export async function claimFloor(lab: Lab, group: VolumeGroup, measure: string) {
  const runs: [number, number][] = [];
  for (const name of rig.freshNames(rig.RUNS, 'floor')) {
    const bareMs = await rig.timed(() => rig.bareCreate(group, name));
    await rig.bareRemove(group, name);
    const floorMs = await timeToBindOne(lab, name, async () => {
      await group.lvm('lvs', ...WITHOUT_FILES, 'data');
      await group.lvm('lvcreate', ...WITHOUT_FILES, '-y', '-L', '8m', '-n', name, 'data');
      await group.lvm('lvchange', ...WITHOUT_FILES, '--addtag', 'ready', `data/${name}`);
    });
    await rig.bareRemove(group, name);
    runs.push([floorMs, bareMs]);
  }
  const [floorMs, bareMs] = rig.medianRun(runs);
  rig.ratioRow(measure, floorMs, ['bare `lvcreate`', bareMs]);
}

/** The processor time that `work` takes of LVM and Kubernetes, and of all programs, each spread evenly over the cores. */
export async function processorFloors(work: () => Promise<unknown>) {
  const before = processorMs();
  await work();
  const used = [...processorMs()].map(([name, ms]) => ({ name, ms: ms - before.get(name)! }));
  const spread = (programs: typeof used) => programs.reduce((sum, { ms }) => sum + ms, 0) / availableParallelism();
  const others = used.filter(({ name }) => !['agent', 'controller', 'benchmark'].includes(name));
  return { othersMs: spread(others), allMs: spread(used) };
}

import { globSync, readFileSync } from 'node:fs';
import { allowJobs, BACKUP_FLAGS } from './job-runner.ts';
import { Lab } from './lab.ts';
import type { LabNode } from './node.ts';
import { MOVING, ownDirectory } from './moves.ts';
import { isRoot } from './root.ts';

export const workers = ['worker-1', 'worker-2'];

/** The cluster of `make demo` and `make lab`: a controller, two nodes and the pool `default`. */
export async function startShowcase(nodeGrace: string, { backups = false } = {}) {
  console.log('Starting etcd, the API server, the controller manager and the scheduler on 127.0.0.1 ...');
  const lab = await new Lab().start();
  const storage = isRoot ? 'a 10Gi LVM volume group on a loop file' : 'a directory pool';
  console.log(`Starting the controller and two agents, each with ${storage} ...`);
  await lab.addPool('default', isRoot ? undefined : ownDirectory());
  if (backups) await allowJobs(lab);
  await Promise.all([
    lab.startController({ leaderElect: true, flags: ['--node-grace', nodeGrace, ...(backups ? BACKUP_FLAGS : [])] }),
    ...workers.map((name) => lab.addNode(name, { lvm: isRoot, agent: MOVING.agent })),
  ]);
  if (!isRoot) {
    console.log('LVM needs root. To see real logical volumes instead of directories, run this with sudo.');
    return lab;
  }

  const hasDeviceMapper = readFileSync('/proc/misc', 'utf8').includes('device-mapper');
  const cause = hasDeviceMapper
    ? "The lab keeps out of this machine's device-mapper"
    : 'This kernel has no device-mapper';
  console.log(`${cause}, so the agents run with --metadata-only:`);
  console.log('real LVM makes and removes the volumes, but none is activated, formatted or wiped.');
  return lab;
}

export const volumeManifest = (name: string, nodeName: string, size: string) => `apiVersion: localvolume.io/v1
kind: LocalVolume
metadata: {name: ${name}}
spec: {nodeName: ${nodeName}, size: ${size}}
`;

/** The volumes on a node's disk, with the command that shows them and its output. */
export async function storageOn(node: LabNode) {
  if (!isRoot) {
    const pattern = `${node.directory}/pool/*/*/`;
    const paths = globSync(pattern);
    return { count: paths.length, command: `ls -d ${pattern}`, output: paths.join('\n') };
  }
  return {
    count: (await node.volumes()).length,
    command: `LVM_SYSTEM_DIR=${node.group.env.LVM_SYSTEM_DIR} lvs`,
    output: await node.group.lvm('lvs', '-o', 'lv_name,vg_name,lv_size'),
  };
}

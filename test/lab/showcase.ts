import { readFileSync } from 'node:fs';
import { Lab } from './lab.ts';
import { isRoot } from './root.ts';

export const workers = ['worker-1', 'worker-2'];

/** The cluster of `make demo` and `make lab`: a controller, two nodes and the pool `default`. */
export async function startShowcase(target: string, nodeGrace: string) {
  if (!isRoot) {
    console.error(`make ${target} needs root, for loop devices and LVM. Run: sudo make ${target}`);
    process.exit(1);
  }
  console.log('Starting etcd, the API server, the controller manager and the scheduler on 127.0.0.1 ...');
  const lab = await new Lab().start();
  console.log('Starting the controller and two agents, each with a 10Gi LVM volume group on a loop file ...');
  await lab.addPool();
  await Promise.all([
    lab.startController({ leaderElect: true, flags: ['--node-grace', nodeGrace] }),
    ...workers.map((name) => lab.addNode(name)),
  ]);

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

// make bench. Prints the table of docs/design/performance.md.
import { cpus, totalmem } from 'node:os';
import { Gi, Lab } from '../lab/lab.ts';
import { isRoot } from '../lab/root.ts';
import { backups, thickWriter } from './backups.ts';
import { commands, manyRecords } from './commands.ts';
import { crowd } from './crowd.ts';
import { dense } from './dense.ts';
import { directories, manyFiles } from './directories.ts';
import { fleet } from './fleet.ts';
import { guest } from './guest.ts';
import { kubelet } from './kubelet.ts';
import { largest } from './largest.ts';
import { moves, thickMoves } from './moves.ts';
import { multitude } from './multitude.ts';
import { burst, churn, full, latency } from './one-node.ts';
import { downtimes, undeletes } from './restores.ts';
import { schedules, usage } from './space.ts';
import { traffic } from './traffic.ts';
import { waiting } from './waiting.ts';

const benchmarks = {
  latency,
  burst,
  crowd,
  largest,
  fleet,
  multitude,
  waiting,
  full,
  churn,
  traffic,
  commands,
  manyRecords,
  undeletes,
  usage,
  schedules,
  backups,
  thickWriter,
  guest,
  moves,
  thickMoves,
  dense,
  directories,
  manyFiles,
  kubelet,
  downtimes,
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(benchmarks);
const unknown = chosen.find((name) => !(name in benchmarks));
if (unknown) throw new Error(`there is no benchmark ${unknown}; choose from ${Object.keys(benchmarks).join(', ')}`);
if (!isRoot) throw new Error('the benchmarks need root, for loop devices');

console.log(`${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / Gi)} GiB\n`);
console.log('| Measure | Result |\n|---|---|');
for (const name of chosen) {
  // These have a cluster of their own, with a kubelet.
  if (name === 'kubelet' || name === 'downtimes') {
    await benchmarks[name]();
    continue;
  }
  // Kubernetes' own default, in place of the lab's impatient one.
  const lab = await new Lab().start({ controllerManagerFlags: ['--pvclaimbinder-sync-period=15s'] });
  try {
    await benchmarks[name](lab);
  } catch (error) {
    lab.printLogs();
    throw error;
  } finally {
    await lab.stop();
  }
}

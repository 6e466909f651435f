// What a measure would be if the operator's own code took no time.
import { availableParallelism } from 'node:os';
import { processorMs } from './profile.ts';

/** The processor time that `work` takes of LVM and Kubernetes, and of all programs, each spread evenly over the cores. */
export async function processorFloors(work: () => Promise<unknown>) {
  const before = processorMs();
  await work();
  const used = [...processorMs()].map(([name, ms]) => ({ name, ms: ms - before.get(name)! }));
  const spread = (programs: typeof used) => programs.reduce((sum, { ms }) => sum + ms, 0) / availableParallelism();
  const others = used.filter(({ name }) => !['agent', 'controller', 'benchmark'].includes(name));
  return { othersMs: spread(others), allMs: spread(used) };
}

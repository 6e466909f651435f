import { globSync } from 'node:fs';
import { join } from 'node:path';
import type { Lab } from '../lab/lab.ts';
import type { LabNode } from '../lab/node.ts';
import { timeToBindDirectly } from './binder.ts';
import { processorFloors } from './floors.ts';
import { profiled } from './profile.ts';
import * as rig from './rig.ts';

const BURST = 100;

export async function latency(lab: Lab) {
  const { group, agent } = await rig.startOperator(lab);
  const { claimMs, bareMs } = await rig.measureLatency(lab, group);
  rig.ratioRow('One claim to Bound', claimMs, ['bare `lvcreate`', bareMs]);
  rig.ratioRow("Kubernetes' own binding, with no operator", await timeToBindDirectly(lab), ['bare `lvcreate`', bareMs]);
  rig.row(
    'LVM commands for one volume',
    String(await rig.commandsOf(agent, () => rig.timeToBind(lab, rig.freshNames(1)))),
  );
}

async function measureBurst(lab: Lab, title: string, loopMs: number, work: () => Promise<number>) {
  let ms = 0;
  const floors = await profiled(lab, title, () => processorFloors(async () => (ms = await work())));
  return { ms, loopMs, ...floors };
}
type Burst = Awaited<ReturnType<typeof measureBurst>>;

function burstRows(measure: string, loop: string, runs: Burst[]) {
  const sorted = runs.toSorted((a, b) => a.ms / a.loopMs - b.ms / b.loopMs);
  const { ms, loopMs, othersMs, allMs } = sorted[Math.floor(sorted.length / 2)]!;
  rig.ratioRow(measure, ms, [loop, loopMs]);
  rig.ratioRow('Of that, the processor time of LVM and Kubernetes for each core', othersMs, ['the loop', loopMs]);
  rig.ratioRow('The same for all programs', allMs, ['the loop', loopMs]);
}

export async function burst(lab: Lab) {
  const { group, agent } = await rig.startOperator(lab);
  const runs = { bind: [] as Burst[], delete: [] as Burst[], commands: [] as number[] };
  let agentMiB = 0;
  for (let run = 0; run < rig.RUNS; run++) {
    const names = rig.freshNames(BURST);
    const createMs = await rig.timed(() => rig.inParallel(names, (name) => rig.bareCreate(group, name), 1));
    const removeMs = await rig.timed(() => rig.inParallel(names, (name) => rig.bareRemove(group, name), 1));
    const bind = async () =>
      runs.bind.push(await measureBurst(lab, 'bind', createMs, () => rig.timeToBind(lab, names)));
    runs.commands.push(await rig.commandsOf(agent, bind));
    await rig.untilReported(lab, names);
    agentMiB = Math.max(agentMiB, rig.residentMiB(agent));
    runs.delete.push(await measureBurst(lab, 'delete', removeMs, () => rig.timeToDelete(lab, names)));
  }
  burstRows('100 claims at once, all Bound', 'a loop of `lvcreate`', runs.bind);
  rig.row('LVM commands for each of those', (rig.median(runs.commands) / BURST).toFixed(1));
  burstRows('All 100 deleted', 'a loop of `lvremove`', runs.delete);
  rig.memoryRow('Agent with 100 volumes', agentMiB);
}

async function commandsOfInventory({ agent, faults }: LabNode, lab: Lab) {
  await agent.restart({ flags: rig.AGENT.flags });
  const inventories = async () =>
    (await agent.metrics()).value('localvolume_reconcile_duration_seconds_count', { queue: 'scans' }) ?? 0;
  const scan = async (count: number) => rig.untilAtLeast(inventories, count);
  await scan(1);
  await faults.forgetCommands();
  await lab.api.patch('Node', rig.NODE, { metadata: { labels: { scan: crypto.randomUUID() } } });
  await scan(2);
  const { length } = await faults.commands();
  await agent.restart(rig.AGENT);
  return length;
}

export async function full(lab: Lab) {
  const node = await rig.startOperator(lab);
  await rig.timeToBind(lab, rig.freshNames(10));
  const few = await commandsOfInventory(node, lab);
  const names = rig.freshNames(990);
  await rig.timeToBind(lab, names);
  await rig.untilReported(lab, names);
  const many = await commandsOfInventory(node, lab);
  rig.row('Commands in an inventory of 1,000 LVs', `${many}; of 10 LVs, ${few}`);
  const { claimMs, bareMs } = await rig.measureLatency(lab, node.group, { samples: 3, warmUp: 3 });
  rig.ratioRow('One claim beside 1,000 LVs', claimMs, ['bare `lvcreate` there', bareMs]);
}

export async function churn(lab: Lab) {
  const { agent, group } = await rig.startOperator(lab);
  const programs = { Agent: agent, Controller: lab.controller };
  const samples = { Agent: [] as number[], Controller: [] as number[] };
  for (let cycles = 0; cycles < 2000; cycles += BURST) {
    const names = rig.freshNames(BURST);
    await rig.timeToBind(lab, names);
    await rig.timeToDelete(lab, names);
    for (const [role, program] of Object.entries(programs)) samples[role].push(rig.residentMiB(program));
  }
  for (const [role, series] of Object.entries(samples)) {
    const [early, late] = [rig.median(series.slice(5, 10)), rig.median(series.slice(-5))];
    const result = `${Math.round(early)} MiB in cycles 500 to 1,000; ${Math.round(late)} MiB in the last 500`;
    rig.row(`${role} over 2,000 create and delete cycles`, result);
  }
  const { length } = globSync(join(group.system.directory, 'archive/*'));
  rig.row("Files in LVM's archive after them", String(length));
}

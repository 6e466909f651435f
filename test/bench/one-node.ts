import { globSync } from 'node:fs';
import { join } from 'node:path';
import type { Lab } from '../lab/lab.ts';
import type { LabNode } from '../lab/node.ts';
import { profiled } from './profile.ts';
import * as rig from './rig.ts';

const BURST = 100;

export async function latency(lab: Lab) {
  const { claimMs, bareMs } = await rig.measureLatency(lab, (await rig.startOperator(lab)).group);
  rig.ratioRow('One claim to Bound, median', claimMs, ['bare `lvcreate`', bareMs]);
}

export async function burst(lab: Lab) {
  const { group, agent } = await rig.startOperator(lab);
  const runs = { create: [] as number[], remove: [] as number[], bind: [] as number[], delete: [] as number[] };
  let agentMiB = 0;
  for (let run = 0; run < 3; run++) {
    const names = rig.freshNames(BURST);
    runs.create.push(await rig.timed(() => rig.inParallel(names, (name) => rig.bareCreate(group, name), 1)));
    runs.remove.push(await rig.timed(() => rig.inParallel(names, (name) => rig.bareRemove(group, name), 1)));
    runs.bind.push(await profiled(lab, 'bind', () => rig.timeToBind(lab, names)));
    await rig.untilReported(lab, names);
    agentMiB = Math.max(agentMiB, rig.residentMiB(agent));
    runs.delete.push(await profiled(lab, 'delete', () => rig.timeToDelete(lab, names)));
  }
  const { median } = rig;
  rig.ratioRow('100 claims at once, all Bound', median(runs.bind), ['a loop of `lvcreate`', median(runs.create)]);
  rig.ratioRow('All 100 deleted', median(runs.delete), ['a loop of `lvremove`', median(runs.remove)]);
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
  const { claimMs, bareMs } = await rig.measureLatency(lab, node.group, { samples: 15, warmUp: 3 });
  rig.ratioRow('One claim beside 1,000 LVs, median', claimMs, ['bare `lvcreate` there', bareMs]);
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

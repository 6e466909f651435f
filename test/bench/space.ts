// What schedules cost a writer and a new claim, and what measuring usage costs an agent.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { claimsOf } from '../lab/claims.ts';
import { eventually, type Lab } from '../lab/lab.ts';
import { startAgentNode, type AgentNode } from '../lab/vm/agent-node.ts';
import * as rig from './rig.ts';

const KIND = 'LocalSnapshotSchedule';
const CROWD = 200;
const MEASURED_VOLUMES = 500;
const WINDOW_MS = 180_000;

/** It flushes a block in a loop, and notes in memory how many milliseconds each flush took. */
const WRITER = `
  const fs = require('fs');
  const [file, log] = [fs.openSync('/mnt/data/file', 'w'), fs.openSync('/run/flushes', 'a')];
  for (let count = 0; count < 1e6; count++) {
    const began = performance.now();
    fs.writeSync(file, Buffer.alloc(4096), 0, 4096, 0);
    fs.fsyncSync(file);
    fs.writeSync(log, Math.round(performance.now() - began) + '\\n');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }`;

const makeDue = (lab: Lab, name: string) =>
  lab.api.patchStatus(KIND, name, { run: { number: 0, time: '2001-01-01T00:00:00Z', waiting: [] } });

async function createSchedule(lab: Lab, name: string) {
  const spec = { selector: { matchLabels: { app: 'db' } }, schedule: '@yearly', keep: { last: 100 } };
  await lab.api.create(KIND, name, { spec });
}

export async function schedules(lab: Lab) {
  const { createClass, createClaim, createPod, volumeOf } = claimsOf(lab);
  const node = await startAgentNode(lab, rig.NODE);
  try {
    await lab.addPool('default', { lvm: { volumeGroup: 'data', thin: { name: 'thin' } } });
    await Promise.all([createClass('bench'), node.agent.start(), lab.startController(rig.CONTROLLER)]);
    await rig.untilOffered(lab);
    const paths: string[] = [];
    await createPod('db', ['data', 'wal'], { nodeName: rig.NODE });
    for (const name of ['data', 'wal']) {
      await createClaim(name, { storageClassName: 'bench', size: '64Mi' }, { labels: { app: 'db' } });
      paths.push((await eventually(() => volumeOf(name), rig.patiently)).status.path);
      await node.vm.sh(`mount --mkdir ${paths.at(-1)} /mnt/${name}`);
    }
    await stalls(lab, node, paths[0]!);
    await crowding(lab);
  } finally {
    await node.vm.stop();
  }
}

async function stalls(lab: Lab, { vm }: AgentNode, path: string) {
  await vm.writeFile('/root/writer.cjs', WRITER);
  await vm.sh('systemd-run --unit writer node /root/writer.cjs; until test -s /run/flushes; do sleep 0.2; done');
  async function longestDuring(work: () => Promise<unknown>) {
    await vm.sh(': >/run/flushes');
    await work();
    return Number(await vm.sh('sleep 0.5; sort -n /run/flushes | tail -1'));
  }
  await createSchedule(lab, 'cut');
  const untilAll = (count: number, isDone) =>
    eventually(
      async () => assert.equal((await lab.api.list('LocalSnapshot')).filter(isDone).length, count),
      rig.patiently,
    );
  const runs: [number, number][] = [];
  for (let run = 1; run <= rig.RUNS; run++) {
    const bareMs = await longestDuring(() => vm.sh(`lvcreate --snapshot --name bare ${path}`));
    await vm.sh('lvremove --yes data/bare');
    const cut = () => makeDue(lab, 'cut').then(() => untilAll(2 * run, ({ status }) => status?.phase === 'Ready'));
    runs.push([await longestDuring(cut), bareMs]);
    await untilAll(2 * run, ({ status }) => status?.blocks);
  }
  await vm.sh('systemctl stop writer');
  const [cutMs, bareMs] = rig.medianRun(runs);
  rig.ratioRow("A writer's longest `fsync` during a scheduled cut of two claims", cutMs, [
    'a bare `lvcreate -s`',
    bareMs,
  ]);
}

async function crowding(lab: Lab) {
  async function medianClaim() {
    const times: number[] = [];
    for (const name of rig.freshNames(rig.RUNS)) {
      // Cuts pause for claims that come in a row. After this long they are under way again, at any of their steps.
      await sleep(3000 + 2000 * Math.random());
      times.push(await rig.timeToBind(lab, [name]));
    }
    return rig.median(times);
  }
  const names = rig.freshNames(CROWD, 'schedule');
  await rig.inParallel(names, (name) => createSchedule(lab, name));
  const idleMs = await medianClaim();
  await rig.inParallel(names, (name) => makeDue(lab, name));
  const busyMs = await medianClaim();
  assert((await lab.api.list(KIND)).some(({ status }) => status.run.waiting.length > 0));
  rig.ratioRow(`One claim while ${CROWD} schedules are due on its node`, busyMs, ['with none', idleMs]);
}

/** Directories are the dearest to measure, as they are walked too. */
export async function usage(lab: Lab) {
  const path = join(lab.directory, 'files');
  mkdirSync(path);
  const proxy = await lab.startProxy();
  await Promise.all([lab.addPool('default', { directory: { path } }), claimsOf(lab).createClass('bench')]);
  const [{ agent }] = await Promise.all([
    lab.addNode(rig.NODE, { lvm: false, agent: { ...rig.AGENT, proxy } }),
    lab.startController(rig.CONTROLLER),
  ]);
  await rig.untilOffered(lab);
  const names = rig.freshNames(MEASURED_VOLUMES);
  await rig.timeToBind(lab, names);
  await rig.untilReported(lab, names);
  await rig.untilAtLeast(async () => (await agent.metrics()).value('localvolume_volume_capacity_bytes', {}), 1);

  // The hundredths of a second that the process and its ended children have used.
  const ticks = () =>
    readFileSync(`/proc/${agent.process!.pid}/stat`, 'utf8')
      .split(' ')
      .slice(13, 17)
      .reduce((sum, text) => sum + Number(text), 0);
  // A pass does one thing at a time, so its duration is an upper bound of its processor time.
  const measuringSeconds = async () => {
    const metrics = await agent.metrics();
    const secondsIn = (queue) => metrics.value('localvolume_reconcile_duration_seconds_sum', { queue }) ?? 0;
    return secondsIn('filesystems') + secondsIn('trees');
  };
  const measuredBefore = await measuringSeconds();
  const before = ticks();
  proxy.requests.length = 0;
  await sleep(WINDOW_MS);
  const writes = proxy.requests.filter(({ method, path }) => method !== 'GET' && path.includes('/localvolumes/'));
  const percent = ((ticks() - before) * 1000) / WINDOW_MS;
  const measuringPercent = (((await measuringSeconds()) - measuredBefore) * 100_000) / WINDOW_MS;
  rig.row(`Measuring ${MEASURED_VOLUMES} directory volumes, with \`du\``, `${measuringPercent.toFixed(2)}% of a core`);
  rig.row('The whole agent meanwhile, with its scans', `${percent.toFixed(2)}% of a core`);
  rig.row('Its writes to volumes in those three minutes', String(writes.length));
}

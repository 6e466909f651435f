// Each command of the plugin in a small cluster and in larger ones. Those that change something run with --dry-run.
import assert from 'node:assert/strict';
import { cliOf } from '../lab/cli.ts';
import { Mi, type Lab } from '../lab/lab.ts';
import { populate, VOLUMES_A_NODE } from './population.ts';
import * as rig from './rig.ts';
import { addRecord } from './waiting.ts';

const SIZES = [60, 500, 5000];
const RECORDS = 5000;
const REPORT_PEAK =
  "--import=data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";

const commandsFor = (claim: string, node: string) => ({
  status: 'status',
  top: 'top -A',
  doctor: 'doctor',
  'explain pvc/…': `explain pvc/${claim}`,
  leaks: 'leaks',
  undelete: 'undelete -A',
  disks: 'disks',
  snapshots: 'snapshots',
  backups: 'backups',
  move: `move pvc/${claim} --dry-run`,
  drain: `drain ${node} --dry-run`,
  convert: `convert pvc/${claim} --to CSI --dry-run`,
  'rebind --all': 'rebind --all --dry-run',
  snapshot: `snapshot pvc/${claim} --dry-run`,
  backup: `backup pvc/${claim} --secret restic --dry-run`,
  abandon: `abandon pvc/${claim} --dry-run`,
});

export async function commands(lab: Lab) {
  await rig.startOperator(lab);
  await lab.api.create('Secret', 'restic', { stringData: { RESTIC_REPOSITORY: 'rest:http://127.0.0.1:1/' } });
  const proxy = await lab.startProxy();
  const env = { KUBECONFIG: lab.cluster.writeKubeconfig({ token: lab.cluster.adminToken }, proxy.url) };

  async function measure(line: string) {
    const run = () => cliOf(lab).run(line.split(' '), { env, timeout: rig.patiently.timeout });
    proxy.requests.splice(0);
    const { code, stderr } = await run();
    if (code !== 0) console.error(`${line} exits with ${code}: ${stderr.slice(0, 200)}`);
    // The API server compresses large listings, so only figures of one kind can be compared.
    const bytes = proxy.requests.reduce((sum, { answer }) => sum + answer.length, 0);
    const times: number[] = [];
    while (times.length < 3) times.push(await rig.timed(() => cliOf(lab).run(line.split(' '))));
    return { ms: rig.median(times), bytes };
  }

  const nodes = rig.freshNames(SIZES.at(-1)! / VOLUMES_A_NODE, 'node');
  const results = new Map<string, { ms: number; bytes: number }[]>();
  for (const [index, size] of SIZES.entries()) {
    await populate(lab, nodes.slice((SIZES[index - 1] ?? 0) / VOLUMES_A_NODE, size / VOLUMES_A_NODE), []);
    const moves = { address: '127.0.0.1:1', publicKey: 'none' };
    await lab.api.patchStatus('LocalNode', nodes[0], { moves, metadataOnly: false, csi: true });
    const [volume] = await lab.api.list('LocalVolume', { query: { fieldSelector: `spec.nodeName=${nodes[0]}` } });
    for (const [name, line] of Object.entries(commandsFor(volume.metadata.name, nodes[0]!)))
      results.set(name, [...(results.get(name) ?? []), await measure(line)]);
  }
  for (const [name, [small, medium, large]] of results) {
    const times = `${Math.round(small!.ms)} ms; ${Math.round(large!.ms)} ms, ${(large!.ms / small!.ms).toFixed(1)} ×`;
    const bytes = `${(large!.bytes / Mi).toFixed(2)} MiB, ${(large!.bytes / medium!.bytes).toFixed(1)} × at 500`;
    rig.row(`\`${name}\` at 60 and at 5,000 volumes`, `${times}; reads ${bytes}`);
  }
}

export async function manyRecords(lab: Lab) {
  await rig.startOperator(lab);
  await rig.inParallel([...rig.freshNames(RECORDS, 'deleted').entries()], ([index, name]) =>
    addRecord(lab, name, index),
  );
  const options = { env: { NODE_OPTIONS: REPORT_PEAK }, timeout: rig.patiently.timeout };
  const { stdout, stderr } = await cliOf(lab).run(['undelete', '--all', '--dry-run'], options);
  const lines = (stdout + stderr).trim().split('\n');
  const peak = Number(lines.pop());
  assert(peak > 0, stderr);
  rig.memoryRow('`undelete --all --dry-run` of 5,000 records', peak / 1024);
  rig.row('Its lines; the longest', `${lines.length}; ${Math.max(...lines.map(({ length }) => length))} characters`);
}

// The real controller with 100,000 bound volumes on 5,000 nodes, which a stand-in adds to a real API server's answers.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { derivedName } from '../../src/api/identity.ts';
import type { Json } from '../lab/api.ts';
import { claimsOf } from '../lab/claims.ts';
import { eventually, namespace, type Lab } from '../lab/lab.ts';
import type { Program } from '../lab/program.ts';
import { startMultiplier, type Copies } from './multiplier.ts';
import * as rig from './rig.ts';

const [VOLUMES, NODES] = [100_000, 5000];
const MODEL = 'original';

async function copiesOf(lab: Lab): Promise<Copies> {
  const { api } = lab;
  await lab.addNode(MODEL, { agent: rig.AGENT });
  const annotations = { 'volume.kubernetes.io/selected-node': MODEL };
  await rig.untilAtLeast(async () => (await api.list('CSIStorageCapacity')).length, 2);
  await claimsOf(lab).createClaim('sample', { storageClassName: 'bench', size: '1Gi' }, { annotations });
  await rig.untilReported(lab, ['sample']);
  const volume = await claimsOf(lab).volumeOf('sample');
  const [claim, pv] = [
    await api.get('PersistentVolumeClaim', 'sample'),
    await api.get('PersistentVolume', volume.metadata.name),
  ];
  const capacity = await eventually(async () => {
    const found = (await api.list('CSIStorageCapacity')).find((each) => each.capacity === '9Gi');
    assert.ok(found);
    return found;
  });
  const nodeOf = (index: number) => `copy-${index % NODES}`;
  const copying = (count: number, object: Json) => {
    const template = JSON.stringify(object);
    const copy = (index: number) => {
      const renumbered = template.replace(
        /[0-9a-f]{8}(?=-[0-9a-f]{4}-)/g,
        (start) => `${start.slice(0, 2)}${String(index).padStart(6, '0')}`,
      );
      return renumbered
        .replaceAll(capacity.metadata.name, () => derivedName(`bench-${nodeOf(index)}`, 'bench', nodeOf(index)))
        .replaceAll(MODEL, nodeOf(index))
        .replaceAll('sample', `claim-copy-${index}`);
    };
    return { count, copy };
  };
  const lease = await api.get('Lease', `agent-${MODEL}`, { namespace });
  return {
    localvolumes: copying(VOLUMES, volume),
    persistentvolumes: copying(VOLUMES, pv),
    persistentvolumeclaims: copying(VOLUMES, claim),
    nodes: copying(NODES, await api.get('Node', MODEL)),
    localnodes: copying(NODES, await api.get('LocalNode', MODEL)),
    csistoragecapacities: copying(NODES, capacity),
    leases: copying(NODES, { ...lease, metadata: { ...lease.metadata, managedFields: undefined } }),
  };
}

async function untilIdle(controller: Program) {
  const valueOf = async (name: string) => (await controller.metrics()).value(`localvolume_${name}`);
  await rig.untilAtLeast(() => valueOf('volumes'), VOLUMES);
  await rig.untilAtLeast(async () => Number((await valueOf('queue_depth'))! < 10), 1);
}

export async function multitude(lab: Lab) {
  const { group } = await rig.startOperator(lab);
  const [copies, none] = [await copiesOf(lab), await startMultiplier(lab, { leases: { count: 0, copy: String } })];
  await lab.controller.restart({ ...rig.CONTROLLER, proxy: none as Json });
  const empty = await rig.measureLatency(lab, group);
  await lab.controller.kill();
  none.stop();

  const multiplier = await startMultiplier(lab, copies);
  try {
    const env = { NODE_OPTIONS: `--import ${join(import.meta.dirname, 'longest-turn.ts')}` };
    const options = {
      ...rig.CONTROLLER,
      leaderElect: true,
      proxy: multiplier as Json,
      env,
      waitFor: '/healthz',
    } as const;
    const leader = await lab.startController(options);
    await untilIdle(leader);
    const { claimMs } = await rig.measureLatency(lab, group);
    rig.ratioRow('One claim among 100,000 volumes on 5,000 Nodes', claimMs, ['an empty cluster', empty.claimMs]);
    await lab.api.patch('LocalPool', 'default', { spec: { wipe: 'Discard' } });
    await rig.timeToBind(lab, rig.freshNames(1));
    await untilIdle(leader);
    rig.memoryRow('The controller there, at its peak', rig.residentMiB(leader, 'VmHWM'));

    const standby = await lab.startController(options);
    await rig.untilAtLeast(async () => Number((await standby.get('/readyz')).status === 200), 1);
    await leader.kill();
    const takeoverMs = await rig.timeToBind(lab, rig.freshNames(1));
    rig.row(
      "From the leader's death until its standby has bound a new claim",
      `${(takeoverMs / 1000).toFixed(1)} s, with a Lease of 15 s`,
    );
    await untilIdle(standby);
    const entries = () => [leader, standby].flatMap((controller) => controller.logEntries());
    const broken = entries().filter(({ message = '' }) => message.startsWith('cannot follow'));

    await multiplier.forceNewListings();
    await rig.timeToBind(lab, rig.freshNames(1));
    await untilIdle(standby);
    rig.memoryRow('The new leader at its peak, once it has listed all again', rig.residentMiB(standby, 'VmHWM'));
    const longest = (field: string) => `${Math.max(...entries().map((entry) => entry[field] ?? 0))} ms`;
    rig.row(
      'The longest turn of either event loop; the longest garbage collection',
      `${longest('longestTurnMs')}; ${longest('longestCollectionMs')}`,
    );
    assert.deepEqual(broken.slice(0, 5), [], 'the stand-in keeps every watch going');
    assert.deepEqual(multiplier.writesToCopies.slice(0, 5), [], 'the copies need no write');
  } finally {
    multiplier.stop();
  }
}

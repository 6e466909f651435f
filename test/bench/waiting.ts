// 10,000 deleted volumes that wait out their delay. The benchmark writes their records, for 500 nodes that have no agent.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lab } from '../lab/lab.ts';
import * as rig from './rig.ts';

const RECORDS = 10_000;

export function addRecord({ api }: Lab, name: string, index: number) {
  const place = { nodeName: `node-${index % 500}`, poolName: 'default', volumeID: `group:${name}`, size: '8Mi' };
  const spec = {
    ...{ ...place, reason: 'Deleted', deletionPolicy: 'Retain', formerOwner: { name, uid: name } },
    purgeAfter: new Date(Date.now() + 86_400_000).toISOString(),
    formerClaim: { namespace: 'default', name },
    claimTemplate: { size: '8Mi', labels: { app: name } },
  };
  const annotations = { 'localvolume.io/stopwatch': `0 ${Date.now()}` };
  return api.create('LeakedVolume', name, { metadata: { annotations }, spec });
}

export async function waiting(lab: Lab) {
  const { group } = await rig.startOperator(lab);
  const empty = await rig.measureLatency(lab, group);
  await rig.inParallel([...rig.freshNames(RECORDS, 'deleted').entries()], ([index, name]) =>
    addRecord(lab, name, index),
  );
  await rig.untilAtLeast(async () => (await lab.controller.metrics()).value('localvolume_deleted_volumes'), RECORDS);
  const crowded = await rig.measureLatency(lab, group);
  rig.ratioRow('One claim beside 10,000 deleted volumes that wait, median', crowded.claimMs, [
    'with none',
    empty.claimMs,
  ]);

  const proxy = await lab.startProxy();
  await lab.controller.restart({ ...rig.CONTROLLER, proxy });
  await sleep(65_000);
  const writes = proxy.requests.filter(({ method }) => method !== 'GET');
  rig.row("The controller's API writes among those, in the 65 s after a restart", String(writes.length));
  rig.memoryRow('Controller with those records, at its peak', rig.residentMiB(lab.controller, 'VmHWM'));
}

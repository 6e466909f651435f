// 10,000 volumes on 500 Nodes, of which 100 are removed.
import type { Lab } from '../lab/lab.ts';
import { FINALIZER } from '../lab/objects.ts';
import { metric, populate, type Volume } from './population.ts';
import { profiled } from './profile.ts';
import * as rig from './rig.ts';

/** The writes of a sweep, with no reading and no judging. */
async function sweepDirectly({ api }: Lab, { name, nodeName }: Volume) {
  const spec = { nodeName, poolName: 'default', volumeID: `group-${nodeName}:${name}`, size: '100Mi' };
  await api.create('LeakedVolume', name, { spec: { ...spec, reason: 'NodeRemoved', deletionPolicy: 'Delete' } });
  await api.delete('PersistentVolume', name);
  const release = { metadata: { '$deleteFromPrimitiveList/finalizers': [FINALIZER] } };
  await api.request('PATCH', `/api/v1/persistentvolumes/${name}`, release, {
    'content-type': 'application/strategic-merge-patch+json',
  });
  await api.patch('LocalVolume', name, { metadata: { finalizers: null } });
  await api.create('Event', name, { involvedObject: { kind: 'LocalVolume', name }, reason: 'NodeRemoved' });
}

export async function crowd(lab: Lab) {
  const { group } = await rig.startOperator(lab);
  const empty = await rig.measureLatency(lab, group);
  const [living, removed] = [rig.freshNames(400, 'node'), rig.freshNames(100, 'node')];
  const stranded = await populate(lab, living, removed);

  const crowded = await rig.measureLatency(lab, group);
  const title = 'One claim among 10,000 volumes on 500 Nodes, 2,000 of them terminating';
  rig.ratioRow(title, crowded.claimMs, ['an empty cluster', empty.claimMs]);
  const peakMiB = rig.residentMiB(lab.controller, 'VmHWM');

  // A restart with no grace makes all of them due at once.
  await lab.controller.restart({ flags: ['--node-grace', '0s'] });
  const left = stranded.length - (lab.controller.log().match(/on record as LeakedVolume/g)?.length ?? 0);

  const swept = () => rig.untilAtLeast(metric(lab, 'finalizers_released_total'), stranded.length);
  const sweepMs = await profiled(lab, 'sweep', () => rig.timed(swept));
  rig.memoryRow(
    'Controller with 10,000 volumes, at its peak',
    Math.max(peakMiB, rig.residentMiB(lab.controller, 'VmHWM')),
  );

  const others = await populate(lab, [], rig.freshNames(removed.length, 'node'));
  await lab.controller.kill();
  const directMs = await rig.timed(() => rig.inParallel(others, (volume) => sweepDirectly(lab, volume)));
  // Whatever was swept before the clock started is charged at the same rate.
  rig.ratioRow('Sweeping those 2,000', (sweepMs * stranded.length) / left, ['the same writes made directly', directMs]);
}

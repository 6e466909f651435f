// Fills a real cluster with nodes and volumes. Two cores cannot run hundreds of agents, so this writes what they would.
import { namespace, type Lab } from '../lab/lab.ts';
import { registerNode } from '../lab/node.ts';
import { FINALIZER, objectsOf } from '../lab/objects.ts';
import * as rig from './rig.ts';

export const VOLUMES_A_NODE = 20;

const volumesOn = (nodes: string[]) =>
  nodes.flatMap((nodeName) => rig.freshNames(VOLUMES_A_NODE, 'volume').map((name) => ({ name, nodeName })));
export type Volume = ReturnType<typeof volumesOn>[number];

const microTime = () => new Date().toISOString().replace('Z', '000Z');

async function addNode({ api }: Lab, name: string) {
  await registerNode(api, name);
  const spec = { holderIdentity: name, leaseDurationSeconds: 3600, renewTime: microTime() };
  await api.create('Lease', `agent-${name}`, {
    metadata: { namespace, labels: { 'localvolume.io/role': 'agent' } },
    spec,
  });
  await api.create('LocalNode', name);
  await api.patchStatus('LocalNode', name, (await api.get('LocalNode', rig.NODE)).status);
}

async function addVolume(lab: Lab, { name, nodeName }: Volume, claimed: boolean) {
  const volumeID = `group-${nodeName}:${name}`;
  const claim = claimed && (await objectsOf(lab).createClaim(name, { volumeName: name }));
  const claimRef = claim ? { namespace: 'default', name, uid: claim.metadata.uid } : undefined;
  await objectsOf(lab).createVolume(name, { nodeName, volumeID, claimRef }, { finalizers: [FINALIZER] });
  const lastTransitionTime = new Date().toISOString();
  const conditions = [
    { type: 'StorageReady', status: 'True', reason: 'Available', message: 'The storage is ready.', lastTransitionTime },
    { type: 'InUse', status: 'False', reason: 'Closed', message: 'Nothing has it open.', lastTransitionTime },
  ];
  const facts = { volumeID, capacity: '100Mi', path: `/dev/data/${name}`, volumeMode: 'Filesystem', fsType: 'ext4' };
  await lab.api.patchStatus('LocalVolume', name, { ...facts, conditions });
}

export const metric =
  (lab: Lab, name: string, labels = {}) =>
  async () =>
    (await lab.controller.metrics()).value(`localvolume_${name}`, labels);

async function untilIdle(lab: Lab) {
  const passes = metric(lab, 'reconcile_duration_seconds_count');
  let before: number | undefined;
  await rig.untilAtLeast(async () => Number(before === (before = await passes())), 1);
}

/** Removes the nodes, and deletes their volumes. */
async function strand(lab: Lab, nodes: string[], volumes: Volume[]) {
  await rig.inParallel(nodes, async (name) => {
    await lab.api.delete('Node', name);
    await lab.api.delete('Lease', `agent-${name}`, { namespace });
  });
  await rig.inParallel(volumes, ({ name }) => lab.api.delete('LocalVolume', name));
  await untilIdle(lab);
}

export async function populate(lab: Lab, claimedNodes: string[], otherNodes: string[]) {
  const [claimed, others] = [volumesOn(claimedNodes), volumesOn(otherNodes)];
  const ready = (await metric(lab, 'volumes', { phase: 'Ready' })()) ?? 0;
  await lab.controller.kill();
  await rig.inParallel([...claimedNodes, ...otherNodes], (name) => addNode(lab, name));
  await rig.inParallel(claimed, (volume) => addVolume(lab, volume, true));
  await rig.inParallel(others, (volume) => addVolume(lab, volume, false));
  await lab.controller.start({ ...rig.CONTROLLER, waitFor: '/healthz' });
  await rig.untilAtLeast(metric(lab, 'volumes', { phase: 'Ready' }), ready + claimed.length + others.length);
  await rig.untilReported(
    lab,
    claimed.map(({ name }) => name),
  );
  await strand(lab, otherNodes, others);
  return others;
}

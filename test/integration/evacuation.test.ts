import { expect } from 'chai';
import { claimsOf, podSpec } from '../lab/claims.ts';
import { movesOf, MOVING, ownDirectory, workloadsOf } from '../lab/moves.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { eventually, namespace, useLab } from '../lab/use-lab.ts';

describe('an evacuation', () => {
  const lab = useLab({ controller: true, per: 'suite' });
  const { boundVolume, createPod, volume, until, untilGone, untilReason, untilPoolReport } = claimsOf(lab);
  const { createMove, outcomeOf } = movesOf(lab);
  const { runsOn } = workloadsOf(lab);
  const alongside = sideBySide();

  /** Each test has a pool of its own, which selects only its own nodes. */
  async function addNodes(pool: string, ...names: string[]) {
    if (!(await lab.api.get('LocalPool', pool)))
      await lab.addPool(pool, { ...ownDirectory(pool), nodeSelector: { matchLabels: { pool } } });
    await Promise.all(names.map((name) => lab.addNode(name, { ...MOVING, labels: { pool } })));
    for (const name of names) await untilPoolReport(name, pool, ({ health }) => expect(health).to.equal('Healthy'));
  }
  const addVolumes = (poolName: string, nodeName: string, names: string[]) =>
    Promise.all(names.map((name) => boundVolume(name, { nodeName, poolName })));
  const evacuate = (node: string) =>
    lab.api.patch('Node', node, { metadata: { annotations: { 'localvolume.io/evacuate': 'true' } } });
  const renewLease = (node: string, leaseDurationSeconds: number) => {
    const spec = { leaseDurationSeconds, renewTime: new Date().toISOString().replace('Z', '000Z') };
    return lab.api.patch('Lease', `agent-${node}`, { spec }, { namespace });
  };
  const nodesOf = (names: string[]) => Promise.all(names.map(async (name) => (await volume(name)).spec.nodeName));
  const movesOff = async (node: string) =>
    (await lab.api.list('LocalMove')).filter(({ status }) => status.fromNodeName === node);

  alongside('keeps together the claims of a pod that has gone, and of pods that it has never seen', async () => {
    const names = ['content', 'index', 'unseen', 'unseen-too'];
    await addNodes('idle', 'idle-a', 'idle-b', 'idle-c');
    await addVolumes('idle', 'idle-a', names);
    await createPod('web', ['content', 'index']);
    await runsOn('web', 'idle-a');
    await until('LocalVolume', 'content', ({ status }) => expect(status.usedWith).to.eql(['index']));
    await lab.api.delete('Pod', 'web');
    await untilGone('Pod', 'web');

    await evacuate('idle-a');
    await eventually(async () => expect(await nodesOf(names)).not.to.include('idle-a'), { timeout: 60_000 });
    expect(new Set(await nodesOf(names)).size).to.equal(1);
    const groups = (await movesOff('idle-a')).map(({ spec }) => spec.volumeNames.join('+'));
    expect(groups).to.have.members(['content+index', 'unseen', 'unseen-too']);
  });

  alongside("goes on to another node when a target's agent falls silent", async () => {
    const names = ['one', 'two', 'three', 'four'];
    await addNodes('stuck', 'stuck-a', 'stuck-b');
    await addVolumes('stuck', 'stuck-a', names);
    await addVolumes('stuck', 'stuck-b', ['witness']);
    await addNodes('stuck', 'stuck-c');
    const cordon = (unschedulable: boolean) => lab.api.patch('Node', 'stuck-c', { spec: { unschedulable } });
    await cordon(true);
    // The dead agent's Lease lasts until the first moves have chosen it.
    await lab.node('stuck-b').agent.kill();
    await renewLease('stuck-b', 600);
    await untilReason('witness', 'Available');
    await evacuate('stuck-a');
    await eventually(async () => {
      expect((await movesOff('stuck-a')).map(({ status }) => status.nodeName)).to.eql(['stuck-b', 'stuck-b']);
    });
    await cordon(false);
    await renewLease('stuck-b', 1);
    await eventually(async () => expect(await nodesOf(names)).to.eql(names.map(() => 'stuck-c')), { timeout: 60_000 });
  });

  alongside('takes no pod to a node that has as many as it allows', async () => {
    await addNodes('full', 'full-a', 'full-b');
    await addVolumes('full', 'full-a', ['crowded']);
    await lab.api.patchStatus('Node', 'full-b', { allocatable: { pods: '1' } });
    await lab.api.create('Pod', 'tenant', { spec: podSpec([], { nodeName: 'full-b' }) });
    await createPod('crowded');
    await runsOn('crowded', 'full-a');
    await createMove('crowded', { volumeNames: ['crowded'], nodeName: 'full-b' });
    expect(await outcomeOf('crowded')).to.match(/^Failed NoTarget: .*as many pods as it allows, 1/);
  });
});

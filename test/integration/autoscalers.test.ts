import { rejects } from 'node:assert/strict';
import { expect } from 'chai';
import { Scratch } from '../lab/filesystem.ts';
import { onOwnNodes } from '../lab/side-by-side.ts';
import { consistently, eventually, useLab } from '../lab/use-lab.ts';

const KARPENTER = 'karpenter.sh/do-not-disrupt';
const AUTOSCALER = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const NOTE = 'localvolume.io/protected-by';
const BOTH = { [KARPENTER]: 'true', [AUTOSCALER]: 'true', [NOTE]: `${KARPENTER},${AUTOSCALER}` };
const PAST_THE_GRACE = { duration: 4_000 };

describe('the marks that keep autoscalers from a node with data', () => {
  const lab = useLab({ controller: true, pool: true, per: 'suite' });
  const alongside = onOwnNodes(lab);
  const annotate = (name, annotations, client = lab.api) => client.patch('Node', name, { metadata: { annotations } });

  async function expectMarks(name, expected) {
    const all = Object.entries((await lab.api.get('Node', name)).metadata.annotations ?? {});
    expect(Object.fromEntries(all.filter(([key]) => key in BOTH))).to.eql(expected);
  }
  const untilMarks = (name, expected) => eventually(() => expectMarks(name, expected));
  const onlyOn = ({ name }) => ({ nodeSelector: { matchLabels: { 'kubernetes.io/hostname': name } } });

  alongside('come with the first volume, are put back, and go with the last', async ({ node, db, readyVolume }) => {
    await expectMarks(node.name, {});
    await readyVolume(db);
    await untilMarks(node.name, BOTH);
    await annotate(node.name, { [KARPENTER]: 'false', [AUTOSCALER]: null });
    await untilMarks(node.name, BOTH);
    await lab.api.delete('LocalVolume', db);
    await untilMarks(node.name, {});
  });

  alongside('stay for data that is kept on record', async ({ node, db, readyVolume, onlyLeak }) => {
    await readyVolume(db, { deletionPolicy: 'Retain' });
    await untilMarks(node.name, BOTH);
    await lab.api.delete('LocalVolume', db);
    const { metadata } = await onlyLeak();
    await consistently(() => expectMarks(node.name, BOTH), PAST_THE_GRACE);
    await lab.api.patch('LeakedVolume', metadata.name, { spec: { deletionPolicy: 'Delete' } });
    await untilMarks(node.name, {});
  });

  alongside("leave a user's own mark in place", async ({ node, db, readyVolume }) => {
    await annotate(node.name, { [KARPENTER]: 'true' });
    await readyVolume(db);
    await untilMarks(node.name, { ...BOTH, [NOTE]: AUTOSCALER });
    await lab.api.delete('LocalVolume', db);
    await untilMarks(node.name, { [KARPENTER]: 'true' });
  });

  alongside('are not set for an ephemeral pool, until it stops being one', async ({ node, db, readyVolume }) => {
    await lab.addPool(db, { lvm: { volumeGroup: 'data' }, ephemeral: true, ...onlyOn(node) });
    await readyVolume(db, { poolName: db });
    await consistently(() => expectMarks(node.name, {}));
    await lab.api.patch('LocalPool', db, { spec: { ephemeral: false } });
    await untilMarks(node.name, BOTH);
  });

  alongside('are not set for a snapshot that only names the node', async ({ node, db }) => {
    await lab.api.create('LocalSnapshot', db, {
      spec: { claimName: 'none', nodeName: node.name, poolName: 'default' },
    });
    await consistently(() => expectMarks(node.name, {}));
  });

  alongside('are set for a discovered disk only once it is claimed', async ({ node, db, createClaim }) => {
    const scratch = await Scratch.create();
    try {
      await scratch.filesystem('disks/ssd');
      await lab.addPool(db, { discovery: { path: `${scratch.path}/disks` }, ...onlyOn(node) });
      const volumeName = await eventually(async () => {
        const [{ metadata, status }] = (await lab.api.list('LocalVolume')).filter(({ spec }) => spec.poolName === db);
        expect(status.phase).to.equal('Ready');
        return metadata.name;
      });
      await consistently(() => expectMarks(node.name, {}));
      await createClaim(db, { volumeName, size: '1Mi' });
      await untilMarks(node.name, BOTH);
    } finally {
      await node.agent.stop();
      await scratch.remove();
    }
  });

  it('are all that the controller may change on a Node', async () => {
    await lab.api.create('Node', 'guarded', { metadata: { annotations: { [KARPENTER]: 'true', team: 'db' } } });
    const controller = lab.client(lab.installation.controllerCredentials());
    for (const patch of [
      { spec: { unschedulable: true } },
      { metadata: { labels: { tier: 'control-plane' } } },
      { metadata: { finalizers: ['example.com/keep'] } },
    ])
      await rejects(controller.patch('Node', 'guarded', patch), /only annotations of a Node/);
    for (const set of [{ 'localvolume.io/evacuate': 'true' }, { team: 'web' }, { [KARPENTER]: 'false' }])
      await rejects(annotate('guarded', set, controller), /only these annotations/);
    for (const removed of [{ team: null }, { [KARPENTER]: null }])
      await rejects(annotate('guarded', removed, controller), /only the marks that it has set/);
    await rejects(controller.patchStatus('Node', 'guarded', { phase: 'Terminated' }), /403/);
  });
});

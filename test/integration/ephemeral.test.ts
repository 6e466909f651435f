import { expect } from 'chai';
import { claimsOf, onlyOn, podSpec } from '../lab/claims.ts';
import { consistently, eventually, useLab } from '../lab/use-lab.ts';

const GRACE_MS = 1000;

describe('ephemeral pools', () => {
  const controller = { flags: ['--node-grace', `${GRACE_MS}ms`] };
  const lab = useLab({ nodes: ['a', 'b', 'c'], controller, pool: true, per: 'suite' });
  const { createClass, provision, claim, volume, volumeOf, lvOf, nodeOfPod } = claimsOf(lab);
  const { until, untilGone, untilEvent, untilPhase, untilReason } = claimsOf(lab);
  const brake = async () => (await lab.controller.metrics()).value('localvolume_brake_tripped', { pool: 'scratch' });
  const parameters = { poolName: 'scratch' };

  /** Waits until the StatefulSet's pod is scheduled with another volume than this, and returns that. */
  async function successorOf(former) {
    await until('PersistentVolumeClaim', 'data-db-0', ({ metadata }) =>
      expect(metadata.uid).not.to.equal(former.spec.claimRef.uid),
    );
    const next = await volumeOf('data-db-0');
    expect(await nodeOfPod('db-0')).to.equal(next.spec.nodeName);
    await untilGone('LocalVolume', former.metadata.name);
    return next;
  }

  const recordOf = async ({ spec }) =>
    (await lab.api.list('LeakedVolume')).find((leak) => leak.spec.volumeID === spec.volumeID);

  before(async () => {
    await lab.addPool('scratch', { lvm: { volumeGroup: 'data' }, ephemeral: true });
    await createClass('scratch', { parameters });
    for (const node of ['a', 'b', 'c']) {
      await createClass(`scratch-${node}`, { ...onlyOn(node), parameters });
      await createClass(`lasting-${node}`, onlyOn(node));
    }
    const labels = { app: 'db' };
    const claimSpec = {
      storageClassName: 'scratch',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '1Gi' } },
    };
    await lab.api.create('StatefulSet', 'db', {
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: podSpec([]) },
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claimSpec }],
      },
    });
    await nodeOfPod('db-0');
  });

  it('moves a StatefulSet on when its node goes, spares other pools, and keeps data that comes back', async () => {
    const first = await volumeOf('data-db-0');
    const node = lab.node(first.spec.nodeName);
    const lasting = await provision('lasting', `lasting-${node.name}`);
    const lv = await lvOf(first);
    await node.vanish();

    expect((await successorOf(first)).spec.nodeName).not.to.equal(node.name);
    await untilEvent('data-db-0', 'ClaimEvicted', new RegExp(`went with node ${node.name}`));
    const record = await recordOf(first);
    expect(record.spec).to.include({ reason: 'NodeRemoved', deletionPolicy: 'Retain', ephemeral: true });
    await untilPhase(lasting.metadata.name, 'Orphaned');
    expect((await claim('lasting')).metadata).not.to.have.property('deletionTimestamp');

    await node.comeBack();
    await untilReason(record.metadata.name, 'Retained', 'DeletionApproved', 'LeakedVolume');
    expect(await lvOf(first)).to.deep.equal(lv);
  });

  it('waits while a disk is merely hidden, and moves on when the group is replaced', async () => {
    const first = await volumeOf('data-db-0');
    const { group } = lab.node(first.spec.nodeName);
    const lv = await lvOf(first);
    await group.hideDisk();
    await untilReason(first.metadata.name, 'PoolMissing');
    const kept = async () => expect((await volume(first.metadata.name)).spec.deletionPolicy).to.equal('Delete');
    await consistently(kept, { duration: GRACE_MS + 1500 });

    const oldDisk = await group.replaceDisk();
    await successorOf(first);
    const record = await recordOf(first);
    expect(record.spec).to.include({ reason: 'StorageMissing', deletionPolicy: 'Retain', ephemeral: true });

    await lab.api.delete('StatefulSet', 'db');
    await lab.api.delete('PersistentVolumeClaim', 'data-db-0');
    await untilGone('PersistentVolumeClaim', 'data-db-0');
    await eventually(async () =>
      expect(await lab.api.list('LocalVolume', { query: { fieldSelector: 'spec.poolName=scratch' } })).to.deep.equal(
        [],
      ),
    );
    await group.restoreDisk(oldDisk);
    await untilReason(record.metadata.name, 'Retained', 'DeletionApproved', 'LeakedVolume');
    expect(await lvOf(first)).to.deep.equal(lv);
  });

  it('deletes no claim while too many nodes are gone, and goes on when one is back', async () => {
    const made = await Promise.all(['a', 'b'].map((node) => provision(`on-${node}`, `scratch-${node}`)));
    await Promise.all(['a', 'b'].map((node) => lab.node(node).vanish()));
    for (const { metadata } of made) await untilReason(metadata.name, 'BrakeTripped');
    expect(await brake()).to.equal(1);
    await consistently(
      async () => {
        for (const name of ['on-a', 'on-b'])
          expect((await claim(name)).metadata).not.to.have.property('deletionTimestamp');
      },
      { duration: GRACE_MS + 1500 },
    );

    await lab.node('a').comeBack();
    await untilGone('PersistentVolumeClaim', 'on-b');
    await untilPhase(made[0].metadata.name, 'Ready');
    expect((await claim('on-a')).status.phase).to.equal('Bound');
    expect(await brake()).to.equal(0);
  });

  it('calls off an eviction that has not got as far as the claim, and restores the policy', async () => {
    const { name } = (await volumeOf('on-a')).metadata;
    const proxy = await lab.startProxy();
    proxy.beforeWrite = ({ method, path }) =>
      method === 'DELETE' && path.includes('persistentvolumeclaims') ? 403 : undefined;
    await Promise.all([lab.controller.restart({ ...controller, proxy }), lab.node('a').vanish()]);
    await until('LocalVolume', name, ({ spec }) => expect(spec.deletionPolicy).to.equal('Retain'));
    await lab.node('a').comeBack();
    const { metadata } = await until('LocalVolume', name, ({ spec }) => expect(spec.deletionPolicy).to.equal('Delete'));
    expect(metadata.annotations).not.to.have.property('localvolume.io/evicted-claim');
  });

  it("starts the grace anew when a node boots, whatever its agent's last report said", async () => {
    const { name } = (await volumeOf('on-a')).metadata;
    const { agent, group } = lab.node('a');
    await lab.controller.kill();
    await group.replaceDisk();
    await untilReason(name, 'PoolReplaced', 'StorageReady');
    await agent.kill();
    const { conditions } = (await volume(name)).status;
    await lab.api.patchStatus('LocalVolume', name, {
      conditions: conditions.map((each) => ({ ...each, lastTransitionTime: '2020-01-01T00:00:00Z' })),
    });
    await agent.start();
    await lab.controller.start({ flags: ['--node-grace', '1h'] });
    await untilPhase(name, 'Lost');
    await consistently(async () => expect((await volume(name)).spec.deletionPolicy).to.equal('Delete'), {
      duration: 500,
    });
  });
});

import { expect } from 'chai';
import { claimsOf, onlyOn, podSpec } from '../lab/claims.ts';
import { clockAhead, HOUR_MS } from '../lab/skewed-clock.ts';
import { consistently, eventually, useLab } from '../lab/use-lab.ts';

const GRACE_MS = 1000;
const EVICTED = 'localvolume.io/evicted-claim';

describe('ephemeral pools', () => {
  const controller = { flags: ['--node-grace', `${GRACE_MS}ms`] };
  const lab = useLab({ pool: true });
  const { createClass, provision, claim, volumeOf, lvOf, nodeOfPod } = claimsOf(lab);
  const { until, untilGone, untilEvent, untilPhase, untilReason } = claimsOf(lab);
  const brake = async () => (await lab.controller.metrics()).value('localvolume_brake_tripped', { pool: 'scratch' });
  const parameters = { poolName: 'scratch' };

  async function start(nodes, controllerOptions: object = controller, agent = {}) {
    await lab.addPool('scratch', { lvm: { volumeGroup: 'data' }, ephemeral: true });
    await Promise.all([
      lab.startController(controllerOptions),
      ...nodes.map((node) => lab.addNode(node, { agent })),
      ...nodes.map((node) => createClass(`scratch-${node}`, { ...onlyOn(node), parameters })),
    ]);
  }

  /** Returns the volume of the StatefulSet's one pod. */
  async function startStatefulSet() {
    await createClass('scratch', { parameters });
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
    return volumeOf('data-db-0');
  }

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

  const claimsStay = (names, duration = GRACE_MS + 1500) =>
    consistently(
      async () => {
        for (const name of names) expect((await claim(name)).metadata).not.to.have.property('deletionTimestamp');
      },
      { duration },
    );

  it('moves a StatefulSet on when its node goes, spares other pools, and keeps data that comes back', async () => {
    await start(['a', 'b']);
    const first = await startStatefulSet();
    const node = lab.node(first.spec.nodeName);
    await createClass('lasting', onlyOn(node.name));
    const lasting = await provision('lasting', 'lasting');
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
    await start(['a']);
    const first = await startStatefulSet();
    const { group } = lab.node('a');
    const lv = await lvOf(first);
    await group.hideDisk();
    await untilReason(first.metadata.name, 'PoolMissing');
    await claimsStay(['data-db-0']);

    const oldDisk = await group.replaceDisk();
    await successorOf(first);
    const record = await recordOf(first);
    expect(record.spec).to.include({ reason: 'StorageMissing', deletionPolicy: 'Retain', ephemeral: true });

    await lab.api.delete('StatefulSet', 'db');
    await lab.api.delete('PersistentVolumeClaim', 'data-db-0');
    await eventually(async () => expect(await lab.api.list('LocalVolume')).to.deep.equal([]));
    await group.restoreDisk(oldDisk);
    await untilReason(record.metadata.name, 'Retained', 'DeletionApproved', 'LeakedVolume');
    expect(await lvOf(first)).to.deep.equal(lv);
  });

  it('deletes no claim while too many nodes are gone, and goes on when one is back', async () => {
    await start(['a', 'b']);
    const made = await Promise.all(['a', 'b'].map((node) => provision(`on-${node}`, `scratch-${node}`)));
    await Promise.all(['a', 'b'].map((node) => lab.node(node).vanish()));
    for (const { metadata } of made) await untilReason(metadata.name, 'BrakeTripped');
    expect(await brake()).to.equal(1);
    await claimsStay(['on-a', 'on-b']);

    await lab.node('a').comeBack();
    await untilGone('PersistentVolumeClaim', 'on-b');
    await untilPhase(made[0].metadata.name, 'Ready');
    expect((await claim('on-a')).status.phase).to.equal('Bound');
    expect(await brake()).to.equal(0);
  });

  it('calls off an eviction that has not got as far as the claim, and leaves each policy as the user has it', async () => {
    const proxy = await lab.startProxy();
    proxy.beforeWrite = ({ method, path }) =>
      method === 'DELETE' && path.includes('persistentvolumeclaims') ? 403 : undefined;
    await start(['a'], { ...controller, proxy });
    const names = (await Promise.all(['plain', 'edited'].map((name) => provision(name, 'scratch-a')))).map(
      ({ metadata }) => metadata.name,
    );
    const policiesOnceNoted = async (noted) => {
      const check = ({ metadata }) => expect(EVICTED in metadata.annotations).to.equal(noted);
      return (await Promise.all(names.map((name) => until('LocalVolume', name, check)))).map(
        ({ spec }) => spec.deletionPolicy,
      );
    };
    await lab.node('a').vanish();
    expect(await policiesOnceNoted(true)).to.deep.equal(['Delete', 'Delete']);
    await lab.api.patch('LocalVolume', names[1], { spec: { deletionPolicy: 'Retain' } });
    await lab.node('a').comeBack();
    expect(await policiesOnceNoted(false)).to.deep.equal(['Delete', 'Retain']);
  });

  for (const [who, controllerSkewMs, agentSkewMs] of [
    ["the agent's clock is an hour behind", 0, -HOUR_MS],
    ["the controller's clock is an hour ahead", HOUR_MS, 0],
  ] as const) {
    it(`waits the whole grace when ${who}`, async () => {
      const graceMs = 4000;
      const skewed = { flags: ['--node-grace', `${graceMs}ms`], env: clockAhead(controllerSkewMs) };
      await start(['a'], skewed, { env: clockAhead(agentSkewMs) });
      await provision('db', 'scratch-a');
      const replacedAt = Date.now();
      await lab.node('a').group.replaceDisk();
      await untilGone('PersistentVolumeClaim', 'db');
      expect(Date.now() - replacedAt).to.be.at.least(graceMs);
    });
  }

  it("takes the last heartbeat and the Node's absence from the API server's clock after a restart", async () => {
    const flags = ['--node-grace', '30m'];
    await start(['a'], { flags, env: clockAhead(-HOUR_MS) }, { env: clockAhead(-HOUR_MS) });
    const { metadata } = await provision('db', 'scratch-a');
    await lab.node('a').vanish();
    await untilPhase(metadata.name, 'Orphaned');
    await lab.controller.restart({ flags });
    await claimsStay(['db'], 5000);
  });

  it('starts the grace anew when a node boots, whatever its agent last reported', async () => {
    const graceMs = 5000;
    await start(['a'], { flags: ['--node-grace', `${graceMs}ms`] });
    const { metadata } = await provision('db', 'scratch-a');
    const { agent, group } = lab.node('a');
    await group.replaceDisk();
    await untilPhase(metadata.name, 'Lost');
    await agent.kill();
    await claimsStay(['db'], 1000);
    const bootedAt = Date.now();
    await agent.start();
    await untilGone('PersistentVolumeClaim', 'db');
    expect(Date.now() - bootedAt).to.be.at.least(graceMs);
  });
});

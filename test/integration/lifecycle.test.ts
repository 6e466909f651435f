import { expect } from 'chai';
import { condition, FINALIZER, objectsOf } from '../lab/objects.ts';
import { consistently, eventually, Gi, Mi, useLab } from '../lab/use-lab.ts';

describe("a volume's life", () => {
  const lab = useLab({ nodes: { a: {}, 'b.internal': { hostname: 'b' } }, controller: true, pool: true, per: 'suite' });
  const { createVolume, readyVolume, boundVolume, createClaim, volume } = objectsOf(lab);
  const { until, untilPhase, untilReason, untilGone, untilBound, untilEvent } = objectsOf(lab);
  const lvOf = async ({ metadata, spec }) =>
    (await lab.node(spec.nodeName).volumes()).find(({ tags }) => tags.includes(`localvolume.io/owner=${metadata.uid}`));

  it('kubectl apply makes a tagged LV and a PV, and kubectl delete removes both', async () => {
    const manifest = { apiVersion: 'localvolume.io/v1', kind: 'LocalVolume', metadata: { name: 'db-0' } };
    const input = JSON.stringify({ ...manifest, spec: { nodeName: 'a', size: '1Gi' } });
    await lab.kubectl(['apply', '-f', '-'], { input });
    await lab.kubectl(['wait', '--for=condition=Ready', 'lvol/db-0', '--timeout=20s']);

    const made = await volume('db-0');
    const lv = await lvOf(made);
    expect(lv?.sizeBytes).to.equal(Gi);
    expect(lv?.tags).to.include.members([`localvolume.io/id=${made.spec.volumeID}`, 'localvolume.io/state=ready']);
    expect(made.spec.volumeID).to.contain(await lab.node('a').group.uuid());
    expect(made.metadata.finalizers).to.deep.equal([FINALIZER]);
    expect(made.status).to.include({ phase: 'Ready', capacity: '1Gi', path: `/dev/data/${lv?.name}` });
    expect(condition(made, 'StorageReady').message).to.contain('--metadata-only');
    expect(await lab.kubectl(['get', 'localvolumes'])).to.match(/db-0 +a +default +1Gi +Ready/);

    const pv = await lab.api.get('PersistentVolume', 'db-0');
    expect(pv.spec).to.deep.include({
      local: { path: made.status.path, fsType: 'auto' },
      capacity: { storage: '1Gi' },
      persistentVolumeReclaimPolicy: 'Retain',
    });
    expect(pv.metadata.finalizers).to.include(FINALIZER);
    expect(pv.metadata).not.to.have.property('ownerReferences');

    await lab.kubectl(['delete', 'lvol', 'db-0', '--timeout=20s']);
    expect(await lvOf(made)).to.equal(undefined);
    expect(await lab.api.get('PersistentVolume', 'db-0')).to.equal(undefined);
    expect(await lab.api.list('LeakedVolume')).to.deep.equal([]);
  });

  it('reports the real size of any positive quantity', async () => {
    const sizes = { tiny: 1, decimal: '10M', fraction: '0.1Gi', exponent: '1e7' };
    const made = await Promise.all(
      Object.entries(sizes).map(([name, size]) => readyVolume(name, { size, volumeMode: 'Block' })),
    );
    expect(made.map(({ status }) => status.capacity)).to.deep.equal(['4Mi', '12Mi', '104Mi', '12Mi']);
  });

  it('grows the LV and the PV, and has the kubelet grow the filesystem', async () => {
    const made = await boundVolume('growing');
    await lab.api.patch('LocalVolume', 'growing', { spec: { size: '200Mi', mountOptions: ['noatime'] } });
    const claim = await until('PersistentVolumeClaim', 'growing', ({ status }) =>
      expect(status.allocatedResourceStatuses).to.deep.equal({ storage: 'NodeResizePending' }),
    );
    expect(claim.status.allocatedResources).to.deep.equal({ storage: '200Mi' });
    expect((await lvOf(made))?.sizeBytes).to.equal(200 * Mi);
    const { spec } = await lab.api.get('PersistentVolume', 'growing');
    expect(spec).to.deep.include({ capacity: { storage: '200Mi' }, mountOptions: ['noatime'] });
  });

  it('has the filesystem grown for a claim that binds after the growth', async () => {
    await readyVolume('grown-first');
    await lab.api.patch('LocalVolume', 'grown-first', { spec: { size: '200Mi' } });
    await until('PersistentVolume', 'grown-first', ({ spec }) => expect(spec.capacity.storage).to.equal('200Mi'));
    await createClaim('grown-first', { volumeName: 'grown-first' });
    await until('PersistentVolumeClaim', 'grown-first', ({ status }) =>
      expect(status.allocatedResourceStatuses).to.deep.equal({ storage: 'NodeResizePending' }),
    );
  });

  it('stays usable when it cannot grow, and lets the size be lowered again', async () => {
    await readyVolume('greedy');
    await lab.api.patch('LocalVolume', 'greedy', { spec: { size: '1Ti' } });
    expect(await untilReason('greedy', 'GrowthFailed')).to.include({ status: 'True' });
    await untilEvent('greedy', 'GrowthFailed', /cannot grow to 1Ti/);
    await lab.api.patch('LocalVolume', 'greedy', { spec: { size: '120Mi' } });
    await until('LocalVolume', 'greedy', ({ status }) => expect(status.capacity).to.equal('120Mi'));
    await untilReason('greedy', 'MetadataOnly');
  });

  it('schedules pods by the hostname label, and lets that node read the PV', async () => {
    await createClaim('pinned', { storageClassName: 'manual' });
    const claimRef = { namespace: 'default', name: 'pinned' };
    await readyVolume('pinned', { nodeName: 'b.internal', storageClassName: 'manual', claimRef });
    const { uid } = (await untilBound('pinned')).metadata;
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'pinned' } }];
    const containers = [{ name: 'main', image: 'none' }];
    await lab.api.create('Pod', 'pinned', { spec: { containers, volumes, terminationGracePeriodSeconds: 0 } });
    await until('Pod', 'pinned', ({ spec }) => expect(spec.nodeName).to.equal('b.internal'));

    const kubelet = lab.client(await lab.cluster.nodeCredentials('b.internal'));
    const pv = await eventually(() => kubelet.get('PersistentVolume', 'pinned'), { timeout: 2000 });
    expect(pv.spec.claimRef).to.include({ ...claimRef, uid });
    expect(pv.metadata.annotations).not.to.have.property('pv.kubernetes.io/bound-by-controller');
    expect(pv.spec.nodeAffinity.required.nodeSelectorTerms).to.deep.equal([
      { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['b'] }] },
    ]);
    expect(condition(await volume('pinned'), 'NodePresent').status).to.equal('True');
  });

  it('leaves a foreign PV of the same name alone', async () => {
    const spec = { capacity: { storage: '1Gi' }, accessModes: ['ReadOnlyMany'], hostPath: { path: '/foreign' } };
    const foreign = await lab.api.create('PersistentVolume', 'taken', { spec });
    await createVolume('taken');
    await untilReason('taken', 'PersistentVolumeConflict');
    await lab.api.delete('LocalVolume', 'taken');
    await untilGone('LocalVolume', 'taken');
    const { metadata } = await lab.api.get('PersistentVolume', 'taken');
    expect([metadata.uid, metadata.deletionTimestamp]).to.deep.equal([foreign.metadata.uid, undefined]);
  });

  it('keeps a pool while a volume uses it, and makes no new volume in it', async () => {
    await lab.addPool('leaving');
    await readyVolume('last', { poolName: 'leaving' });
    await until('LocalPool', 'leaving', ({ metadata }) => expect(metadata.finalizers).to.deep.equal([FINALIZER]));
    await lab.api.delete('LocalPool', 'leaving');
    expect((await untilReason('leaving', 'InUse', 'Ready', 'LocalPool')).message).to.contain('LocalVolume last');
    await createVolume('late', { poolName: 'leaving' });
    await untilReason('late', 'PoolDeleting');
    await Promise.all(['last', 'late'].map((name) => lab.api.delete('LocalVolume', name)));
    await untilGone('LocalPool', 'leaving');
  });

  it('reports the pool on the LocalNode, and the phases as metrics', async () => {
    await readyVolume('counted');
    const node = await until('LocalNode', 'a', ({ status }) => expect(status.tools).to.have.property('lvm'));
    const pool = node.status.pools.find(({ name }) => name === 'default');
    expect(pool).to.include({ health: 'Healthy', size: '10Gi', identity: await lab.node('a').group.uuid() });
    await eventually(async () => {
      const ready = (await lab.api.list('LocalVolume')).filter(({ status }) => status.phase === 'Ready');
      expect((await lab.controller.metrics()).value('localvolume_volumes', { phase: 'Ready' })).to.equal(ready.length);
    });
  });

  it('writes nothing at rest', async () => {
    await readyVolume('resting');
    const versions = async () => {
      const lists = await Promise.all(
        ['LocalVolume', 'LocalNode', 'LocalPool', 'PersistentVolume'].map((kind) => lab.api.list(kind)),
      );
      return lists.flat().map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
    };
    await eventually(async () => {
      const before = await versions();
      await consistently(async () => expect(await versions()).to.deep.equal(before), { duration: 3000, interval: 500 });
    });
  });

  it('is Unknown while its node is not ready or its agent is silent', async () => {
    await readyVolume('watched');
    await lab.node('a').setReady(false);
    expect(await untilReason('watched', 'NodeNotReady')).to.include({ status: 'Unknown' });
    await lab.node('a').setReady(true);
    expect(await lab.node('a').agent.stop()).to.equal(0);
    expect(await untilReason('watched', 'AgentSilent')).to.include({ status: 'Unknown' });
    await untilPhase('watched', 'Ready');
    await lab.node('a').agent.start();
    expect(await untilReason('watched', 'MetadataOnly')).to.include({ status: 'True' });
  });
});
